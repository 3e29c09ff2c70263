"""The commands that take a classifier back to a checkpoint, or hold its learning. No I/O."""

import math
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from consumers.config.learner import parse_learner
from consumers.errors import UserError
from consumers.learners.base import alert_record
from consumers.learners.classifier import ClassifierLearner
from consumers.pipeline.pipeline import Pipeline
from consumers.records import VALUE, Outputs, Record
from consumers.state.checkpoints import Checkpoint, Entry, parsed
from stream_nb.profiles.profiles import Profiles
from stream_nb.storage import StateError, unpack


class Command(BaseModel):
    id: str
    learner: str
    back_to: int | None = None
    """An event time."""
    learning: Literal["paused", "resumed"] | None = None


def read_commands(records: Iterable[Record]) -> list[Command]:
    return parsed(Command, (record[VALUE] for record in records))


def last_before(catalogue: list[Entry], learner: str, shard: int, time: int) -> Entry:
    """From before a reshard, it is that of the shard which then served this one's first partition."""
    own = [entry for entry in catalogue if (entry.learner, entry.shard) == (learner, shard % entry.shards)]
    if not (early := [entry for entry in own if entry.time <= time]):
        oldest = f"The oldest is from {written(min(entry.time for entry in own))}." if own else "It has none."
        raise UserError(
            f"{learner} has no checkpoint on shard {shard} from {written(time)} or before. {oldest}"
        )
    return max(early, key=lambda entry: (entry.time, entry.number))


def _beside(catalogue: list[Entry], first: Entry, shards: int, time: int) -> list[Entry]:
    """The last checkpoint of each other shard that then served partitions which the heir of `first` has now."""
    sources = set(range(first.shard % (step := math.gcd(first.shards, shards)), first.shards, step))
    latest = {
        entry.shard: entry
        for entry in sorted(catalogue, key=lambda entry: entry.time)
        if (entry.learner, entry.shards) == (first.learner, first.shards) and entry.time <= time
    }
    return [latest[shard] for shard in sorted(latest.keys() & sources - {first.shard})]


def written(time: int) -> str:
    return datetime.fromtimestamp(time / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def obey(
    pipeline: Pipeline, command: Command, catalogue: list[Entry], load: Callable[[Entry], bytes]
) -> Outputs:
    """Do what the command says, whole or not at all, and tell of it in alerts. `load` gives a checkpoint's bytes."""
    name, alerts = command.learner, []

    def tell(kind: str, message: str, **facts: object) -> None:
        subject = f"{kind}-{command.id}"
        time = next(reversed(pipeline.activity.last_times), None) or None
        alerts.append(
            alert_record(
                name,
                pipeline.shard,
                pipeline.seq,
                subject,
                kind,
                message,
                command=command.id,
                **facts,
                time=time,
            )
        )

    try:
        if not isinstance(learner := pipeline.learners.get(name), ClassifierLearner):
            raise UserError(f"The workers run no classifier {name}.")
        if command.back_to is not None:
            entry, was = last_before(catalogue, name, pipeline.shard, command.back_to), learner.loop.version
            others = _beside(catalogue, entry, pipeline.config.shards, command.back_to)
            needed = [entry, *others] if learner.profiling else [entry]
            _roll_back(pipeline, learner, *(Checkpoint.from_state(unpack(load(one))) for one in needed))
            now = learner.loop.version
            message = f"{name} went back from model {was} to that of {written(entry.time)}, and is now {now}."
            tell("rolled_back", message, checkpoint=entry.time, before=was, after=now)
        if command.learning:
            learner.loop.paused = command.learning == "paused"
            tell(f"learning_{command.learning}", f"{name} has {command.learning} its learning.")
    except (StateError, UserError) as error:
        tell("command_failed", f"{name} was not changed: {error}")
    return Outputs(alerts=alerts)


def _roll_back(
    pipeline: Pipeline, learner: ClassifierLearner, checkpoint: Checkpoint, *others: Checkpoint
) -> None:
    """The `others` give only their profiles."""
    section = learner.setup.section
    then = parse_learner(learner.setup.name, {**checkpoint.section, **section.secrets()})
    if conflicts := section.conflicts_with(then):
        raise UserError(f"since that checkpoint, {conflicts[0]}.")
    saved = filter(None, (other.knowledge["profiling"] for other in others))
    profiles = [Profiles.from_state(one["profiles"]) for one in saved]
    with pipeline.lock:
        present = learner.to_state()
        try:
            learner.roll_back(checkpoint.knowledge)
            if learner.profiling:
                learner.profiling.profiles.inherit(profiles)
        except StateError:
            learner.restore(present)
            raise
