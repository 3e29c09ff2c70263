"""Merging a shard's partitions by time.

Kafka hands over a backlog a fetch of one partition at a time, which would look like drift to a learner and
would put labels days away from their events.
"""

import logging
import math
import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from operator import itemgetter, length_hint

import numpy as np

from consumers.kafka.client import KafkaFailure, Progress, Reader
from consumers.pipeline.merging import SourceClock
from consumers.pipeline.shared_labels import times_shared
from consumers.records import OFFSET, PARTITION, TIMESTAMP, TOPIC, VALUE, Partition, Record
from stream_nb.event_clock import Times

POLL_RECORDS = 2000
BATCH_BYTES = 4 << 20
"""A batch is copied about ten times on its way to the journal and the learners."""
_HELD_RECORDS = 100_000
_HELD_BYTES = 64 << 20
_FEWEST_HELD = 4  # however large they are, so that one wrong time among them shows
_RESUME_AT = 0.5  # of its share, so that a paused partition does not flap
_WARN_AFTER_SECONDS = 10.0
_ASK_EVERY_SECONDS = 1.0
_ASK_WHILE_WAITING_SECONDS = 0.25
_log = logging.getLogger(__name__)
_partition_of = itemgetter(TOPIC, PARTITION)


def sizes(records: list[Record]) -> Iterator[int]:
    return map(length_hint, map(itemgetter(VALUE), records))  # a tombstone's is 0


def next_batch(ready: list[Record], limit: int) -> list[Record]:
    """Takes up to `limit` records off the front, and fewer if they are large."""
    batch = ready[:limit]
    if sum(sizes(batch)) > BATCH_BYTES:
        del batch[max(bisect_right(list(accumulate(sizes(batch))), BATCH_BYTES), 1) :]
    del ready[: len(batch)]
    return batch


@dataclass
class _Lane:
    """The records of one partition that were fetched and wait for their turn."""

    partition: Partition
    progress: Progress
    times_of: Callable[[list[Record]], Iterable[int]]
    shared: bool
    """Whether it holds another shard's labels. Only those known to be committed are waited for."""
    records: list[Record] = field(default_factory=list)
    clock: SourceClock = field(default_factory=SourceClock)
    complete_to: float = -math.inf
    """The time up to which it is known to have given all its records."""
    held_bytes: int = 0
    paused: bool = False
    stable_end: int = 0
    """Where its committed records ended when the broker was last asked."""
    open_until: int | None = None
    """A high watermark before which all that is unread belongs to open transactions."""

    @property
    def at_end(self) -> bool:
        position, end = self.progress
        if self.shared:
            return position >= self.stable_end
        return end is not None and position >= self.stable_end and (position >= end or end == self.open_until)

    @property
    def blocked(self) -> bool:
        """Whether an open transaction hides its next records."""
        return not self.shared and self.at_end and self.progress.position < (self.progress.end or 0)


def first_stuck(
    unread: dict[Partition, int],
    positions: dict[Partition, int],
    stable_ends: Callable[[list[Partition]], dict[Partition, int]],
) -> Partition | None:
    """One that is still where `unread` has it. That is brought up to date, with those that have more to read."""
    with suppress(KafkaFailure):
        before, ends = dict(unread), stable_ends(list(positions)) if positions else {}
        unread.clear()
        unread |= {at: position for at, position in positions.items() if position < ends[at]}
        return next((at for at, position in unread.items() if before.get(at) == position), None)
    return None


class OrderedInput:
    """Gives records by (time, topic, partition, offset), waiting for any partition that has unread ones.

    `offsets` always holds the position after the records given so far. `stable_ends` asks the broker where
    the committed records of some partitions end. Other partitions get ahead of an open transaction by at most
    `slack` milliseconds.
    """

    def __init__(
        self,
        reader: Reader,
        offsets: Mapping[Partition, int],
        stable_ends: Callable[[list[Partition]], dict[Partition, int]],
        order_times: Callable[[list[Record]], Iterable[int]] | None = None,
        slack: float = math.inf,
        shared_labels: str | None = None,
    ) -> None:
        self.offsets = dict(offsets)
        self._reader, self._stable_ends, self._slack = reader, stable_ends, slack
        times_of = order_times or (lambda records: map(itemgetter(TIMESTAMP), records))
        self._lanes: dict[Partition, _Lane] = {}
        for at, offset in offsets.items():
            shared = at[0] == shared_labels
            self._lanes[at] = _Lane(at, Progress(offset, None), times_shared if shared else times_of, shared)
        one_topic = len({topic for topic, _ in offsets}) == 1
        self._lane_key = itemgetter(PARTITION) if one_topic else _partition_of
        self._unread: dict[Partition, int] = {}
        self._ready: list[Record] = []
        self._ready_from: list[int] = []
        self._last_poll_full = False
        self._asked, self._waiting_since = -math.inf, math.inf
        self._warned = False

    @property
    def dry(self) -> bool:
        """Whether all that had arrived has been given."""
        return not self._ready and not self._last_poll_full

    def lag(self) -> dict[Partition, int]:
        ends = {partition: lane.progress.end for partition, lane in self._lanes.items() if not lane.shared}
        return {
            partition: max(end - self.offsets[partition], 0)
            for partition, end in ends.items()
            if end is not None
        }

    def stuck(self) -> Partition | None:
        """A partition that already had unread records at the last call, and has given none since."""
        positions = {at: lane.progress.position for at, lane in self._lanes.items() if not lane.paused}
        found = first_stuck(self._unread, positions, self._stable_ends)
        return found if self.dry else None

    def take(self, limit: int, seconds: float) -> list[Record]:
        if not self._ready:
            self._fetch(seconds)
        batch = next_batch(self._ready, limit)
        lanes = self._ready_from[: len(batch)]
        del self._ready_from[: len(batch)]
        for record in dict(zip(lanes, batch, strict=True)).values():
            self.offsets[_partition_of(record)] = record[OFFSET] + 1
        if not self._ready:
            # Step over commit markers, or lag would never reach zero.
            for at, lane in self._lanes.items():
                if not lane.records and lane.progress.position > self.offsets[at]:
                    self.offsets[at] = lane.progress.position
        return batch

    def _fetch(self, seconds: float) -> None:
        records = self._reader.poll(POLL_RECORDS, seconds)
        full = len(records) == POLL_RECORDS or sum(sizes(records)) > BATCH_BYTES
        backlog_begins = full and not self._last_poll_full
        self._last_poll_full = full
        for partition, progress in self._reader.progress().items():
            self._lanes[partition].progress = progress
        if len(self._lanes) == 1:
            self._ready, self._ready_from = records, [0] * len(records)
            return
        for _, group in groupby(records, self._lane_key):
            run = list(group)
            lane = self._lanes[_partition_of(run[0])]
            lane.records += run
            lane.clock.add(lane.times_of(run))
            lane.held_bytes += sum(sizes(run))
        if not any(lane.records for lane in self._lanes.values()):
            return
        now = time.monotonic()
        waited = now - max(self._waiting_since, self._asked) > _ASK_WHILE_WAITING_SECONDS
        some_idle = any(lane.at_end for lane in self._lanes.values())
        if waited or (some_idle and (backlog_begins or now - self._asked > _ASK_EVERY_SECONDS)):
            self._ask_for_ends()
        self._merge()
        self._bound_memory()
        self._waiting_since = math.inf if self._ready else min(self._waiting_since, now)
        self._warn_if_blocked(now - self._waiting_since)

    def _warn_if_blocked(self, seconds: float) -> None:
        long = seconds > _WARN_AFTER_SECONDS
        if long and not self._warned:
            for topic, number in (at for at, lane in self._lanes.items() if lane.blocked):
                _log.warning("Waiting for an open transaction on %s, partition %d, to end.", topic, number)
        self._warned = long

    def _merge(self) -> None:
        lanes = list(self._lanes.values())
        # A paused lane gets no more records, so it must make do with those that it has.
        times = [lane.clock.turns(at_end=lane.at_end or lane.paused) for lane in lanes]
        limits = map(self._limit, lanes, times)
        horizon, slowest = min(zip(limits, range(len(lanes)), strict=True))
        counts = [
            int(t.searchsorted(horizon, "right" if n <= slowest else "left")) for n, t in enumerate(times)
        ]
        if not any(counts):
            return
        due_at = np.concatenate([t[:count] for t, count in zip(times, counts, strict=True)])
        order = due_at.argsort(kind="stable")
        due: list[Record] = []
        for lane, own, count in zip(lanes, times, counts, strict=True):
            if count:
                leaving = lane.records[:count]
                due += leaving
                del lane.records[:count]
                lane.held_bytes = lane.held_bytes - sum(sizes(leaving)) if lane.records else 0
                lane.clock.drop(count)
                lane.complete_to = own[count - 1]
                if lane.at_end and not lane.records:
                    lane.clock = SourceClock()  # so that no wrong time outlasts its records
            if lane.at_end and not lane.blocked:
                lane.complete_to = due_at[order[-1]]
        self._ready = list(map(due.__getitem__, order.tolist()))
        self._ready_from = np.repeat(np.arange(len(lanes)), counts)[order].tolist()

    def _limit(self, lane: _Lane, turns: Times) -> float:
        """The time up to which all lanes may go before this one has been read further."""
        if not lane.at_end:
            return turns[-1] if len(turns) else -math.inf
        if lane.blocked and self._slack < math.inf:
            return max(lane.complete_to, turns[-1] if len(turns) else -math.inf) + self._slack
        return math.inf

    def _bound_memory(self) -> None:
        for lane in self._lanes.values():
            held = len(lane.records)
            share = len(self._lanes) * max(held / _HELD_RECORDS, lane.held_bytes / _HELD_BYTES)
            paused = held >= _FEWEST_HELD and share > (_RESUME_AT if lane.paused else 1)
            if paused != lane.paused:
                self._reader.pause(lane.partition, paused)
                lane.paused = paused

    def _ask_for_ends(self) -> None:
        """The last fetch can mislead in both directions.

        A partition that looks idle may only be on a slower broker. One that looks behind has nothing to give
        if all its unread records belong to open transactions.
        """
        for partition, stable_end in self._stable_ends(list(self._lanes)).items():
            lane = self._lanes[partition]
            lane.stable_end = stable_end
            if lane.progress.position >= stable_end:
                lane.open_until = lane.progress.end
        self._asked = time.monotonic()
