"""A learner plugin for stream-nb."""

import math
from typing import Any

from pydantic import Field

from stream_nb.plugins import Options, Plugin


class CentroidOptions(Options):
    """Picks the class whose mean is nearest to the event's numbers."""

    adjustable = frozenset({"temperature"})

    temperature: float = Field(1.0, gt=0)
    """Higher values give softer probabilities."""


class NearestCentroid:
    def __init__(self, options: CentroidOptions) -> None:
        self.temperature = options.temperature
        self.sums: dict[str, dict[str, list[float]]] = {}  # class -> field -> [count, total]

    def learn_one(self, x: dict[str, Any], y: str) -> None:
        fields = self.sums.setdefault(y, {})
        for name, value in numbers(x).items():
            count, total = fields.get(name, (0, 0.0))
            fields[name] = [count + 1, total + value]

    def predict_proba_one(self, x: dict[str, Any]) -> dict[str, float]:
        point = numbers(x)
        distances = {
            y: math.hypot(*(point[name] - total / n for name, (n, total) in fields.items() if name in point))
            for y, fields in self.sums.items()
        }
        nearest = min(distances.values(), default=0)
        # The service scales these so that they sum to 1.
        return {y: math.exp((nearest - distance) / self.temperature) for y, distance in distances.items()}

    def to_state(self) -> dict[str, Any]:
        return {"sums": self.sums}

    def restore(self, state: dict[str, Any]) -> None:
        self.sums = state["sums"]


def numbers(x: dict[str, Any]) -> dict[str, float]:
    return {name: value for name, value in x.items() if isinstance(value, int | float)}


plugin = Plugin("nearest_centroid", CentroidOptions, NearestCentroid)
