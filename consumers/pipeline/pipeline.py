"""One shard's learners, and the order in which records reach them."""

import logging
import threading
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from consumers.config.input import InputSettings
from consumers.config.learner import LearnerConfig, parse_learner
from consumers.config.problems import ConfigError
from consumers.config.service import ServiceConfig
from consumers.errors import IncompatibleChange, UserError
from consumers.learners.base import Learner
from consumers.learners.building import build_learner
from consumers.metrics.samples import Sample
from consumers.pipeline.activity import Activity
from consumers.pipeline.outputs import merged_outputs
from consumers.pipeline.screening import Screening
from consumers.records import Failure, Message, Outputs, Record
from stream_nb.storage import State, refusing_damage

_log = logging.getLogger(__name__)


class Pipeline:
    """The same records in the same order give the same outputs, wherever the batches are cut."""

    def __init__(self, config: ServiceConfig, shard: int = 0) -> None:
        self.shard = shard
        self.seq = 0
        """How many records have been applied, and so the `seq` of the next."""
        self.activity = Activity()
        self.lock = threading.RLock()
        """Held while the learners change. Other threads take it to read them."""
        self.set_aside: dict[str, State] = {}
        """Learners that left the configuration. They are kept, so that a slip in the file loses nothing."""
        self._install(config, {name: build_learner(name, config, shard) for name in config.learners})

    def _install(self, config: ServiceConfig, learners: dict[str, Learner]) -> None:
        self.config, self.learners = config, learners
        self._screening = Screening(config, learners)
        self.event_times = self._screening.event_times
        self.order_times = self.event_times if config.label_topics and config.input.time else None
        """If set, it gives the times by which one topic's records are merged, in place of their timestamps."""

    @property
    def events(self) -> int:
        """How many events have reached the learners."""
        return self.activity.events

    def warm_up(self) -> None:
        """Compile or load every kernel, so that the first event does not wait."""
        for learner in self.learners.values():
            learner.warm_up()

    def process(self, records: list[Record], failures: list[Failure] | None = None) -> Outputs:
        """Apply the records. A replay passes the journal's `failures`, even if empty, and may ignore the rest."""
        if not records:
            return Outputs()
        with self.lock:
            batch, dead_letters = self._screening.sort(records, self.seq)
            batch.failures = failures
            results = {
                name: learner.process(batch)
                for name, learner in self.learners.items()
                if batch.records or name in batch.late
            }
            outputs = merged_outputs(list(results.values()), batch, dead_letters)
            self.seq += len(records)
            self.activity.note(batch, outputs)
        return outputs

    def try_event(self, event: dict[str, Any]) -> dict[str, Any]:
        """Each learner's answer and its reasons, by name. Nothing is learned."""
        value = orjson.dumps(event)
        batch, rejected = self._screening.events.read(
            [(0, "", 0, 0, None, orjson.loads(value), None)], [self.seq]
        )
        # A pasted event need not carry a time.
        if rejected and (rejected[0][0] != "field" or type(batch.features[0]) is not dict):
            raise UserError(rejected[0][1])
        with self.lock:
            answers = {name: one.try_event(event, batch.features[0]) for name, one in self.learners.items()}
        return {name: answer for name, answer in answers.items() if answer is not None}

    def unseen_fields(self) -> list[str]:
        """The configured paths that no event has had since this process started."""
        return list(self._screening.fields.unseen)

    def metrics(self) -> Iterator[Sample]:
        yield from self.activity.metrics()
        yield from self._screening.fields.metrics()
        for name, learner in self.learners.items():
            yield from (s._replace(labels={"learner": name, **s.labels}) for s in learner.metrics())

    def to_state(self) -> State:
        """Plain data that later batches do not change. It holds its configuration, but no secret."""
        with self.lock:
            return {
                "seq": self.seq,
                "activity": self.activity.to_state(),
                "input": self.config.input.stored(),
                "learners": {name: self._saved(name) for name in self.learners},
                "set_aside": dict(self.set_aside),
            }

    def _saved(self, name: str) -> State:
        return {"config": self.config.learners[name].section, "state": self.learners[name].to_state()}

    @classmethod
    def from_state(cls, state: State, config: ServiceConfig, shard: int = 0) -> "Pipeline":
        """The pipeline as it was saved, under its configuration of then. `config` supplies the secrets."""
        with refusing_damage():
            sections = {name: _saved_config(name, saved, config) for name, saved in state["learners"].items()}
            source = InputSettings.restored(state["input"], config.input)
            pipeline = cls(config.model_copy(update={"input": source, "learners": sections}), shard)
            for name, learner in pipeline.learners.items():
                learner.restore(state["learners"][name]["state"])
            pipeline.seq = int(state["seq"])
            pipeline.activity.restore(state["activity"])
            pipeline.set_aside = dict(state["set_aside"])
        return pipeline

    def republish_rules(self) -> list[Message]:
        """All that the rules topic should hold."""
        with self.lock:
            return [rule for learner in self.learners.values() for rule in learner.republish(self.seq)]

    def reconfigure(self, config: ServiceConfig) -> Outputs:
        """Go on under `config` with all that was learned, or raise `IncompatibleChange` and change nothing."""
        with self.lock:
            self._check_compatible(config)
            learners = {name: self._carried_over(name, config) for name in config.learners}
            outputs = Outputs()
            for name in sorted(self.learners.keys() - learners.keys()):
                outputs.rules += self.learners[name].retire(self.seq)
                self.set_aside[name] = self._saved(name)
                _log.warning(
                    "%s left the configuration. Its state is kept until `stream-nb state reset`.", name
                )
            self.set_aside = {name: saved for name, saved in self.set_aside.items() if name not in learners}
            self._install(config, learners)
        return outputs

    def _check_compatible(self, config: ServiceConfig) -> None:
        conflicts = []
        for name, new in config.learners.items():
            old = self.config.learners.get(name)
            if name in self.set_aside:
                old = _saved_config(name, self.set_aside[name], config)
            conflicts += [f"  {name}: {conflict}" for conflict in (new.conflicts_with(old) if old else [])]
        if conflicts:
            remedy = (
                "Undo the change, give the learner a new name, or discard what it learned with "
                "`stream-nb state reset CONFIG --learner NAME`."
            )
            raise IncompatibleChange(
                "\n".join(["What was learned does not fit this change:", *conflicts, remedy])
            )

    def _carried_over(self, name: str, config: ServiceConfig) -> Learner:
        if name in self.learners and self.config.learners[name] == config.learners[name]:
            return self.learners[name]
        learner = build_learner(name, config, self.shard)
        if name in self.learners:
            learner.restore(self.learners[name].to_state())
        elif name in self.set_aside:
            with refusing_damage():
                learner.restore(self.set_aside[name]["state"])
        return learner

    def reset(self, names: Iterable[str] | None = None) -> Outputs:
        """Forget these learners, or all. `reconfigure` then starts those it names afresh, with any options."""
        with self.lock:
            known = [*self.learners, *self.set_aside]
            chosen = known if names is None else list(names)
            if unknown := [name for name in chosen if name not in known]:
                raise UserError(f"the state has no learner {unknown[0]}; it has {', '.join(known) or 'none'}")
            outputs = Outputs()
            for name in self.learners:
                outputs.rules += self.learners[name].retire(self.seq) if name in chosen else []
            kept = {name: section for name, section in self.config.learners.items() if name not in chosen}
            self.set_aside = {name: saved for name, saved in self.set_aside.items() if name not in chosen}
            self._install(
                self.config.model_copy(update={"learners": kept}), {n: self.learners[n] for n in kept}
            )
        return outputs


def _saved_config(name: str, saved: State, config: ServiceConfig) -> LearnerConfig:
    current = config.learners.get(name)
    secrets = current.secrets() if current and current.type == saved["config"]["type"] else {}
    try:
        return parse_learner(name, {**saved["config"], **secrets})
    except ConfigError as error:
        raise ConfigError(error.problems, "the configuration stored with the state") from None
