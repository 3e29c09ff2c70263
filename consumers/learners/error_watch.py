"""Alerts on a lasting rise in a classifier's error."""

from collections.abc import Iterator

from consumers.learners.base import Setup
from consumers.metrics.samples import Metric, Sample
from consumers.records import Message
from stream_nb.labels import NO_LABEL
from stream_nb.quality.error_monitor import ErrorMonitor
from stream_nb.storage import State
from stream_nb.supervised.loop import Answers
from stream_nb.supervised.steps import Steps
from stream_nb.versions import versioned

ERROR_ALERTS = Metric("error_alerts", "counter", "Alerts about a lasting rise in the error.")


@versioned("error watch")
class ErrorWatch:
    def __init__(self) -> None:
        self._monitor, self._raised = ErrorMonitor(), 0

    def warm_up(self) -> None:
        self._monitor.warm_up()

    def forget(self) -> None:
        """The next labels are not to be held against the earlier ones."""
        self._monitor = ErrorMonitor()

    def alerts(self, setup: Setup, steps: Steps, answers: Answers) -> Iterator[Message]:
        scored = (answers.labels != NO_LABEL).nonzero()[0]
        for rise in self._monitor.update(answers.missed[scored]):
            self._raised += 1
            yield setup.alert(
                steps.seqs[scored[rise.index]],
                f"error-{self._raised}",
                "error_rise",
                f"The error rose from {rise.before:.1%} to {rise.after:.1%} over the last "
                f"{rise.labels_after:,} labels (p = {rise.p_value:.0e}).",
                before={"error": rise.before, "labels": rise.labels_before},
                after={"error": rise.after, "labels": rise.labels_after},
                p_value=rise.p_value,
            )

    def metrics(self) -> Iterator[Sample]:
        yield ERROR_ALERTS.of(self._raised)

    def to_state(self) -> State:
        return {"monitor": self._monitor.to_state(), "raised": self._raised}

    def restore(self, state: State) -> None:
        self._monitor, self._raised = ErrorMonitor.from_state(state["monitor"]), int(state["raised"])
