"""From baskets to the rule records and alerts of one window."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from typing import Any

import numpy as np

from consumers.errors import UserError
from consumers.learners.base import Results, Setup
from consumers.learners.loss_watch import BASKETS, LossWatch
from consumers.learners.rules.assembly import Assembled
from consumers.learners.rules.hints import why_no_rules
from consumers.learners.rules.options import AprioriOptions
from consumers.learners.rules.publisher import RulePublisher
from consumers.learners.rules.tally import Tally
from consumers.metrics.samples import Sample
from consumers.records import Message
from consumers.wording import printable
from stream_nb.events.spelling import spell
from stream_nb.jit import Array
from stream_nb.rules.alert import Figures, RuleAlert
from stream_nb.rules.detector import ChangeDetector
from stream_nb.rules.items import in_order
from stream_nb.rules.monitor import RuleMonitor
from stream_nb.rules.recount import recount
from stream_nb.rules.sliding_apriori import SlidingApriori
from stream_nb.rules.windows import MILLISECOND, Span, TimeWindow
from stream_nb.storage import State
from stream_nb.versions import versioned

RULES_IN_VIEW = 1000
_MINER_OPTIONS = {"min_support", "min_confidence", "max_length", "min_count", "min_lift"}
_MINER_OPTIONS |= {"antecedent", "consequent", "max_itemsets", "max_rules", "max_baskets"}

_log = logging.getLogger(__name__)


def spans_of(options: AprioriOptions) -> tuple[Span, Span]:
    """The window and the slide, as the library takes them."""
    unit: Any = MILLISECOND if options.timed else 1
    return int(options.window) * unit, int(options.step) * unit


@versioned("rule miner", lambda old: old | {"losses": LossWatch(BASKETS).to_state()})
class Miner:
    """Publishes rules and alerts at the end of each slide."""

    def __init__(self, setup: Setup, value: Any = None) -> None:
        """With `by`, it mines the baskets of one `value`."""
        options: AprioriOptions = setup.options
        self.setup, self.options, self.value = setup, options, value
        self._by = {options.by: value} if options.by and value is not None else None
        self.rules = RulePublisher(setup.name, setup.shard, options.tolerance, self._by)
        window, slide = spans_of(options)
        self._miner = SlidingApriori(
            window=window,
            slide=slide,
            informative=options.publish == "informative",
            distinct=options.publish == "distinct",
            **options.model_dump(include=_MINER_OPTIONS),
        )
        self._detector = self._new_detector()
        self.tally, self._losses = Tally(), LossWatch(BASKETS)
        self._cut_told_at = 0
        """Where the window ended when it was last cut, if an alert has told of that cut."""
        self._view: dict[str, Any] | None = None
        self._may_hint = value is None

    def _new_detector(self) -> ChangeDetector | None:
        options = self.options
        tests = options.false_alarms, options.min_change, options.min_ratio
        return ChangeDetector(self._miner, *tests) if options.alerts else None

    def mine(self, assembled: Assembled, results: Results) -> None:
        self.feed(assembled.baskets, assembled.seqs, assembled.times, results)

    def feed(self, baskets: list[Any], seqs: Sequence[int], times: Sequence[int], results: Results) -> None:
        self._miner.baskets.log.vocabulary.keeps_memo = not self._by
        for row in self._miner.baskets.feed(baskets, times):
            self.tally.slides += 1
            if self._by and self.too_few:
                continue
            results.rules += self.publish(seqs[row])
            results.alerts += self._tell_of_cut(seqs[row])
            if self._miner.baskets.filled:
                self.hint()
            if self._detector:
                results.alerts += [self._alert(seqs[row], alert) for alert in self._detector.look()]
        if isinstance(window := self._miner.baskets, TimeWindow):
            results.alerts += self._tell_of_drops(seqs, window.dropped_at)

    def hint(self) -> None:
        """Say once, in the log, if the baskets or the filters allow no rule at all."""
        if self._may_hint and len(self._miner):
            self._may_hint = False
            if not len(self.rules) and (reason := why_no_rules(self._miner, self.options)):
                _log.warning("%s: %s", self.setup.name, reason)

    def _tell_of_drops(self, seqs: Sequence[int], dropped_at: Array) -> Iterator[Message]:
        if len(dropped_at) or not self._losses.skip(len(seqs)):
            counts = np.column_stack(
                [np.ones(len(seqs), np.int64), np.bincount(dropped_at, minlength=len(seqs))]
            )
            yield from self._losses.alerts(self._as_record, seqs, counts)

    @property
    def too_few(self) -> bool:
        """Whether it has no rules, and too few baskets for any."""
        return len(self._miner) < self.options.min_count and not len(self.rules)

    def share_alarms(self, miners: int) -> None:
        """Keep `false_alarms` as the bound for this many miners together."""
        if self._detector:
            self._detector.false_alarms = self.options.false_alarms / miners

    def publish(self, seq: int) -> list[Message]:
        """Bring the published rules up to the window as it is now."""
        miner, tally = self._miner, self.tally
        self._view = None
        table, was_cut = miner.rule_table(), tally.cut
        overfull = isinstance(miner.baskets, TimeWindow) and miner.baskets.overfull
        tally.cut = table.threshold > miner.asked_count or overfull
        tally.itemsets, tally.effective_support = len(table.lattice), miner.effective_rule_support
        if tally.cut and not was_cut:
            _log.warning("%s: %s", self.setup.name, printable(self._named(self._what_was_cut())))
        return self.rules.publish(table, seq, tally.effective_support, tally.cut)

    def _what_was_cut(self) -> str:
        miner, table = self._miner, self._miner.rule_table()
        if table.threshold == miner.asked_count:
            return f"The window was cut to its last {len(miner):,} baskets. Shorten it, or raise max_baskets."
        limit = "max_rules" if table.threshold > table.lattice.threshold else "max_itemsets"
        return (
            f"Rules below a support of {100 * miner.effective_rule_support:.3g}% ({table.threshold:,} of "
            f"{len(miner):,} baskets) were cut, because there are too many combinations of items. "
            f"Raise min_support, lower max_length, or raise {limit}."
        )

    def _tell_of_cut(self, seq: int) -> Iterator[Message]:
        """One alert, and no other until a whole window has passed without a cut."""
        window, tally = self._miner.baskets, self.tally
        # A window that is still filling is often cut for a while, and its rule records say so.
        if tally.cut and (window.filled or not len(self.rules)):
            if self._cut_told_at <= window.start:
                tally.alerts["cut"] += 1
                yield self._as_record(
                    seq, "cut", "cut", self._what_was_cut(), effective_support=tally.effective_support
                )
            self._cut_told_at = window.end

    def _alert(self, seq: int, alert: RuleAlert) -> Message:
        self.tally.alerts[alert.kind] += 1
        return self._as_record(
            seq,
            f"{alert.rule_key:016x}",
            alert.kind,
            alert.message,
            rule=self.rules.id_of(alert.rule_key),
            antecedent=in_order(alert.antecedent),
            consequent=in_order(alert.consequent),
            measure=alert.measure,
            before=_as_json(alert.before),
            after=_as_json(alert.after),
            p_value=alert.p_value,
            position=alert.position,
            related=alert.related,
            related_count=alert.related_count,
        )

    def _as_record(self, seq: int, subject: str, kind: str, message: str, **evidence: Any) -> Message:
        if self._by:
            subject, evidence = f"{spell(self.value)}:{subject}", {"by": self._by, **evidence}
        return self.setup.alert(seq, subject, kind, self._named(message), **evidence)

    def _named(self, message: str) -> str:
        return f"{self.options.by}={spell(self.value)}: {message}" if self._by else message

    def to_state(self) -> State:
        return {
            "window": self._miner.baskets.to_state(),
            "detector": self._detector and self._detector.to_state(),
            "published": self.rules.to_state(),
            "tally": self.tally.to_state(),
            "cut_told_at": self._cut_told_at,
            "losses": self._losses.to_state(),
        }

    def restore(self, state: State) -> None:
        self._miner.restore_window(state["window"])
        self._detector, self._view = self._new_detector(), None
        if self._detector and state["detector"]:
            self._detector.restore(state["detector"])
        self.rules.restore(state["published"])
        self.tally = Tally.from_state(state["tally"])
        self._cut_told_at = int(state["cut_told_at"])
        self._losses.restore(state["losses"])

    @property
    def model(self) -> SlidingApriori:
        return self._miner

    def adopt(self, model: Any) -> None:
        miner = model.miner if isinstance(model, RuleMonitor) else model
        if not isinstance(miner, SlidingApriori):
            raise UserError(f"{self.setup.name} mines rules, and cannot go on from a {type(model).__name__}")
        timed = isinstance(miner.window, timedelta)
        if miner.window != self._miner.window or (timed and miner.slide != self._miner.slide):
            spans = [
                f"{one.window} in slides of {one.slide}" if timed else one.window
                for one in (miner, self._miner)
            ]
            raise UserError(f"the model's window is {spans[0]}, and that of {self.setup.name} is {spans[1]}")
        self._miner.restore_window(miner.baskets.to_state())
        self._detector, self._cut_told_at = self._new_detector(), 0

    def metrics(self) -> Iterable[Sample]:
        return self.tally.samples(self._miner.baskets, len(self.rules))

    def recount(self, rule_id: str, antecedent: list[Any], consequent: list[Any]) -> dict[str, Any]:
        window, stretches = recount(self._miner.baskets, antecedent, consequent)
        least = {"confidence": self.options.min_confidence, "lift": self.options.min_lift}
        return {
            "window": window._asdict(),
            "stretches": [one._asdict() for one in stretches],
            "least": least | {"count": self._miner.asked_count},
        }

    def view(self) -> dict[str, Any]:
        if self._view is None:
            self._view = {
                "rules": self.rules.strongest(RULES_IN_VIEW),
                "rule_count": len(self.rules),
            }
        tally = self.tally
        return self._view | {
            "baskets": len(self._miner),
            "slides": tally.slides,
            "effective_support": tally.effective_support,
            "cut": tally.cut,
        }


def _as_json(figures: Figures) -> dict[str, Any]:
    return {**figures._asdict(), "support": figures.support, "confidence": figures.confidence}
