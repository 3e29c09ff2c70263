"""Counting what became of events and labels."""

from collections.abc import Iterator

from consumers.metrics.samples import Metric, Sample
from stream_nb.storage import State

EVENT_OUTCOMES = ("labelled", "assumed", "unlabelled", "unobserved", "repeated", "no_id", "unsampled")
LABEL_OUTCOMES = ("joined", "early", "duplicate", "contradiction", "expired", "unsampled", "unknown")

EVENTS = Metric("late_events", "counter", "Events of a learner with late labels, by what became of them.")
LABELS = Metric("late_labels", "counter", "Late labels, by what became of them.")
DELAY = Metric("label_delay_seconds", "counter", "The summed time from events to their joined labels.")


class Tally:
    def __init__(self) -> None:
        self.events = dict.fromkeys(EVENT_OUTCOMES, 0)
        self.labels = dict.fromkeys(LABEL_OUTCOMES, 0)
        self.delay_ms = 0

    @property
    def mean_delay_seconds(self) -> float | None:
        return self.delay_ms / 1000 / self.labels["joined"] if self.labels["joined"] else None

    def metrics(self) -> Iterator[Sample]:
        yield from (EVENTS.of(count, outcome=outcome) for outcome, count in self.events.items())
        yield from (LABELS.of(count, outcome=outcome) for outcome, count in self.labels.items())
        yield DELAY.of(self.delay_ms / 1000)

    def to_state(self) -> State:
        return {"events": dict(self.events), "labels": dict(self.labels), "delay_ms": self.delay_ms}

    def restore(self, state: State) -> None:
        self.events = {outcome: int(state["events"][outcome]) for outcome in EVENT_OUTCOMES}
        self.labels = {outcome: int(state["labels"][outcome]) for outcome in LABEL_OUTCOMES}
        self.delay_ms = int(state["delay_ms"])
