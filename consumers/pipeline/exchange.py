"""Partials as the records of the topic between the shards and the gathering shard."""

import logging
import struct
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter

from consumers.batch import Batch
from consumers.errors import UserError
from consumers.learners.base import Learner, Results
from consumers.partials import NO_TURN, Partial, Turns
from consumers.records import KEY, PART_BYTES, PARTITION, VALUE, Record
from stream_nb.events.events import Events
from stream_nb.storage import NewerStateError, State, StateError, pack, unpack
from stream_nb.versions import versioned

_KEY = struct.Struct(">q?")
"""The turn, and whether the next record continues this one."""
GREETING = (_KEY.pack(NO_TURN, False), b"")
"""Says that a shard has begun to hand over. Until each has, the gathering shard waits."""

_log = logging.getLogger(__name__)


def turn_of(record: Record) -> int:
    key = record[KEY] or b""
    return int(_KEY.unpack(key)[0]) if len(key) == _KEY.size else NO_TURN


def with_turn(record: Record, turn: int) -> Record:
    """The record, no later than `turn`."""
    if turn >= turn_of(record) or len(key := record[KEY] or b"") != _KEY.size:
        return record
    timestamp, topic, partition, offset, _, value, headers = record
    return timestamp, topic, partition, offset, _KEY.pack(turn, _KEY.unpack(key)[1]), value, headers


def as_records(
    partials: Mapping[str, list[Partial]], watermark: int = NO_TURN
) -> Iterator[tuple[bytes, bytes]]:
    """Keys and values, by turn. An empty record ends them, and gives the `watermark` to every learner."""
    named = sorted(((*one, name) for name, own in partials.items() for one in own), key=itemgetter(0))
    for turn, data, name in named:
        value = pack([name, data])
        for start in range(0, len(value), PART_BYTES):
            yield _KEY.pack(turn, start + PART_BYTES < len(value)), value[start : start + PART_BYTES]
    if watermark != NO_TURN:
        yield _KEY.pack(watermark, False), b""


class Outbox:
    """A shard's side. It is not stored, since only the order of what is already counted depends on it."""

    def __init__(self, *, counts_labels: bool) -> None:
        self._start = self._now = NO_TURN
        self._counts_labels = counts_labels

    def open(self, batch: Batch) -> None:
        seqs, times = batch.seqs, batch.times
        if self._counts_labels and batch.late:
            time_of = batch.time_by_seq()
            seqs = sorted(time_of)
            times = list(map(time_of.__getitem__, seqs))
        batch.turns = Turns(seqs, times, self._now)
        self._start, self._now = batch.turns.start, batch.turns.end

    def close(
        self, learners: Mapping[str, Learner], results: Mapping[str, Results]
    ) -> list[tuple[bytes, bytes]]:
        partials = {name: one.partials for name, one in results.items()}
        if owed := [turn for one in learners.values() if (turn := one.owes_from) is not None]:
            # The watermark waits for them. It must not fall below what is sent, which would pass for a wrong time.
            sent = (one.turn for own in partials.values() for one in own)
            self._now = min(self._now, max(min(owed), self._start, *sent))
        return list(as_records(partials, self._now))


@versioned("inbox")
class Inbox:
    """The gathering shard's side."""

    def __init__(self) -> None:
        self._unfinished: dict[int, bytes] = {}
        """By shard, the start of a partial that takes several records."""

    def deliver(
        self,
        records: list[Record],
        seqs: Sequence[int],
        learners: Mapping[str, Learner],
        results: Mapping[str, Results],
    ) -> Batch:
        """Returns a batch of no events, which gives the alerts their times."""
        arrived: dict[str, list[tuple[int, Partial]]] = {name: [] for name in learners}
        times = list(map(turn_of, records))
        for record, seq, turn in zip(records, seqs, times, strict=True):
            if not record[VALUE]:
                for partials in arrived.values():
                    partials.append((seq, Partial(turn, {})))
            elif whole := self._completed(record):
                name, data = whole
                # During a rolling update, a shard may run a learner that this one does not.
                arrived.get(name, []).append((seq, Partial(turn, data)))
        for name, partials in arrived.items():
            if partials:
                learners[name].absorb(partials, results[name])
        return Batch([], seqs, [], times, Events([]), {})

    def _completed(self, record: Record) -> tuple[str, State] | None:
        shard, key, value = record[PARTITION], record[KEY] or b"", record[VALUE]
        if len(key) != _KEY.size or not isinstance(value, bytes):
            return None
        value = self._unfinished.pop(shard, b"") + value
        if _KEY.unpack(key)[1]:
            self._unfinished[shard] = value
            return None
        try:
            name, data = unpack(value)
        except NewerStateError as error:
            raise UserError(
                f"Shard {shard} runs a later release than the gathering shard: {error}."
            ) from None
        except StateError as error:
            _log.error(
                "The gathering shard passes over a record that shard %d did not write: %s", shard, error
            )
            return None
        return name, data

    def to_state(self) -> State:
        return {"unfinished": dict(self._unfinished)}

    def restore(self, state: State) -> None:
        self._unfinished = {int(shard): bytes(start) for shard, start in state["unfinished"].items()}
