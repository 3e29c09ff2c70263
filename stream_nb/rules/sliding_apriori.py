"""Exact association rules over a sliding window."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from itertools import islice
from typing import Any, Self

import numpy as np

from stream_nb import defaults
from stream_nb.events.times import Time, milliseconds
from stream_nb.rules.counter import ItemsetCounter
from stream_nb.rules.distinct import MOST_COMPARED, distinct_rules
from stream_nb.rules.generation import RuleFinder, as_patterns, within_budget
from stream_nb.rules.items import Item
from stream_nb.rules.lattice import Lattice
from stream_nb.rules.rule import Rule, RuleTable
from stream_nb.rules.windows import MILLISECOND, Span, open_window
from stream_nb.storage import State, Stored
from stream_nb.versions import versioned

_PART = 8192
"""The baskets that are taken from an iterable at a time."""
_SETTINGS = (
    *("window", "min_support", "min_confidence", "max_length", "slide", "min_count", "min_lift"),
    *("antecedent", "consequent", "informative", "distinct", "max_itemsets", "max_rules", "max_baskets"),
)


def _without_distinct(state: State) -> State:
    """Version 1 could not leave out rules that repeat others."""
    return state | {"settings": state["settings"] | {"distinct": False}}


@versioned("sliding apriori", _without_distinct)
class SlidingApriori(Stored):
    """The frequent itemsets and rules of the latest baskets, updated from those that enter and leave.

    Parameters
    ----------
    window
        A number of baskets, or a span of event time.
    min_support, min_count
        An itemset is frequent if it is in this share of the window, and in this many baskets.
    min_confidence, min_lift
        What a rule must reach.
    max_length
        The most items in an itemset, and so on the two sides of a rule together.
    slide
        The step in which a window of time moves; by default a twentieth of it.
    antecedent, consequent
        Patterns for the items that may stand on that side: `*` is any text, and a leading `!` excludes.
    informative
        Leave out the items that are in every basket, and the rules that simpler ones explain.
    distinct
        Of the informative rules, if they are many, keep only those that say something different.
    max_itemsets, max_rules
        The budget. Past it the threshold rises; see `effective_support` and `effective_rule_support`.
    max_baskets
        The most baskets that a window of time holds.

    Examples
    --------
    >>> miner = SlidingApriori(window=4, min_support=0.5, min_confidence=0.9)
    >>> miner.update_many([["tea"], ["bread", "jam"], ["bread", "jam"], ["bread"], ["milk"]])
    >>> miner.itemsets()[frozenset({"bread", "jam"})]
    2
    >>> [(str(rule), rule.confidence) for rule in miner.rules()]
    [('jam -> bread', 1.0)]
    """

    _lattice: Lattice | None
    _table: RuleTable | None
    repeating_rules = 0
    """How many informative rules `distinct` left out of the last ones that were asked for."""

    def __init__(
        self,
        window: Span = defaults.RULE_WINDOW,
        min_support: float = defaults.MIN_SUPPORT,
        min_confidence: float = defaults.MIN_CONFIDENCE,
        max_length: int | None = None,
        *,
        slide: Span | None = None,
        min_count: int = 1,
        min_lift: float = 0.0,
        antecedent: Sequence[str] | None = None,
        consequent: Sequence[str] | None = None,
        informative: bool = False,
        distinct: bool = False,
        max_itemsets: int = 1_000_000,
        max_rules: int = 2_000_000,
        max_baskets: int = defaults.MAX_BASKETS,
    ) -> None:
        self.window, self.slide, self.max_baskets = window, slide, max_baskets
        self.min_support, self.min_count, self.max_length = min_support, min_count, max_length
        self.min_confidence, self.min_lift = min_confidence, min_lift
        self.informative, self.distinct = informative or distinct, distinct
        self.antecedent, self.consequent = as_patterns(antecedent), as_patterns(consequent)
        self.max_itemsets, self.max_rules = max_itemsets, max_rules
        for name in ("min_support", "min_confidence"):
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"{name} must be a share from 0 to 1, not {getattr(self, name)!r}")
        for name in ("min_count", "max_length", "max_itemsets", "max_rules", "max_baskets"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1, not {getattr(self, name)!r}")
        if slide is None:
            slide = window / defaults.SLIDES_PER_WINDOW if isinstance(window, timedelta) else _PART
        self.baskets = open_window(window, slide, max_baskets)
        most = max(max_rules, MOST_COMPARED) if distinct else max_rules
        self._finder = RuleFinder(min_lift, self.antecedent, self.consequent, most)
        self._forget_counts()

    def __len__(self) -> int:
        """The number of baskets in the window."""
        return len(self.baskets)

    def update(self, basket: Any, time: Time | None = None) -> None:
        """Add a basket: a collection of items, one item, or a dict, which gives `field=value` items.

        A window of time needs `time`: a datetime (UTC if naive) or a number since 1970.
        """
        for _ in self.baskets.feed([basket], None if time is None else [milliseconds(time)]):
            pass

    def update_many(self, baskets: Iterable[Any], times: Iterable[Time] | None = None) -> None:
        for _ in self.slides(baskets, times):
            pass

    def slides(self, baskets: Iterable[Any], times: Iterable[Time] | None = None) -> Iterator[None]:
        """Like `update_many`, but pausing at the end of each slide. Iterate to the end."""
        baskets, times = iter(baskets), None if times is None else iter(times)
        while part := list(islice(baskets, _PART)):
            stamps = None if times is None else list(map(milliseconds, islice(times, len(part))))
            for _ in self.baskets.feed(part, stamps):
                yield

    def mine(self) -> Lattice:
        """Bring the counts up to date. The methods that read results call this themselves."""
        stretch = self.baskets.start, self.baskets.end
        if self._lattice is None or stretch != self._mined:
            self._lattice, self._table = self._counter.mine(self.asked_count), None
            self._mined: tuple[int, int] = stretch
        return self._lattice

    def itemsets(self) -> dict[frozenset[Item], int]:
        """Every itemset that reaches `effective_support`, with its count."""
        lattice = self.mine()
        nodes = np.arange(1, len(lattice) + 1, dtype=np.int32)
        return dict(zip(lattice.itemsets(nodes), lattice.counts[1:].tolist(), strict=True))

    def rules(self) -> list[Rule]:
        """Every rule that reaches `effective_rule_support` and passes the filters, most confident first."""
        table = self.rule_table()
        if table.threshold > table.lattice.threshold:
            cut = f"rules below a support of {self.effective_rule_support:.4g} were left out"
            warnings.warn(f"{cut} to stay within max_rules={self.max_rules}", RuntimeWarning, stacklevel=2)
        count, left = table.counts[:2]
        return table.take(np.lexsort((table.keys, -count, -count / left))).rules()

    def rule_table(self) -> RuleTable:
        """The same rules as arrays, in no fixed order."""
        lattice = self.mine()
        if self._table is None:
            self._table = self._finder.find(lattice, self.min_confidence, self.informative)
            if self.distinct:
                chosen = distinct_rules(self._table, self._counter.bits)
                self.repeating_rules = len(self._table) - len(chosen)
                self._table = within_budget(chosen, self.max_rules)
        return self._table

    @property
    def asked_count(self) -> int:
        """The least count that meets `min_support` and `min_count`."""
        return max(self.min_count, self._count_at_min_support())

    @property
    def effective_support(self) -> float:
        """The support at which `itemsets` is exact: `min_support`, unless `min_count` or the budget raised it."""
        return self._support_at(self.mine().threshold)

    @property
    def effective_rule_support(self) -> float:
        """The support at which `rules` is exact: `effective_support`, unless `max_rules` raised it."""
        return self._support_at(self.rule_table().threshold)

    def _count_at_min_support(self) -> int:
        # 7 / 100 is the float 0.07, but 0.07 * 100 is above 7: so compare quotients, never products.
        size = max(1, len(self))
        count = max(1, math.floor(self.min_support * size))
        return count if count / size >= self.min_support else count + 1

    def _support_at(self, count: int) -> float:
        if count == self._count_at_min_support() or not len(self):
            return self.min_support
        support = count / len(self)
        # Rounded down, so that it selects this count however the reader compares.
        while _exceeds(support, count, len(self)):
            support = math.nextafter(support, 0)
        return support

    def restore_window(self, state: State) -> None:
        """Take over the saved baskets of a miner with the same window and slide, whatever its thresholds."""
        self.baskets.restore(state)
        self._forget_counts()

    def _forget_counts(self) -> None:
        self._counter = ItemsetCounter(self.baskets, self.max_length, self.max_itemsets, self.informative)
        self._lattice = self._table = None

    def to_state(self) -> State:
        settings = {name: getattr(self, name) for name in _SETTINGS}
        spans = {name: span // MILLISECOND for name, span in settings.items() if isinstance(span, timedelta)}
        return {"settings": settings | spans, "timed": list(spans), "window": self.baskets.to_state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        settings = state["settings"]
        miner = cls(**settings | {name: settings[name] * MILLISECOND for name in state["timed"]})
        miner.restore_window(state["window"])
        return miner

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.to_state(),)


def _exceeds(support: float, count: int, baskets: int) -> bool:
    """Whether it asks for more than this count, either as it is printed or as a float."""
    numerator, denominator = Decimal(repr(support)).as_integer_ratio()
    return numerator * baskets > count * denominator or support * baskets > count
