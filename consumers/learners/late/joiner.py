"""Deciding, record by record, what a learner with late labels predicts and learns."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson
from xxhash import xxh3_64_intdigest

from consumers.config.supervision import LateLabels
from consumers.learners.base import Batch
from consumers.learners.class_names import class_name
from consumers.learners.late.pending import Pending, PendingMemos
from consumers.learners.late.strays import EXPIRED, UNSAMPLED, EarlyLabels, GoneIds
from consumers.learners.late.tally import Tally
from consumers.learners.late.wait_clock import UNDECIDED, WaitClock
from consumers.learners.steps import Steps
from consumers.metrics.samples import Metric, Sample
from stream_nb.features.packing import pack_events
from stream_nb.storage import State

UNOBSERVED = "unobserved"
"""The memo that is 1 for an event whose silence says nothing."""

_BYTES_PER_ENTRY = 270
_BYTES_PER_CLASS = 80
_SAMPLED_FILL = 0.85
_REVIEW_EVERY = 16
_ALL_KEYS = 1 << 64

PENDING = Metric("pending_events", "gauge", "Events that wait for a label, or for their wait to end.")
PENDING_BYTES = Metric("pending_bytes", "gauge", "The memory that waiting events are reckoned to take.")
SAMPLE_RATE = Metric(
    "pending_sample_ratio", "gauge", "The share of new events kept to wait; below 1 near the limit."
)
EARLY = Metric("early_labels", "gauge", "Labels that wait for their event.")


class _Run:
    """Steps that can cross into the model in one call."""

    def __init__(self, first_row: int, first_entry: int) -> None:
        self.first_row, self.first_entry = first_row, first_entry
        self.steps: list[tuple[bytes, Any, int, int]] = []
        """Event, label, origin and seq. Those without a label predict."""
        self.step_of_entry: list[int] = []
        self.recalled: tuple[list[int], list[int]] = ([], [])

    def learn(self, entry: int, event: bytes, label: Any, seq: int) -> None:
        origin = len(self.steps)
        if entry >= self.first_entry:
            origin = self.step_of_entry[entry - self.first_entry]
        else:
            self.recalled[0].append(origin)
            self.recalled[1].append(entry)
        self.steps.append((event, label, origin, seq))

    def finish(self, end_row: int, pending: Pending) -> Steps:
        events, labels, origins, seqs = map(list, zip(*self.steps, strict=True))
        memos = PendingMemos(
            pending, self.recalled, (self.step_of_entry, range(self.first_entry, pending.tail))
        )
        predicts = np.array([label is None for label in labels])
        return Steps(events, labels, predicts, np.array(origins), seqs, slice(self.first_row, end_row), memos)


class Joiner:
    def __init__(self, settings: LateLabels, assumed: Any, *, decides: bool) -> None:
        """`assumed` is the label that silence means, or None. With `decides`, the `UNOBSERVED` memo is kept."""
        self._assumed, self._needs_action = assumed, decides and assumed is not None
        self._limit = settings.max_memory_mb * 2**20
        self._clock = WaitClock(settings.wait)
        self._pending, self._early, self._gone = Pending(), EarlyLabels(), GoneIds()
        self._tally = Tally()
        self._events = self._learned_early = 0
        self._kept_below = _ALL_KEYS
        self._classes: set[str] = {assumed} if isinstance(assumed, str) else set()
        self._entry_bytes = _BYTES_PER_ENTRY + 2 * _BYTES_PER_CLASS

    def join(self, batch: Batch, own_labels: list[Any], late: Batch, labels: list[Any]) -> Iterator[Steps]:
        """The steps for these events and label records. Each must be run before the next is asked for."""
        pending, wait, now = self._pending, self._clock.wait, self._clock.now
        pending.reserve(len(batch.records))
        readings, starts = self._advance_clock(batch)
        arrivals = deque(zip(late.seqs, _keys(late.ids), labels, late.times, strict=True))
        events = zip(
            batch.seqs, _keys(batch.ids), pack_events(batch.features), starts, batch.times, strict=True
        )
        run, began, capacity = _Run(0, pending.tail), pending.starts, pending.capacity
        for row, event in enumerate(events):
            while arrivals and arrivals[0][0] < event[0]:
                self._take_label(run, now, *arrivals.popleft())
            now = readings[row]
            while pending.head < pending.tail and began[pending.head % capacity] < now - wait:
                if self._needs_action and pending.head >= run.first_entry:
                    yield run.finish(row, pending)
                    run = _Run(row, pending.tail)
                self._end_wait(run, event[0])
            self._take_event(run, now, own_labels[row], *event)
        for arrival in arrivals:
            self._take_label(run, now, *arrival)
        if run.steps:
            yield run.finish(len(batch.records), pending)
        pending.events.compact(pending.head)

    def _advance_clock(self, batch: Batch) -> tuple[list[int], list[int]]:
        pending, undecided = self._pending, self._clock.undecided
        readings, starts = self._clock.advance(batch.times)
        for entry in range(max(pending.head, pending.tail - undecided), pending.tail):
            slot = entry % pending.capacity
            if pending.starts[slot] == UNDECIDED:
                pending.starts[slot] = starts[pending.numbers[slot] - self._events + undecided]
        return readings, starts[undecided:]

    def _take_event(
        self, run: _Run, now: int, label: Any, seq: int, key: int | None, event: bytes, start: int, time: int
    ) -> None:
        pending, step, number = self._pending, len(run.steps), self._events
        run.steps.append((event, None, step, seq))
        self._events = number + 1
        if number % _REVIEW_EVERY == 0:
            self._review(now)
        if key is None:
            self._tally.events["no_id"] += 1
        elif key in pending.entry_of:
            self._tally.events["repeated"] += 1
        elif key >= self._kept_below or self._bytes() + len(event) + self._entry_bytes > self._limit:
            self._tally.events["unsampled"] += 1
            self._tally.labels["unsampled"] += self._early.pop(key, None) is not None
            self._gone.add(key, UNSAMPLED)
        else:
            entry = pending.add(key, event, start, time, number)
            run.step_of_entry.append(step)
            if label is not None:
                self._attach(run, entry, label, seq)
            if self._early and key in self._early:
                self._tally.labels[self._attach(run, entry, self._early.pop(key)[0], seq) or "early"] += 1

    def _take_label(self, run: _Run, now: int, seq: int, key: Any, label: Any, time: int) -> None:
        pending, tally = self._pending, self._tally
        if (entry := pending.entry_of.get(key)) is not None:
            outcome = self._attach(run, entry, label, seq)
            tally.labels[outcome or "joined"] += 1
            if outcome is None:
                tally.delay_ms += max(time - pending.times[entry % pending.capacity], 0)
        elif (why := self._gone.why(key)) is not None:
            tally.labels["expired" if why == EXPIRED else "unsampled"] += 1
        else:
            if key in self._early:
                tally.labels["duplicate" if self._early.pop(key)[0] == label else "contradiction"] += 1
            self._early[key] = (label, now)
            tally.labels["unknown"] += self._early.drop_until(0)

    def _attach(self, run: _Run, entry: int, label: Any, seq: int) -> str | None:
        """Give the entry its label. Returns how that stands to an earlier one, if it had one."""
        pending = self._pending
        slot = entry % pending.capacity
        earlier = pending.labels[slot]
        if label not in self._classes and isinstance(label, str):
            self._classes.add(label)
            self._reckon_entry_bytes()
        if not pending.learned[slot]:
            pending.labels[slot] = label
            # With an assumed class, learning now would put the reports ahead of the silent majority.
            if self._assumed is None:
                run.learn(entry, pending.events[entry], label, seq)
                pending.learned[slot] = 1
                self._learned_early += 1
                self._tally.events["labelled"] += 1
        return None if earlier is None else "duplicate" if earlier == label else "contradiction"

    def _end_wait(self, run: _Run, seq: int) -> None:
        pending = self._pending
        entry = pending.head
        slot, event = entry % pending.capacity, pending.events[entry]
        key, label = pending.keys[slot], pending.labels[slot]
        del pending.entry_of[key]
        pending.head, pending.event_bytes = entry + 1, pending.event_bytes - len(event)
        self._gone.add(key, EXPIRED)
        if pending.learned[slot]:
            self._learned_early -= 1
        elif label is not None:
            self._tally.events["labelled"] += 1
            run.learn(entry, event, label, seq)
        elif self._assumed is None:
            self._tally.events["unlabelled"] += 1
        elif UNOBSERVED in pending.memos and pending.memos[UNOBSERVED][slot, 0]:
            self._tally.events["unobserved"] += 1
        else:
            self._tally.events["assumed"] += 1
            run.learn(entry, event, self._assumed, seq)

    def _reckon_entry_bytes(self) -> None:
        self._entry_bytes = _BYTES_PER_ENTRY + _BYTES_PER_CLASS * max(len(self._classes), 2)

    def _bytes(self) -> int:
        pending = self._pending
        return pending.event_bytes + (pending.tail - pending.head) * self._entry_bytes

    def _review(self, now: int) -> None:
        """Keep the share of ids at which a whole wait's events fit, and fewer while the room runs out."""
        pending, rate = self._pending, 1.0
        # Twice the wait, so that one leap of the clock does not drop a label whose event is about to come.
        self._tally.labels["unknown"] += self._early.drop_until(now - 2 * self._clock.wait)
        if len(pending):
            fill = self._bytes() / self._limit
            came = self._events - pending.numbers[pending.head % pending.capacity]
            headroom = max(1 - fill, 0) / (1 - _SAMPLED_FILL)
            rate = min(rate, _SAMPLED_FILL / fill * len(pending) / came, headroom**2)
        self._kept_below = int(rate * _ALL_KEYS)

    def view(self) -> dict[str, Any]:
        return {
            "pending": len(self._pending) - self._learned_early,
            "pending_bytes": self._bytes(),
            "sample_ratio": self._kept_below / _ALL_KEYS,
            "early_labels": len(self._early),
            "mean_delay_seconds": self._tally.mean_delay_seconds,
            "events": dict(self._tally.events),
            "labels": dict(self._tally.labels),
        }

    def metrics(self) -> Iterator[Sample]:
        view = self.view()
        gauges = {
            PENDING: "pending",
            PENDING_BYTES: "pending_bytes",
            SAMPLE_RATE: "sample_ratio",
            EARLY: "early_labels",
        }
        yield from (metric.of(view[name]) for metric, name in gauges.items())
        yield from self._tally.metrics()

    def to_state(self) -> State:
        parts = ("clock", "pending", "early", "gone", "tally")
        counts = {"events": self._events, "kept_below": self._kept_below, "classes": sorted(self._classes)}
        return counts | {name: getattr(self, f"_{name}").to_state() for name in parts}

    def restore(self, state: State) -> None:
        for name in ("pending", "early", "gone", "tally"):
            getattr(self, f"_{name}").restore(state[name])
        self._events, self._kept_below = int(state["events"]), int(state["kept_below"])
        self._learned_early = int(np.count_nonzero(self._pending.learned))
        self._classes.update(state["classes"])
        self._reckon_entry_bytes()
        if not self._clock.restore(state["clock"]):
            # The wait changed between events and time. All start again, so that none ends early.
            np.asarray(self._pending.starts)[:] = 0
            self._early.update({key: (label, 0) for key, (label, _) in self._early.items()})


def _keys(ids: list[Any]) -> list[int | None]:
    """A 64-bit hash of each id. 17, 17.0 and "17" are one id."""
    if set(map(type, ids)) <= {int, str} and "" not in ids:
        return list(map(xxh3_64_intdigest, map(str.encode, map(str, ids))))
    return list(map(_key, ids))


def _key(value: Any) -> int | None:
    if isinstance(value, dict | list | orjson.Fragment):
        return xxh3_64_intdigest(orjson.dumps(value, option=orjson.OPT_SORT_KEYS))
    return xxh3_64_intdigest(name.encode()) if (name := class_name(value)) else None
