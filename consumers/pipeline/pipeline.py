"""One shard's learners, and the order in which records reach them."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from operator import itemgetter
from typing import Any

import orjson

from consumers.config.input import InputSettings
from consumers.config.learner import LearnerConfig, parse_learner
from consumers.config.problems import ConfigError
from consumers.config.service import ServiceConfig
from consumers.errors import IncompatibleChange, UserError
from consumers.learners.base import Batch, Learner, Results
from consumers.learners.building import build_learner
from consumers.metrics.samples import Metric, Sample
from consumers.pipeline.field_watch import FieldWatch
from consumers.pipeline.intake import Intake
from consumers.pipeline.limits import Rejections
from consumers.records import DeadLetter, Failure, Outputs, Record
from stream_nb.storage import State, refusing_damage

DEAD_LETTER_KINDS = ("tombstone", "undecodable", "limit", "field")

EVENTS = Metric("events", "counter", "Events that reached the learners.")
DEAD_LETTERS = Metric("dead_letters", "counter", "Records that could not be used, by reason.")

_by_seq = itemgetter(0)
_log = logging.getLogger(__name__)


class Pipeline:
    """The same records in the same order give the same outputs, wherever the batches are cut."""

    def __init__(self, config: ServiceConfig, shard: int = 0) -> None:
        self.shard = shard
        self.seq = 0
        """How many records have been applied, and so the `seq` of the next."""
        self.events = 0
        self.dead_letters: Counter[str] = Counter(dict.fromkeys(DEAD_LETTER_KINDS, 0))
        self.lock = threading.RLock()
        """Held while the learners change. Other threads take it to read them."""
        self.order_time: Callable[[Record], int] | None = None
        self.set_aside: dict[str, State] = {}
        """Learners that left the configuration. They are kept, so that a slip in the file loses nothing."""
        self._install(config, {name: build_learner(name, config, shard) for name in config.learners})

    def _install(self, config: ServiceConfig, learners: dict[str, Learner]) -> None:
        self.config, self.learners = config, learners
        wanted = [path for learner in learners.values() for path in learner.reads()]
        labels = [label for section in config.learners.values() if (label := section.supervision.label)]
        self._intake = Intake(config.input, [*wanted, *config.fields_read()], labels)
        self._fields = FieldWatch(config.fields_read())

    def warm_up(self) -> None:
        """Compile or load every kernel, so that the first event does not wait."""
        for learner in self.learners.values():
            learner.warm_up()

    def process(self, records: list[Record], failures: list[Failure] | None = None) -> Outputs:
        """Apply the records. A replay passes the journal's `failures`, even if empty, and may ignore the rest."""
        outputs = Outputs()
        if not records:
            return outputs
        with self.lock:
            batch = self._usable(records, outputs.dead_letters)
            batch.failures = failures
            results = [learner.process(batch) for learner in self.learners.values() if batch.records]
            self.seq += len(records)
            self.events += len(batch.records)
            self.dead_letters.update(letter.kind for letter in outputs.dead_letters)
        _merge(results, batch, outputs)
        return outputs

    def _usable(self, records: list[Record], dead_letters: list[DeadLetter]) -> Batch:
        def drop(batch: Batch, rejected: Rejections) -> Batch:
            dead_letters.extend(
                DeadLetter(batch.seqs[r], batch.records[r], *why) for r, why in rejected.items()
            )
            return batch.without(rejected) if rejected else batch

        batch, rejected = self._intake.read(records, range(self.seq, self.seq + len(records)))
        self._fields.see(batch)
        batch = drop(batch, rejected)
        screens = [(learner.name, "field", learner.screen) for learner in self.learners.values()]
        screens += [(learner.name, "limit", learner.admit) for learner in self.learners.values()]
        for name, kind, screen in screens:
            if batch.records:
                batch = drop(batch, {row: (kind, f"{name}: {why}") for row, why in screen(batch).items()})
        dead_letters.sort(key=_by_seq)
        return batch

    def try_event(self, event: dict[str, Any]) -> dict[str, Any]:
        """Each learner's answer and its reasons, by name. Nothing is learned."""
        value = orjson.dumps(event)
        batch, rejected = self._intake.read([(0, "", 0, 0, None, orjson.loads(value), None)], [self.seq])
        # A pasted event need not carry a time.
        if rejected and (rejected[0][0] != "field" or type(batch.features[0]) is not dict):
            raise UserError(rejected[0][1])
        with self.lock:
            answers = {name: one.try_event(event, batch.features[0]) for name, one in self.learners.items()}
        return {name: answer for name, answer in answers.items() if answer is not None}

    def unseen_fields(self) -> list[str]:
        """The configured paths that no event has had since this process started."""
        return list(self._fields.unseen)

    def metrics(self) -> Iterator[Sample]:
        yield EVENTS.of(self.events)
        yield from (DEAD_LETTERS.of(count, reason=kind) for kind, count in self.dead_letters.items())
        yield from self._fields.metrics()
        for name, learner in self.learners.items():
            yield from (s._replace(labels={"learner": name, **s.labels}) for s in learner.metrics())

    def to_state(self) -> State:
        """Plain data that later batches do not change. It holds its configuration, but no secret."""
        with self.lock:
            return {
                "seq": self.seq,
                "events": self.events,
                "dead_letters": dict(self.dead_letters),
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
            pipeline.seq, pipeline.events = int(state["seq"]), int(state["events"])
            pipeline.dead_letters.update(
                {kind: int(state["dead_letters"][kind]) for kind in DEAD_LETTER_KINDS}
            )
            pipeline.set_aside = dict(state["set_aside"])
        return pipeline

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


def _merge(results: list[Results], batch: Batch, outputs: Outputs) -> None:
    """Order the outputs by record, and within a record by learner."""
    answers = [result.predictions for result in results if result.predictions]
    if len(answers) == 1:
        outputs.predictions, outputs.answered = answers[0], batch.records
    elif answers:
        outputs.predictions = list(chain.from_iterable(zip(*answers, strict=True)))
        outputs.answered = list(chain.from_iterable(zip(*[batch.records] * len(answers), strict=True)))
    outputs.rules = sorted(chain.from_iterable(result.rules for result in results), key=_by_seq)
    outputs.alerts = sorted(chain.from_iterable(result.alerts for result in results), key=_by_seq)
    outputs.failures = sorted(chain.from_iterable(result.failures for result in results), key=_by_seq)
