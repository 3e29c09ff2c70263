"""One shard's learners, and the order in which records reach them."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import orjson

from consumers.batch import Batch
from consumers.config.input import InputSettings
from consumers.config.learner import LearnerConfig, parse_learner
from consumers.config.problems import ConfigError
from consumers.config.service import ServiceConfig, Stage
from consumers.errors import IncompatibleChange, UserError
from consumers.learners.base import Learner, Results, Setup
from consumers.learners.building import build_learner
from consumers.learners.drift_alerts import InputWatch
from consumers.learners.profiles import with_profiles
from consumers.metrics.samples import Sample
from consumers.pipeline.activity import Activity
from consumers.pipeline.exchange import Inbox, Outbox, as_records
from consumers.pipeline.feeds import Feed, arrange_feeds
from consumers.pipeline.merging import SourceClock
from consumers.pipeline.migrations import joins_leave_their_learners
from consumers.pipeline.outputs import merged_outputs
from consumers.pipeline.screening import Screening
from consumers.pipeline.shared_labels import hear, tell
from consumers.records import DeadLetter, Failure, Message, Outputs, Partition, Record
from stream_nb.storage import State, opening_state
from stream_nb.versions import versioned

_log = logging.getLogger(__name__)


@versioned("pipeline", joins_leave_their_learners)
class Pipeline:
    """The same records in the same order give the same outputs, wherever the batches are cut."""

    def __init__(self, config: ServiceConfig, shard: int = 0, saved: dict[str, State] | None = None) -> None:
        """The learners named in `saved` go on from that state."""
        self.shard = shard
        self.seq = 0
        """How many records have been applied, and so the `seq` of the next."""
        self.activity = Activity()
        self.lock = threading.RLock()
        """Held while the learners change. Other threads take it to read them."""
        self.set_aside: dict[str, State] = {}
        """Learners that left the configuration. They are kept, so that a slip in the file loses nothing."""
        self.learners: dict[str, Learner] = {}
        self._feed_of: dict[str, Feed] = {}
        self._inputs, self._inbox = InputWatch(), Inbox()
        self._install(config, *self._built(config, saved or {}))

    def _built(
        self, config: ServiceConfig, saved: dict[str, State]
    ) -> tuple[dict[str, Learner], dict[str, Feed]]:
        """The learners of `config` and their feeds, from the present ones, or `saved`, or new. It changes nothing."""
        earlier = {name: _saved_feed(saved, name) for name in saved} | self._feed_of
        feeds, learners = arrange_feeds(config.learners, earlier), {}
        for name, section in config.learners.items():
            old = self.learners.get(name)
            # A challenger also depends on the section of its champion, and a watch of mistakes on its classifier's.
            same = old and old.setup.section == section and not section.supervision.shadow_of
            same = same and self.config.stage is config.stage
            if old and same and not old.counts_labels and old.setup.join is feeds[name].join:
                learners[name] = old
                continue
            learners[name] = build_learner(Setup(name, config, self.shard, feeds[name].join))
            if old or name in saved:
                learners[name].restore(old.to_state() if old else saved[name]["state"])
        return learners, feeds

    def _install(self, config: ServiceConfig, learners: dict[str, Learner], feeds: dict[str, Feed]) -> None:
        self.config, self.learners, self._feed_of = config, learners, feeds
        # A challenger follows what its champion did with the same events.
        champions = {section.supervision.shadow_of for section in config.learners.values()}
        order = sorted(learners, key=lambda name: name not in champions)
        self._feeds = list(dict.fromkeys(feeds[name] for name in order))
        for feed in self._feeds:
            feed.learners = {name: learners[name] for name in order if feeds[name] is feed}
        self._inputs.serve(learners)
        sends = config.stage is Stage.sending and config.gathering_shard is not None
        counts_labels = any(learner.counts_labels for learner in learners.values())
        self._outbox = Outbox(counts_labels=counts_labels) if sends else None
        self._screening = Screening(config, self._feeds)
        self.event_times = self._screening.event_times
        self.order_times = self.event_times if config.input.time else None
        """If set, it gives the times by which one topic's records are merged, in place of their timestamps."""

    @property
    def events(self) -> int:
        """How many events have reached the learners."""
        return self.activity.events

    def go_live(self, backlog: Callable[[], dict[Partition, int]] = dict) -> bool:
        """Have each learner that decides take its actions for applied, from the ends of the `backlog` on.

        One that has gone live before stays as it is. Returns whether any changed.
        """
        starting = [one.history for one in self.learners.values() if one.history and one.history.open]
        ends = backlog() if starting else {}
        for history in starting:
            history.end_at(ends)
        return bool(starting)

    def warm_up(self) -> None:
        """Compile or load every kernel, so that the first event does not wait."""
        SourceClock.warm_up()
        self._screening.events.warm_up()
        self._inputs.warm_up()
        for feed in self._feeds:
            feed.warm_up()
        for learner in self.learners.values():
            learner.warm_up()

    def process(self, records: list[Record], failures: list[Failure] | None = None) -> Outputs:
        """Apply the records. A replay passes the journal's `failures`, even if empty, and may ignore the rest."""
        if not records:
            return Outputs()
        with self.lock:
            results, dead_letters = {name: Results() for name in self.learners}, list[DeadLetter]()
            if self.config.stage is Stage.gathering:
                seqs = range(self.seq, self.seq + len(records))
                batch = self._inbox.deliver(records, seqs, self.learners, results)
            else:
                opening = failures is None and not self.events
                batch, dead_letters = self._screening.sort(records, self.seq, opening=opening)
                batch.failures = failures
                self._deliver(batch, results)
            outputs = merged_outputs(list(results.values()), batch, dead_letters)
            outputs.partials += self._outbox.close(self.learners, results) if self._outbox else ()
            outputs.shared_labels += tell(batch, self.learners) if self._screening.shared_labels else ()
            self.seq += len(records)
            self.activity.note(batch, outputs)
        return outputs

    def _deliver(self, batch: Batch, results: dict[str, Results]) -> None:
        if self._outbox:
            self._outbox.open(batch)
        if self._screening.shared_labels:
            hear(batch, self.learners)
        for learner in self.learners.values():
            learner.listen(batch, results)
        self._inputs.see(batch, results)
        for feed in self._feeds:
            feed.deliver(batch, results)

    def read(self, records: list[Record]) -> Batch:
        """What the learners would be given, though nothing is refused. Nothing is learned."""
        return self._screening.read(records, range(len(records)), lambda part, rejected: None)

    def read_event(self, event: dict[str, Any]) -> Batch:
        """One event from outside the stream. Raises `UserError` if it is unusable."""
        value = orjson.dumps(event)
        batch, rejected = self._screening.events.read(
            [(0, "", 0, 0, None, orjson.loads(value), None)], [self.seq]
        )
        # A pasted event need not carry a time.
        if rejected and (rejected[0][0] != "field" or type(batch.events.dicts[0]) is not dict):
            raise UserError(rejected[0][1])
        return batch

    def try_event(self, event: dict[str, Any]) -> dict[str, Any]:
        """Each learner's answer and its reasons, by name. Nothing is learned."""
        batch = self.read_event(event)
        with self.lock:
            answers = {
                name: one.try_event(event, with_profiles(one, batch)) for name, one in self.learners.items()
            }
        return {name: answer for name, answer in answers.items() if answer is not None}

    def unseen_fields(self) -> list[str]:
        """The configured paths that no event has had since this process started."""
        return list(self._screening.fields.unseen)

    def view(self) -> dict[str, Any]:
        """What the live page shows of the events' fields."""
        return {"unseen": self._screening.fields.complaint(), "drifting": self._inputs.drifting}

    def metrics(self) -> Iterator[Sample]:
        yield from self.activity.metrics()
        yield from self._screening.fields.metrics()
        for feed in (feed for feed in self._feeds if feed.settings.label):
            yield from (s._replace(labels={"learner": feed.name, **s.labels}) for s in feed.losses.metrics())
        yield from self._inputs.metrics()
        for name, learner in self.learners.items():
            yield from (s._replace(labels={"learner": name, **s.labels}) for s in learner.metrics())

    def to_state(self) -> State:
        """Plain data that later batches do not change. It holds its configuration, but no secret."""
        with self.lock:
            return {
                "seq": self.seq,
                "activity": self.activity.to_state(),
                "inputs": self._inputs.to_state(),
                "stage": self.config.stage.value,
                "inbox": self._inbox.to_state(),
                "input": self.config.input.stored(),
                "learners": {name: self.saved(name, sharing=True) for name in self.learners},
                "set_aside": dict(self.set_aside),
            }

    def saved(self, name: str, *, sharing: bool = False) -> State:
        """With `sharing`, a feed is saved with its first learner, and the others give that one's name."""
        feed = self._feed_of[name]
        return {
            "config": self.config.learners[name].section,
            "state": self.learners[name].to_state(),
            "feed": feed.name if sharing and feed.name != name else feed.to_state(),
        }

    @classmethod
    def from_state(cls, state: State, config: ServiceConfig, shard: int = 0) -> "Pipeline":
        """The pipeline as it was saved, under its configuration of then. `config` supplies the secrets."""
        sections = {name: _saved_config(name, saved, config) for name, saved in state["learners"].items()}
        source = InputSettings.restored(state["input"], config.input)
        then = config.model_copy(update={"input": source, "learners": sections})
        pipeline = cls(then.at_stage(Stage(state["stage"])), shard, state["learners"])
        pipeline.seq = int(state["seq"])
        pipeline.activity.restore(state["activity"])
        if state["inputs"]:
            pipeline._inputs.restore(state["inputs"])
        if state["inbox"]:
            pipeline._inbox.restore(state["inbox"])
        pipeline.set_aside = dict(state["set_aside"])
        return pipeline

    def republish_rules(self) -> list[Message]:
        """All that the rules topic should hold."""
        with self.lock:
            return [
                rule
                for one in self.learners.values()
                if one.rules is not None
                for rule in one.rules.republish(self.seq)
            ]

    def reconfigure(self, config: ServiceConfig) -> Outputs:
        """Go on under `config` with all that was learned, or raise `IncompatibleChange` and change nothing."""
        with self.lock:
            self._check_compatible(config)
            with opening_state():
                learners, feeds = self._built(config, self.set_aside)
            outputs = Outputs()
            for name in sorted(self.learners.keys() - learners.keys()):
                outputs.rules += self._retire(name)
                self.set_aside[name] = self.saved(name)
                _log.warning(
                    "%s left the configuration. Its state is kept until `stream-nb state reset`.", name
                )
            self.set_aside = {name: saved for name, saved in self.set_aside.items() if name not in learners}
            self._install(config, learners, feeds)
            for name, learner in learners.items():
                results = Results()
                learner.hand_over(self.seq, results)
                outputs.add(Outputs(rules=results.rules, partials=list(as_records({name: results.partials}))))
        return outputs

    def _retire(self, name: str) -> list[Message]:
        rules = self.learners[name].rules
        return [] if rules is None else rules.retire(self.seq)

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

    def reset(self, names: Iterable[str] | None = None) -> Outputs:
        """Forget these learners, or all. `reconfigure` then starts those it names afresh, with any options."""
        with self.lock:
            known = [*self.learners, *self.set_aside]
            chosen = known if names is None else list(names)
            if unknown := [name for name in chosen if name not in known]:
                raise UserError(f"the state has no learner {unknown[0]}; it has {', '.join(known) or 'none'}")
            outputs = Outputs()
            for name in self.learners:
                if name in chosen:
                    outputs.rules += self._retire(name)
            kept = {name: section for name, section in self.config.learners.items() if name not in chosen}
            self.set_aside = {name: saved for name, saved in self.set_aside.items() if name not in chosen}
            config = self.config.model_copy(update={"learners": kept})
            self._install(config, *self._built(config, {}))
        return outputs


def _saved_feed(saved: dict[str, State], name: str) -> State:
    feed = saved[name]["feed"]
    state: State = saved[feed]["feed"] if isinstance(feed, str) else feed
    return state


def _saved_config(name: str, saved: State, config: ServiceConfig) -> LearnerConfig:
    current = config.learners.get(name)
    secrets = current.secrets() if current and current.type == saved["config"]["type"] else {}
    try:
        return parse_learner(name, {**saved["config"], **secrets})
    except ConfigError as error:
        raise ConfigError(error.problems, "the configuration stored with the state") from None
