"""From baskets to rule records and alerts, for each value of `by`."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import orjson

from consumers.errors import UserError
from consumers.learners.base import PublishedRules, Results, Setup
from consumers.learners.rules.assembly import Assembled
from consumers.learners.rules.miner import RULES_IN_VIEW, Miner
from consumers.learners.rules.options import AprioriOptions
from consumers.learners.rules.tally import CUT, SUPPORT, WINDOW
from consumers.learners.rules.values import Values
from consumers.metrics.samples import Metric, Sample
from consumers.records import Message
from stream_nb.rules.items import items_of
from stream_nb.rules.rule import Columns
from stream_nb.rules.windows import TimeWindow
from stream_nb.storage import State, checked_list, require
from stream_nb.versions import versioned

MOST_WAITING = 128
"""A value's baskets wait until its slide may end, or for this many, since a miner takes one as slowly as many."""

VALUES = Metric("rule_values", "gauge", "Values of `by` that are kept.")
REFUSED = Metric("baskets_without_room", "counter", "Baskets skipped since `max_values` others were kept.")

_log = logging.getLogger(__name__)


@versioned("lane of a value")
class _Lane:
    """One value's miner, which is made when it is first needed, and the baskets that wait for it."""

    __slots__ = ("baskets", "due_at", "due_time", "miner", "setup", "times", "value")

    def __init__(self, setup: Setup, value: Any) -> None:
        self.setup, self.value = setup, value
        self.miner: Miner | None = None
        self.baskets: list[Any] = []
        self.times: list[int] = []
        self.plan()

    def plan(self) -> None:
        """Settle how many baskets, and which times, may wait. No slide that they end could give a record."""
        options: AprioriOptions = self.setup.options
        window = None if self.miner is None else self.miner.model.baskets
        self.due_at, self.due_time = MOST_WAITING, float("inf")
        if not options.timed:
            self.due_at = min(
                MOST_WAITING, options.step - (0 if window is None else window.end) % options.step
            )
        elif self.miner is None or self.miner.too_few:
            held = len(window) + len(window.clock.undecided) if isinstance(window, TimeWindow) else 0
            self.due_at = min(MOST_WAITING, options.min_count - held)
        elif isinstance(window, TimeWindow):
            self.due_time = -float("inf") if len(window.clock.undecided) else window.ends_at

    def started(self) -> Miner:
        if self.miner is None:
            self.miner = Miner(self.setup, self.value)
        return self.miner

    def flush(self, seq: int, results: Results, values: int) -> None:
        miner = self.started()
        miner.share_alarms(values)
        miner.feed(self.baskets, [seq] * len(self.baskets), self.times, results)
        self.baskets, self.times = [], []
        self.plan()

    def to_state(self) -> State:
        miner = None if self.miner is None else self.miner.to_state()
        return {"miner": miner, "baskets": list(map(items_of, self.baskets)), "times": list(self.times)}

    def restore(self, state: State) -> None:
        if state["miner"]:
            self.started().restore(state["miner"])
        self.baskets, self.times = checked_list(state["baskets"], list), checked_list(state["times"], int)
        require(len(self.baskets) == len(self.times), "waiting baskets lack their times")
        self.plan()


@versioned("miners by value")
class MinersByValue:
    """Gives what a `Miner` for each value would, were it sent that value's baskets alone."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.rules = setup, self
        self._lanes = Values(setup.options, lambda value: _Lane(setup, value))
        self._blank = Miner(setup)
        """Mines nothing. Its metrics start every series."""
        self._gone: Counter[str] = Counter()
        """The counters of the miners that have left."""
        self._strongest: list[dict[str, Any]] | None = None
        self._told_of_refusal = False

    def _miners(self) -> list[Miner]:
        return [lane.miner for lane in self._lanes if lane.miner is not None]

    def mine(self, assembled: Assembled, results: Results) -> None:
        baskets, seqs, times, values = assembled

        def leave(row: int, lane: _Lane) -> None:
            if lane.miner is not None:
                results.rules += lane.miner.rules.retire(seqs[row])
                counters = (one for one in lane.miner.metrics() if one.metric.kind == "counter")
                self._gone.update({_series(one): int(one.value) for one in counters})

        published = len(results.rules)
        lanes = self._lanes.route(values or [], times, leave)
        for lane, basket, seq, time in zip(lanes, baskets, seqs, times, strict=True):
            if lane is not None:
                lane.baskets.append(basket)
                lane.times.append(time)
                if len(lane.baskets) >= lane.due_at or time >= lane.due_time:
                    lane.flush(seq, results, len(self._lanes))
        if len(results.rules) > published:
            self._strongest = None
        if self._lanes.refused and not self._told_of_refusal:
            self._told_of_refusal = True
            _log.warning(
                "%s: `%s` has more than %s values, so the baskets of new ones are skipped. Raise `max_values`.",
                *(self.setup.name, self.setup.options.by, f"{self.setup.options.max_values:,}"),
            )

    def publish(self, seq: int) -> list[Message]:
        """Bring every value's published rules up to its window as it is now."""
        self._strongest = None
        results = Results()
        for lane in self._lanes:
            lane.flush(seq, results, len(self._lanes))
            results.rules += lane.started().publish(seq)
        return results.rules

    def published(self) -> PublishedRules:
        """A rule's key depends on its items alone, so each is paired with its value."""
        miners = [miner for miner in self._miners() if len(miner.rules)]
        parts = [miner.rules.published() for miner in miners]
        keys = [(miner.value, key) for miner, part in zip(miners, parts, strict=True) for key in part.keys]
        counts = np.concatenate([miner.rules.counts for miner in (self._blank, *miners)], axis=1)
        return PublishedRules(keys, [record for part in parts for record in part.records], Columns(counts))

    def leading(self, most: int) -> tuple[int, list[bytes]]:
        _, records, figures = self.published()
        rows = np.argsort(-figures.leverage, kind="stable")[:most].tolist()
        return len(records), [records[row] for row in rows]

    def _miner_of(self, rule_id: str) -> Miner | None:
        """The id is LEARNER:SHARD:VALUE:HASH, and only the value may hold a colon."""
        lane = self._lanes.get(rule_id.split(":", 2)[-1].rpartition(":")[0])
        return lane.miner if lane else None

    def record_of(self, rule_id: str) -> bytes | None:
        return miner.rules.record_of(rule_id) if (miner := self._miner_of(rule_id)) else None

    def recount(self, rule_id: str, antecedent: list[Any], consequent: list[Any]) -> dict[str, Any] | None:
        return miner.recount(rule_id, antecedent, consequent) if (miner := self._miner_of(rule_id)) else None

    def republish(self, seq: int) -> list[Message]:
        return [message for miner in self._miners() for message in miner.rules.republish(seq)]

    def retire(self, seq: int) -> list[Message]:
        self._strongest = None
        return [message for miner in self._miners() for message in miner.rules.retire(seq)]

    @property
    def model(self) -> dict[Any, Any]:
        return {lane.value: lane.miner.model for lane in self._lanes if lane.miner is not None}

    def adopt(self, model: Any) -> None:
        raise UserError(f"{self.setup.name} has a window for each value of `by`, and a model holds only one")

    def _waiting(self) -> int:
        return sum(len(lane.baskets) for lane in self._lanes)

    def metrics(self) -> Iterator[Sample]:
        """Over all values together, since event data must not become a label."""
        miners = [self._blank, *self._miners()]
        columns: Iterable[tuple[Sample, ...]] = zip(*(miner.metrics() for miner in miners), strict=True)
        for samples in columns:
            first = samples[0]
            combine: Any = max if first.metric in (SUPPORT, CUT) else sum
            beside = self._waiting() if first.metric is WINDOW else self._gone[_series(first)]
            yield first._replace(value=combine(one.value for one in samples) + beside)
        yield from (VALUES.of(len(self._lanes)), REFUSED.of(self._lanes.refused))

    def view(self) -> dict[str, Any]:
        if self._strongest is None:
            _, records = self.leading(RULES_IN_VIEW)
            self._strongest = list(map(orjson.loads, records))
        miners = self._miners()
        return {
            "rules": self._strongest,
            "rule_count": sum(len(miner.rules) for miner in miners),
            "baskets": sum(len(miner.model) for miner in miners) + self._waiting(),
            "slides": sum(miner.tally.slides for miner in miners) + self._gone["slides"],
            "effective_support": max((miner.tally.effective_support for miner in miners), default=0.0),
            "cut": any(miner.tally.cut for miner in miners),
            "by": self.setup.options.by,
            "values": len(self._lanes),
        }

    def to_state(self) -> State:
        return {"lanes": self._lanes.to_state(), "gone": dict(self._gone)}

    def restore(self, state: State) -> None:
        self._lanes.restore(state["lanes"])
        self._gone, self._strongest = Counter(state["gone"]), None
        self._told_of_refusal = self._lanes.refused > 0


def _series(sample: Sample) -> str:
    return " ".join([sample.metric.name, *sample.labels.values()])
