"""The events that wait for their labels."""

import math
from collections.abc import Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from stream_nb.late import join
from stream_nb.late.event_log import EventLog
from stream_nb.late.join import Floats, Records, Run, Waiting
from stream_nb.late.keyed_queue import HEAD, KEY, TAIL, KeyedQueue, Longs
from stream_nb.storage import State, checked_array, require

UNOBSERVED = "unobserved"
"""The note that is 1 for an event whose silence says nothing."""

_MOST_ENDED_AT_ONCE = 10_000
_NO_NOTES = np.zeros((0, 1), np.uint8)


class Joined(NamedTuple):
    """Step i answers `events[i]` if `labels[i]` is NaN, and otherwise learns it."""

    events: list[bytes]
    labels: Floats
    seqs: Longs
    origins: Longs
    """The step that answered the event; a step's own number if that was in an earlier run."""
    rows: slice
    recalled: tuple[Longs, Longs]
    """The steps whose event was answered in an earlier run, and its slot in `notes`."""
    kept: tuple[Longs, Longs]
    """The steps whose event now waits, and its slot."""
    unobserved: Longs
    """The slots of the events whose wait ended in a silence that says nothing."""


class WaitingRoom:
    def __init__(self, wait: int, assumed: float, most_bytes: float, *, classifies: bool) -> None:
        self._settings = (int(wait), float(assumed), float(most_bytes), classifies)
        self.queue, self._early = KeyedQueue(join.EVENT_COLUMNS), KeyedQueue(join.LABEL_COLUMNS)
        self._log = EventLog()
        self._gone, self._counts = np.zeros(join.GONE_IDS, np.int64), np.zeros(join.COUNTS, np.int64)

    def _arrays(self) -> Waiting:
        return Waiting(self.queue.arrays, self._early.arrays, self._gone, self._counts, *self._settings)

    def set_last_starts(self, starts: Longs) -> None:
        """Give the start of the wait of the last few events, for those that are kept."""
        queue, first = self.queue.arrays, self._counts[join.EVENTS] - len(starts)
        for entry in range(max(queue.ends[HEAD], queue.ends[TAIL] - len(starts)), queue.ends[TAIL]):
            row = queue.rows[entry % len(queue.rows)]
            if 0 <= row[join.NUMBER] - first < len(starts):
                row[join.START] = starts[row[join.NUMBER] - first]

    def restart_waits(self) -> None:
        self.queue.arrays.rows[:, join.START] = self._early.arrays.rows[:, join.START] = self._counts[
            join.NOW
        ] = 0

    def runs(
        self, packed: list[bytes], events: Records, labels: Records, *, decides: bool
    ) -> Iterator[Joined]:
        """The steps for these records. Take each run, and write its notes, before asking for the next."""
        self.queue.reserve(len(packed))
        self._early.reserve(len(labels.rows))
        waiting, ends = self._arrays(), self.queue.arrays.ends
        room = 2 * len(packed) + len(labels.rows) + min(len(self.queue), _MOST_ENDED_AT_ONCE) + 2
        cursor, steps = np.zeros(3, np.int64), np.empty((room, join.STEP_COLUMNS), np.int64)
        run = Run(cursor, steps, np.empty(room), np.empty(len(packed), np.int64))
        while cursor[join.NEXT_EVENT] < len(packed) or cursor[join.NEXT_LABEL] < len(labels.rows):
            first_row, first_new, cursor[join.STEPS] = int(cursor[join.NEXT_EVENT]), int(ends[TAIL]), 0
            oldest = int(ends[HEAD])
            join.join(waiting, events, labels, self.queue.notes.get(UNOBSERVED, _NO_NOTES), decides, run)
            if cursor[join.STEPS]:
                yield self._joined(run, packed, first_row, first_new, oldest)
        self._log.compact(int(ends[HEAD]))

    def _joined(self, run: Run, packed: list[bytes], first_row: int, first_new: int, oldest: int) -> Joined:
        count, rows = run.cursor[join.STEPS], slice(first_row, int(run.cursor[join.NEXT_EVENT]))
        new = np.arange(first_new, self.queue.arrays.ends[TAIL])
        (sources, seqs), labels, kept = (
            run.steps[:count].T.copy(),
            run.labels[:count].copy(),
            run.kept_at[: len(new)],
        )
        learns = ~np.isnan(labels)
        waits = np.zeros(count, np.bool_)
        waits[kept] = True
        self._log.extend(compress(packed[rows], waits[~learns].tolist()))
        events = np.empty(count, object)
        events[~learns], events[learns] = packed[rows], self._log.take(sources[learns])
        origins = np.arange(count)
        fresh, recalled = learns & (sources >= first_new), np.flatnonzero(learns & (sources < first_new))
        origins[fresh] = kept[sources[fresh] - first_new]
        capacity = self.queue.capacity
        notes = (recalled, sources[recalled] % capacity), (kept.copy(), new % capacity)
        return Joined(events.tolist(), labels, seqs, origins, rows, *notes, self._unobserved_since(oldest))

    def _unobserved_since(self, oldest: int) -> Longs:
        queue, flags = self.queue.arrays, self.queue.notes.get(UNOBSERVED)
        ended = np.arange(oldest, queue.ends[HEAD]) % self.queue.capacity
        return ended[:0] if flags is None else ended[(flags[ended, 0] != 0) & np.isnan(queue.labels[ended])]

    def figures(self) -> dict[str, Any]:
        counts = self._counts.tolist()
        return {
            "pending": len(self.queue) - counts[join.LEARNED_EARLY],
            "pending_bytes": join.bytes_held(self._arrays(), 0),
            "sample_ratio": join.sample_ratio(self._arrays()),
            "early_labels": counts[join.HELD_LABELS],
            "delay_seconds": counts[join.DELAY_SECONDS] + counts[join.DELAY_MS] / 1000,
            "events": dict(zip(join.EVENT_OUTCOMES, counts, strict=False)),
            "labels": dict(zip(join.LABEL_OUTCOMES, counts[len(join.EVENT_OUTCOMES) :], strict=False)),
        }

    def warm_up(self) -> None:
        room = WaitingRoom(1, math.nan, 1, classifies=True)
        one = Records(np.ones((1, join.RECORD_COLUMNS), np.int64), np.zeros(1))
        list(room.runs([b"\x80"], one, one, decides=False))
        KeyedQueue.warm_up()

    def to_state(self) -> State:
        queues = {
            "queue": self.queue.to_state(),
            "early": self._early.to_state(),
            "log": self._log.to_state(),
        }
        return {**queues, "gone": self._gone[self._gone != 0], "counts": self._counts.copy()}

    def restore(self, state: State, classes: int) -> None:
        """`classes` bounds the labels, if they are classes."""
        self.queue.restore(state["queue"])
        self._early.restore(state["early"])
        self._log.restore(state["log"], *self.queue.arrays.ends.tolist())
        self._counts = checked_array(state["counts"], np.int64, (join.COUNTS,), (0, 2**62))
        gone = checked_array(state["gone"], np.int64, (None,))
        self._gone[np.abs(gone) % join.GONE_IDS] = gone
        require(state["queue"]["rows"][:, KEY].all(), "a waiting event has no id")
        unobserved = self.queue.notes.get(UNOBSERVED, _NO_NOTES)
        require(
            unobserved.dtype == np.uint8 and unobserved.shape[1] == 1, "the notes on actions are not flags"
        )
        for queue in ("queue", "early") if self._settings[-1] else ():
            labels = state[queue]["labels"]
            require(
                (np.isnan(labels) | np.isin(labels, np.arange(classes))).all(), "a waiting label is no class"
            )
