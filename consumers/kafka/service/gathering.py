"""The input of the gathering shard: the partials of all shards, merged so that no slide ends too early.

A shard with nothing unread on the topic may be idle, behind or dead. Its committed offsets tell which, since they
are committed with its partials.
"""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np

from consumers.kafka.client import Client, OffsetsOf, Reader, insist
from consumers.kafka.service.ordering import POLL_RECORDS, first_stuck, next_batch, sizes
from consumers.kafka.service.topics import Layout, Names
from consumers.partials import NO_TURN
from consumers.pipeline.exchange import turn_of, with_turn
from consumers.records import OFFSET, PARTITION, TOPIC, VALUE, Partition, Record
from stream_nb.event_clock import Times
from stream_nb.late.turns import turns

_ASK_EVERY_SECONDS = 0.2
_HELD_BYTES = 64 << 20


@dataclass
class _Claim:
    """That a shard has sent all it will of the input that existed when other partials, up to `turn`, were read."""

    turn: float
    inputs: dict[Partition, int]
    """Where its input ended then."""
    sent_to: int | None = None
    """Once it has committed that input, where its partials end."""


@dataclass
class _Lane:
    partition: Partition
    position: int
    records: list[Record] = field(default_factory=list)
    times: list[int] = field(default_factory=list)
    size: int = 0
    paused: bool = False
    claim: _Claim | None = None
    proved_to: float = -math.inf

    def add(self, record: Record) -> None:
        self.records.append(record)
        self.times.append(turn_of(record) or (self.times[-1] if self.times else NO_TURN))
        self.size += len(record[VALUE] or b"")

    def drop(self, count: int) -> None:
        self.size -= sum(sizes(self.records[:count]))
        del self.records[:count], self.times[:count]

    def turns(self) -> Times:
        return turns(np.array(self.times, np.int64), NO_TURN, at_end=True)[0]

    def complete_to(self, turns: Times) -> float:
        """Its last turn may be a wrong time, so that counts only if no later record can be read to confirm it."""
        confirmed = int(turns.searchsorted(turns[-1])) if len(turns) else 0
        if self.paused and not confirmed:
            confirmed = len(turns)
        return max(self.proved_to, turns[confirmed - 1] if confirmed else -math.inf)

    def forget_past(self, latest: float) -> None:
        """Drop what was proved up to a turn that has since been refuted, or gathered."""
        if self.claim and self.claim.turn > latest:
            self.claim = None
        if self.proved_to > latest:
            self.proved_to = -math.inf


class GatheredInput:
    """Used as an `OrderedInput` is. `committed` gives the offsets up to which the shards have read."""

    def __init__(
        self,
        client: Client,
        committed: OffsetsOf,
        name: str,
        layout: Layout,
        reader: Reader,
        offsets: Mapping[Partition, int],
    ) -> None:
        self.offsets = dict(offsets)
        self._client, self._names, self._layout, self._reader = client, Names(name), layout, reader
        self._committed = committed
        self._lanes = [_Lane(at, offsets[at]) for at in sorted(offsets)]
        self._ready: list[Record] = []
        self._unread: dict[Partition, int] = {}
        self._asked = -math.inf

    @property
    def dry(self) -> bool:
        return not self._ready

    def lag(self) -> dict[Partition, int]:
        ends = {at: progress.end for at, progress in self._reader.progress().items()}
        return {at: max(end - self.offsets[at], 0) for at, end in ends.items() if end is not None}

    def stuck(self) -> Partition | None:
        positions = {lane.partition: lane.position for lane in self._lanes if not lane.paused}
        return first_stuck(self._unread, positions, lambda some: self._client.log_offsets(some, "stable"))

    def take(self, limit: int, seconds: float) -> list[Record]:
        if not self._ready:
            self._fetch(seconds)
        batch = next_batch(self._ready, limit)
        self.offsets |= {(self._names.partials, one[PARTITION]): one[OFFSET] + 1 for one in batch}
        if not self._ready:  # step over commit markers
            self.offsets |= {lane.partition: lane.position for lane in self._lanes if not lane.records}
        return batch

    def _fetch(self, seconds: float) -> None:
        for record in self._reader.poll(POLL_RECORDS, seconds):
            self._lanes[record[PARTITION]].add(record)
        progress = self._reader.progress()
        for lane in self._lanes:
            lane.position = max(lane.position, progress[lane.partition].position)
        if not any(lane.records for lane in self._lanes):
            for lane in self._lanes:
                lane.forget_past(-math.inf)
            return
        due = [lane.turns() for lane in self._lanes]
        latest = max(int(own[-1]) for own in due if len(own))
        for lane in self._lanes:
            lane.forget_past(latest)
        if time.monotonic() - self._asked > _ASK_EVERY_SECONDS:
            self._ask(latest)
        self._merge(due)
        for lane in self._lanes:
            paused = lane.size * len(self._lanes) > _HELD_BYTES
            if paused != lane.paused:
                self._reader.pause(lane.partition, paused)
                lane.paused = paused

    def _ask(self, latest: int) -> None:
        """Each answer must be read after the one before it."""
        client, shards = self._client, range(self._layout.shards)
        inputs = [at for shard in shards for at in self._layout.partitions(shard)]
        ends = client.log_offsets(inputs, "stable")
        committed = insist(lambda: self._committed(inputs))
        sent = client.log_offsets(list(self.offsets), "end")
        for shard, lane in enumerate(self._lanes):
            claim = lane.claim = lane.claim or _Claim(
                latest, {at: ends[at] for at in self._layout.partitions(shard)}
            )
            done = all(at in committed and committed[at].offset >= end for at, end in claim.inputs.items())
            if done and claim.sent_to is None and sent[lane.partition]:  # 0 until it has greeted
                claim.sent_to = sent[lane.partition]
        self._asked = time.monotonic()

    def _merge(self, due: list[Times]) -> None:
        for lane in self._lanes:
            if (claim := lane.claim) and claim.sent_to is not None and lane.position >= claim.sent_to:
                lane.claim, lane.proved_to = None, claim.turn
        horizon = min(map(_Lane.complete_to, self._lanes, due))
        self._ready = _taken(self._lanes, due, horizon)


def in_turn(records: list[Record]) -> list[Record]:
    """All these partials, merged."""
    lanes: dict[int, _Lane] = {}
    for record in records:
        lanes.setdefault(record[PARTITION], _Lane((record[TOPIC], record[PARTITION]), 0)).add(record)
    return _taken(list(lanes.values()), [lane.turns() for lane in lanes.values()], math.inf)


def _taken(lanes: list[_Lane], due: list[Times], horizon: float) -> list[Record]:
    going: list[tuple[tuple[int, int], Record]] = []
    for lane, own in zip(lanes, due, strict=True):
        count = int(own.searchsorted(horizon, "right"))
        # Shards take it in turns where their times are equal.
        taken = own[:count].tolist()
        going += zip(zip(taken, range(count), strict=True), map(with_turn, lane.records, taken), strict=True)
        lane.drop(count)
    return list(map(itemgetter(1), sorted(going, key=itemgetter(0))))
