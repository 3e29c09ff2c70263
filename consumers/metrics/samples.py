"""How the pipeline and its learners report figures, without knowing Prometheus."""

from typing import Literal, NamedTuple


class Metric(NamedTuple):
    name: str
    """Without the `stream_nb_` prefix or a counter's `_total`."""
    kind: Literal["counter", "gauge"]
    help: str

    def of(self, value: float, **labels: str) -> "Sample":
        return Sample(self, float(value), labels)


class Sample(NamedTuple):
    metric: Metric
    value: float
    labels: dict[str, str]
