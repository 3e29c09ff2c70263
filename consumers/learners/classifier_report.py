"""What a classifier shows on the metrics endpoint and the live page."""

from collections.abc import Iterator
from typing import Any

from consumers.metrics.samples import Metric, Sample
from stream_nb.quality.scoreboard import Scoreboard

MAX_FIELDS_NAMED = 20

LABELS = Metric("labels", "counter", "Labels learned.")
CLASS_LABELS = Metric("class_labels", "counter", "Labels learned, by class.")
RECALL = Metric(
    "recall", "gauge", "The share of a class's events that were predicted as it, over all labels."
)
BASELINE = Metric(
    "baseline_accuracy", "gauge", "Recent accuracy of the majority class, or of the last label."
)
MEMBER_WEIGHT = Metric("member_weight", "gauge", "The say of each member of a boosted model.")
UNREADABLE = Metric("unreadable_values", "counter", "Values in a numeric field that were not numbers.")
FIGURES = {
    "accuracy": Metric("accuracy", "gauge", "Accuracy of the published predictions over recent labels."),
    "log_loss": Metric("log_loss", "gauge", "Mean log loss over recent labels."),
    "brier": Metric("brier_score", "gauge", "Mean squared error, summed over classes, over recent labels."),
    "calibration_error": Metric(
        "calibration_error", "gauge", "Expected calibration error over recent labels."
    ),
}


def classifier_metrics(model: Any, classes: list[str], scoreboard: Scoreboard) -> Iterator[Sample]:
    yield LABELS.of(scoreboard.scored)
    recent = scoreboard.figures(recent=True)
    yield from (metric.of(recent[name]) for name, metric in FIGURES.items() if name in recent)
    yield from (BASELINE.of(recent[name], baseline=name) for name in ("majority", "last_label") if recent)
    for k, recall in scoreboard.recalls().items():
        yield CLASS_LABELS.of(scoreboard.class_counts[k], **{"class": classes[k]})
        yield RECALL.of(recall, **{"class": classes[k]})
    for member, weight in _member_weights(model).items():
        yield MEMBER_WEIGHT.of(weight, member=member)
    worst = sorted(getattr(model, "unreadable", {}).items(), key=lambda entry: -entry[1])[:MAX_FIELDS_NAMED]
    yield from (UNREADABLE.of(count, field=field) for field, count in worst)


def classifier_view(model: Any, classes: list[str], scoreboard: Scoreboard) -> dict[str, Any]:
    return {
        "kind": "classifier",
        "classes": list(classes),
        "labels": scoreboard.scored,
        "class_counts": scoreboard.class_counts.tolist(),
        "confusion": scoreboard.confusion.tolist(),
        "overall": scoreboard.figures(),
        "recent": scoreboard.figures(recent=True),
        "calibration": scoreboard.calibration(recent=True),
        "member_weights": _member_weights(model),
    }


def _member_weights(model: Any) -> dict[str, float]:
    weights = getattr(model, "member_weights", ())
    members = weights.items() if isinstance(weights, dict) else enumerate(weights)
    return {str(member): float(weight) for member, weight in members}
