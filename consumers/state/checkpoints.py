"""A classifier's earlier models, and when each is taken. No I/O."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Self, TypeVar

from pydantic import BaseModel, Field, ValidationError

from consumers.learners.classifier import ClassifierLearner
from consumers.pipeline.pipeline import Pipeline
from consumers.records import KEY, PART_BYTES, VALUE, Record
from stream_nb.event_clock import EventClock
from stream_nb.storage import State, Stored, pack
from stream_nb.versions import versioned

PARTITIONS = 3
MODELS, CATALOGUE, COMMANDS = range(PARTITIONS)
"""The partitions of the checkpoints topic."""

Keyed = tuple[int, bytes, bytes | None]
"""A partition, a key and a value. The topic is compacted, and a key names a slot, so its size is bounded."""

Parsed = TypeVar("Parsed", bound=BaseModel)

# The settings of the clock that dates checkpoints, in milliseconds.
_MOST_JUMP = 3_600_000
_HORIZON = 86_400_000


class Entry(BaseModel):
    """A checkpoint in the catalogue. It is written after the last part of its model."""

    learner: str
    shard: int
    shards: int = Field(ge=1)
    """How many there were then."""
    slot: int
    number: int
    """Counts the learner's checkpoints on this shard."""
    time: int
    version: str
    size: int
    offset: int
    """Its parts lie at this offset or after it."""

    @property
    def key(self) -> bytes:
        return f"{self.learner} {self.shard} {self.slot}".encode()

    @property
    def part_keys(self) -> list[bytes]:
        return [b"%b %d" % (self.key, part) for part in range(-(-self.size // PART_BYTES))]


@versioned("checkpoint")
@dataclass
class Checkpoint(Stored):
    section: State
    knowledge: State

    def to_state(self) -> State:
        return {"section": self.section, "knowledge": self.knowledge}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(state["section"], state["knowledge"])


def read_catalogue(records: Iterable[Record]) -> list[Entry]:
    """The oldest first."""
    values = {record[KEY]: record[VALUE] for record in records}.values()
    return sorted(parsed(Entry, values), key=lambda entry: entry.number)


def parsed(kind: type[Parsed], values: Iterable[object]) -> list[Parsed]:
    """What is sent to the topic by mistake is passed over."""
    found = []
    for value in values:
        with suppress(ValidationError):
            if isinstance(value, bytes):
                found.append(kind.model_validate_json(value))
    return found


class Schedule:
    """Says when a shard's checkpoints are due. They are taken between batches, as snapshots are."""

    def __init__(self, pipeline: Pipeline, catalogue: list[Entry]) -> None:
        self._pipeline, self._clock = pipeline, EventClock(_MOST_JUMP, _HORIZON)
        self.catalogue = list(catalogue)
        """With the other shards' entries, since a rollback may go back past a reshard."""
        self._report()

    def _report(self) -> None:
        """Each shard shows its own on the page and in the metrics."""
        shard = self._pipeline.shard
        self._pipeline.activity.checkpoints = [entry for entry in self.catalogue if entry.shard == shard]

    def see_batch(self) -> None:
        self._clock.advance(self._pipeline.activity.last_times)

    def due(self, end_of_models: Callable[[], int]) -> Iterator[Keyed] | None:
        """The records of a checkpoint, if one is due. The model is copied at once."""
        now, shard = self._clock.now, self._pipeline.shard
        if now <= 0:
            return None
        for name, learner in self._pipeline.learners.items():
            settings = learner.setup.supervision.checkpoints
            if not (isinstance(learner, ClassifierLearner) and settings.keep and learner.loop.scorer.classes):
                continue
            own = [entry for entry in self.catalogue if (entry.learner, entry.shard) == (name, shard)]
            # An unchanged model would only push an earlier one out.
            if own and (
                own[-1].time // settings.every == now // settings.every
                or own[-1].version == learner.loop.version
            ):
                continue
            with self._pipeline.lock:
                data = pack(Checkpoint(learner.setup.section.section, learner.loop.knowledge()).to_state())
            leaving = own[: max(len(own) + 1 - settings.keep, 0)]
            slot = min(set(range(len(own) + 1)) - {entry.slot for entry in own if entry not in leaving})
            number = own[-1].number + 1 if own else 0
            entry = Entry(
                learner=name,
                shard=shard,
                shards=self._pipeline.config.shards,
                slot=slot,
                number=number,
                time=now,
                version=learner.loop.version,
                size=len(data),
                offset=end_of_models(),
            )
            return self._records(entry, data, leaving)
        return None

    def _records(self, entry: Entry, data: bytes, leaving: list[Entry]) -> Iterator[Keyed]:
        for old in leaving:
            self.catalogue.remove(old)
            self._report()
            yield CATALOGUE, old.key, None
            yield from ((MODELS, key, None) for key in old.part_keys if key not in entry.part_keys)
        for part, key in enumerate(entry.part_keys):
            yield MODELS, key, data[part * PART_BYTES : (part + 1) * PART_BYTES]
        self.catalogue.append(entry)
        self._report()
        yield CATALOGUE, entry.key, entry.model_dump_json().encode()
