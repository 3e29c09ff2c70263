"""Reading events into rows."""

from collections.abc import Mapping
from operator import getitem
from typing import Any

from stream_nb.bayes.network.arrays import UNSEEN
from stream_nb.bayes.network.settings import Settings
from stream_nb.bayes.network.variables import LONGEST_NAME, Variable, as_state
from stream_nb.features.packing import Event

_DEEPEST = 32
_PLAIN = frozenset({str, int, float, bool, list, type(None)})


def flatten(x: Event, depth: int = _DEEPEST) -> dict[str, Any]:
    """The event with nested fields under dotted names. `{"a.b": 1}` wins over `{"a": {"b": 2}}`."""
    flat = {name if type(name) is str else str(name): value for name, value in x.items()}
    nested = [
        name for name, value in flat.items() if type(value) not in _PLAIN and isinstance(value, Mapping)
    ]
    for name in sorted(nested, reverse=True):
        inner = flat.pop(name)
        for tail, value in flatten(inner, depth - 1).items() if depth else ():
            flat.setdefault(f"{name}.{tail}", value)
    return flat


class EventReader:
    """Reads events for these variables, and notices the fields that should become variables too."""

    def __init__(self, variables: list[Variable], settings: Settings) -> None:
        self._variables, self._settings = variables, settings
        self._names = [variable.name for variable in variables]
        self._nested = any("." in name for name in self._names)
        self._room = settings.max_variables - len(variables) if settings.learns_structure else 0
        self._familiar = {*self._names, *settings.exclude}

    def read(self, x: Event) -> tuple[list[float], bool]:
        """The row, and whether learning the event would add a state or a variable."""
        if type(x) is not dict:
            if not hasattr(x, "items"):
                raise TypeError(f"an event is a dict of fields, not {type(x).__name__}")
            x = dict(x.items())
        if not self._nested and (self._room <= 0 or self._familiar.issuperset(x)):
            try:
                row = list(map(getitem, self._variables, map(x.get, self._names)))
                return row, UNSEEN in row
            except TypeError:  # a list or an object
                pass
        x = flatten(x)
        row = list(map(Variable.read, self._variables, map(x.get, self._names)))
        return row, UNSEEN in row or bool(self.newcomers(x))

    def newcomers(self, flat: dict[str, Any]) -> list[str]:
        """The fields of a flattened event that should become variables."""
        if self._room <= 0:
            return []
        names = flat.keys() - self._familiar
        return sorted(n for n in names if self._allowed(n) and as_state(flat[n]) is not None)[: self._room]

    def _allowed(self, name: str) -> bool:
        def under(paths: list[str]) -> bool:
            return any(name == path or name.startswith(path + ".") for path in paths)

        include = self._settings.include
        if (include is not None and not under(include)) or under(self._settings.exclude):
            return False
        return len(name) <= LONGEST_NAME and as_state(name) == name
