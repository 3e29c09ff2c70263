"""The classes that a configuration may name.

The configuration stored in the state topic is built too, and is not trusted. So a name is looked up in a list,
never followed through attributes, and the list has no function and nothing that reads files or the network.
"""

import inspect
import re
from difflib import get_close_matches
from functools import cache
from importlib import import_module

PACKAGES = (
    "anomaly", "bandit", "compose", "conf", "drift", "drift.binary", "dummy", "ensemble", "facto", "feature_extraction",
    "feature_selection", "forest", "imblearn", "linear_model", "metrics", "misc", "model_selection", "multiclass",
    "naive_bayes", "neighbors", "optim", "optim.initializers", "optim.losses", "optim.schedulers",
    "preprocessing", "proba", "rules", "stats", "tree", "tree.splitter", "utils",
)  # fmt: skip

_DOTTED_CLASS = re.compile(r"(?:river\.)?([a-z_.]+)\.[A-Z]\w*")


def package_named_by(text: str) -> str | None:
    """What comes before the class, if the text has the form `package.Class`."""
    match = _DOTTED_CLASS.fullmatch(text.strip())
    return match[1] if match else None


def river_class(name: str) -> type:
    """`name` is `package.Class`, or a bare `Class` that one package has. Raises ValueError."""
    name = name.strip().removeprefix("river.")
    package, _, short = name.rpartition(".")
    if package in PACKAGES and short in _classes(package):
        return _classes(package)[short]
    known = {f"{each}.{short}": kind for each in PACKAGES for short, kind in _classes(each).items()}
    meant = [full for full in known if full.endswith(f".{short}")]
    if not package and len(meant) == 1:
        return known[meant[0]]
    lowered = {full.lower(): full for full in known}
    close = meant or [lowered[match] for match in get_close_matches(name.lower(), lowered, n=1)]
    hint = f"; did you mean `{'` or `'.join(close)}`?" if close else ""
    raise ValueError(f"`{name[:80]}` is not one of river's models or their parts{hint}")


@cache
def _classes(package: str) -> dict[str, type]:
    module = import_module(f"river.{package}")
    exported = {name: getattr(module, name) for name in module.__all__}
    return {
        name: kind
        for name, kind in exported.items()
        if inspect.isclass(kind) and kind.__module__.startswith("river.") and not inspect.isabstract(kind)
    }
