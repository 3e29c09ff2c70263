"""What the pipeline asks of a learner."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np
import orjson

from consumers.batch import Batch
from consumers.config.service import ServiceConfig, Stage
from consumers.learners.history import History
from consumers.metrics.samples import Sample
from consumers.partials import Partial
from consumers.records import Failure, Message
from stream_nb.events.keys import hashed
from stream_nb.events.label_spellings import respelt
from stream_nb.events.paths import Event
from stream_nb.late.keyed_queue import Longs
from stream_nb.storage import State

if TYPE_CHECKING:
    from consumers.learners.class_names import ClassQuota
    from stream_nb.late.merging import Belongs
    from stream_nb.rules.rule import Columns
    from stream_nb.supervised.join import LabelJoin
    from stream_nb.supervised.loop import Answers
    from stream_nb.supervised.profiling import Profiling
    from stream_nb.supervised.steps import Steps


@dataclass(slots=True)
class Results:
    """What one learner made of a batch."""

    predictions: list[bytes] = field(default_factory=list)
    """Empty, or one JSON record for each event."""
    taken: Batch | None = None
    """Those events, if its `where` left out others."""
    rules: list[Message] = field(default_factory=list)
    alerts: list[Message] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    partials: list[Partial] = field(default_factory=list)
    listeners: list[Callable[["Steps", "Answers"], None]] = field(default_factory=list)
    """A classifier shows these its answers, for the learners that watch its mistakes."""


class PublishedRules(NamedTuple):
    """Parallel columns, which later batches do not change."""

    keys: Sequence[Hashable]
    records: list[bytes]
    figures: "Columns"


class RuleRecords(Protocol):
    """What a miner has on the rules topic."""

    def published(self) -> PublishedRules: ...

    def leading(self, most: int) -> tuple[int, list[bytes]]:
        """How many rules are published, and the records with the highest leverage."""

    def record_of(self, rule_id: str) -> bytes | None:
        """None unless the rule is published now."""

    def republish(self, seq: int) -> list[Message]:
        """The record of each rule."""

    def retire(self, seq: int) -> list[Message]:
        """A tombstone for each rule, which then counts as unpublished."""


class Setup:
    """All that a learner is built from."""

    def __init__(
        self, name: str, config: ServiceConfig, shard: int = 0, join: "LabelJoin | None" = None
    ) -> None:
        self.name, self.config, self.join = name, config, join
        # So that the ids of the whole stream's rules and incidents do not depend on the number of shards.
        self.shard = 0 if config.stage is Stage.gathering else shard
        self.section = config.learners[name]
        self.options: Any = self.section.options
        self.supervision = self.section.supervision

    def alert(self, seq: int, subject: str, kind: str, message: str, **evidence: Any) -> Message:
        return alert_record(self.name, self.shard, seq, subject, kind, message, **evidence)


def alert_record(
    learner: str, shard: int, seq: int, subject: str, kind: str, message: str, **evidence: Any
) -> Message:
    """Its id is the same in a replay."""
    alert_id = f"{learner}:{shard}:{subject}:{seq}"
    head = {"id": alert_id, "learner": learner, "shard": shard, "seq": seq, "kind": kind}
    return Message(seq, alert_id.encode(), orjson.dumps({**head, "message": message, **evidence}))


class Learner(ABC):
    """One section under `learners:`, on one shard. Nothing it gives may depend on where batches are cut."""

    quota: "ClassQuota | None" = None
    """The classes that it has room for, if it classifies."""
    rules: RuleRecords | None = None
    """Its records on the rules topic, if it mines."""
    profiling: "Profiling | None" = None
    """The history of its keys, if it has `profiles`."""
    history: History | None = None
    """Where the events that it acts on begin, if it decides."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    def classes_of(self, labels: list[Any]) -> list[Any]:
        """The labels in the spelling of its classes, or else of its configuration."""
        if self.quota is None or not self.quota.lacks(labels):
            return labels
        late, decision = self.setup.supervision.labels, self.setup.supervision.decision
        named = [late.assumed, late.means] if late else []
        named += [name for losses in decision.loss.values() for name in losses] if decision else []
        return respelt(labels, dict.fromkeys([*self.quota.names, *filter(None, named)]))

    def screen(self, batch: Batch) -> dict[int, str]:
        """The rows that must become dead letters, with the reasons. Changes nothing and reads no state."""
        return {}

    @abstractmethod
    def process(self, batch: Batch, steps: "Steps", results: Results) -> None:
        """Take the steps and add to `results`. With late labels, a batch may come as several runs of steps."""

    def finish(self, seq: int, results: Results) -> None:  # noqa: B027 (most hold nothing back)
        """The input has ended with record `seq`: add to `results` what was held back for later events."""

    def absorb(self, partials: list[tuple[int, Partial]], results: Results) -> None:
        """On the gathering shard, take what the others made of their events. Each comes with its seq."""
        raise NotImplementedError

    @property
    def paused(self) -> bool:
        """Whether a command has stopped its learning."""
        return False

    @property
    def counts_labels(self) -> bool:
        """Whether its partials count late labels, which then move the shard's time as events do."""
        return False

    @property
    def owes_from(self) -> int | None:
        """The earliest turn of the partials that it has yet to send for events already taken, if any."""
        return None

    def hand_over(self, seq: int, results: Results) -> None:  # noqa: B027 (only a miner has something to give)
        """Give the gathering shard what this one learned while it worked alone."""

    def held_keys(self) -> Longs:
        """Of what must follow its partition when the number of shards changes."""
        return self.setup.join.held_keys() if self.setup.join else np.zeros(0, np.int64)

    def keys_in(self, batch: Batch) -> Longs:
        """Those under which it would hold these records."""
        return hashed([one for part in (batch, *batch.late.values()) for one in part.ids])

    def inherit(self, others: list[Self], belong: "list[Belongs]") -> None:  # noqa: B027 (most hold nothing by key)
        """Take what belongs here from the shards that served its partitions. It is a copy of the first.

        Its join has done so already.
        """

    def take_over(self, other: Self) -> None:
        """Go on describing the whole stream from where the other stopped, whatever its stage."""
        self.restore(other.to_state())

    def listen(self, batch: Batch, results: dict[str, Results]) -> None:  # noqa: B027 (most need no other)
        """Called before any learner takes a batch, to join the `listeners` of the others' results."""

    def try_event(self, event: Event, features: Event) -> dict[str, Any] | None:
        """The answer to an event and the reasons for it, without learning. None if it answers no events."""
        return None

    def warm_up(self) -> None:  # noqa: B027 (a plugin's model has no kernels)
        """Compile or load every kernel that this learner will call, leaving its state as it is."""

    @abstractmethod
    def to_state(self) -> State:
        """A copy of the state as plain data, which later batches do not change."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """Take over a `to_state`, perhaps one saved under other values of the `adjustable` options."""

    @property
    @abstractmethod
    def model(self) -> Any:
        """The library object that `stream-nb state export` saves."""

    @abstractmethod
    def adopt(self, model: Any) -> None:
        """Go on from a model trained elsewhere. Raises `UserError` if it is of another kind."""

    def metrics(self) -> Iterable[Sample]:
        """The collector adds the `learner` and `shard` labels."""
        return ()

    def open_incidents(self) -> list[dict[str, Any]]:
        """The latest alert of each, to be served as a series: `incident`, `watch`, `slice`, `message`, `opened`."""
        return []

    def timelines(self) -> dict[str, Mapping[int, tuple[int, int]]]:
        """For each open incident, the events and matches of its slice in the recent slides, by their start."""
        return {}

    def recount(self, rule_id: str, antecedent: list[Any], consequent: list[Any]) -> dict[str, Any] | None:
        """A rule's counts in the window as it is now. None if it has no window for that id."""
        return None

    def view(self) -> dict[str, Any]:
        """What the live page shows, as JSON-ready data that later batches do not change."""
        return {}
