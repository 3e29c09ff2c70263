"""From the `model` of a configuration to river's objects."""

import inspect
import numbers
from itertools import count
from typing import Any

from river import base, compose

from consumers.config.problems import suggestion
from consumers.learners.river_models.names import PACKAGES, package_named_by, river_class
from stream_nb.plugins import Role

_UNUSABLE = {
    "FuncTransformer": "it takes a Python function, which needs a plugin",
    "TargetTransformRegressor": "it takes Python functions, which need a plugin",
    "RandomTreesEmbedding": "it does not work once it has been saved and loaded",
}
_FIELD_TYPES = {"number": numbers.Number, "int": int, "float": float, "bool": bool, "str": str, "list": list}


def build_model(description: Any, seed: int) -> Any:
    """Raises ValueError with the cause."""
    return _Builder(seed).model(description)


def role_of(model: Any) -> Role:
    last = _last_step(model)
    if isinstance(last, base.AnomalyDetector | base.SupervisedAnomalyDetector | base.AnomalyFilter):
        return "anomaly"
    if isinstance(last, base.Classifier):
        return "classifier"
    if isinstance(last, base.Regressor):
        return "regressor"
    raise ValueError(
        f"should end in a classifier, a regressor or an anomaly detector, not {type(last).__name__}"
    )


def check_label(model: Any, label: str | None) -> None:
    last = _last_step(model)
    while isinstance(last, base.AnomalyFilter):
        last = _last_step(last.anomaly_detector)
    if isinstance(last, base.SupervisedAnomalyDetector) and label is None:
        raise ValueError(f"{type(last).__name__} needs `label`: the field whose value it judges")
    if isinstance(last, base.AnomalyDetector) and label is not None:
        raise ValueError(f"{type(last).__name__} takes no `label`; compose.Discard keeps a field from it")


def _last_step(model: Any) -> Any:
    return base.unwrap_estimator(model) if isinstance(model, base.Estimator) else model


class _Builder:
    def __init__(self, seed: int) -> None:
        # Members of an ensemble would be twins under one seed.
        self._seeds = count(seed)

    def model(self, description: Any) -> Any:
        if isinstance(description, str):
            names = description.split("|")
            return self.model(names) if len(names) > 1 else self._instance(river_class(description), None)
        if isinstance(description, list) and description:
            return self._made(compose.Pipeline, list(map(self._step, description)), {})
        if isinstance(description, dict) and len(description) == 1:
            ((name, arguments),) = description.items()
            return self._instance(river_class(name), arguments)
        raise ValueError("should be a name, `{NAME: {ARGUMENT: VALUE}}`, or a list of these for a pipeline")

    def _step(self, description: Any) -> Any:
        """In a pipeline, a list is a union of branches, each of which may be a pipeline again."""
        if isinstance(description, list):
            return self._made(compose.TransformerUnion, list(map(self.model, description)), {})
        return self.model(description)

    def _instance(self, kind: type, arguments: Any) -> Any:
        if kind.__name__ in _UNUSABLE:
            raise ValueError(f"{kind.__name__} cannot be used: {_UNUSABLE[kind.__name__]}")
        if arguments is None or isinstance(arguments, dict):
            return self._made(kind, [], self._keywords(kind, arguments or {}))
        listed = arguments if isinstance(arguments, list) else [arguments]
        if kind is compose.Pipeline:
            return self.model(listed)
        if kind is compose.SelectType:
            if not all(isinstance(name, str) and name in _FIELD_TYPES for name in listed):
                raise ValueError(f"SelectType takes some of {', '.join(_FIELD_TYPES)}")
            return self._made(kind, [_FIELD_TYPES[name] for name in listed], {})
        made = self._made(kind, list(map(self._argument, listed)), {})
        if kind is compose.Select:
            made.keys = dict.fromkeys(
                listed
            )  # A set's order, and so each sum, would differ between processes.
        return made

    def _keywords(self, kind: type, arguments: dict[str, Any]) -> dict[str, Any]:
        parameters = inspect.signature(kind).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        for name in () if takes_any else arguments:
            if name not in parameters:
                raise ValueError(f"{kind.__name__} has no argument `{name}`{suggestion(name, parameters)}")
        # The rolling wrappers take a class.
        return {n: river_class(str(v)) if n == "cls" else self._argument(v) for n, v in arguments.items()}

    def _argument(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.model(value) if package_named_by(value.split("|")[0]) in PACKAGES else value
        if isinstance(value, list):
            return list(map(self._argument, value))
        if not isinstance(value, dict):
            return value
        if len(value) == 1 and package_named_by(next(iter(value))):
            return self.model(value)
        return {key: self._argument(member) for key, member in value.items()}

    def _made(self, kind: type, positional: list[Any], keywords: dict[str, Any]) -> Any:
        try:
            signature = inspect.signature(kind)
            bound = signature.bind(*positional, **keywords)
            if "seed" in signature.parameters and bound.arguments.get("seed") is None:
                bound.arguments["seed"] = next(self._seeds)
            if "engine" in signature.parameters and bound.arguments.get("engine") is None:
                bound.arguments["engine"] = self.model("neighbors.SWINN")  # the default, which has no seed
            return kind(*bound.args, **bound.kwargs)
        except Exception as error:
            raise ValueError(f"{kind.__name__}: {error}") from error
