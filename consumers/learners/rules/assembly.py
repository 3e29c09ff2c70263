"""From events to baskets. It knows nothing of rules."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np

from consumers.batch import Batch
from consumers.learners.base import Setup
from consumers.learners.rules.baskets import baskets_of, too_long
from consumers.learners.rules.options import AprioriOptions
from consumers.metrics.samples import Metric, Sample
from stream_nb.events.conditions import Condition
from stream_nb.events.events import Events
from stream_nb.events.paths import Event, column, flatten
from stream_nb.events.spelling import spell
from stream_nb.late.merging import Belongs
from stream_nb.rules.arrays import Longs
from stream_nb.rules.grouping import NO_OWNER, BasketGrouper, Baskets, Lines, keys_of
from stream_nb.rules.items import items_of, plain
from stream_nb.rules.windows import MILLISECOND
from stream_nb.storage import State
from stream_nb.versions import versioned

MAX_VALUE_CHARACTERS = 256
"""A value of `by` stands in keys."""
SINGLES_BEFORE_WARNING = 100

WITHOUT = Metric("events_without_basket", "counter", "Events skipped for lacking the basket's fields.")
OPEN = Metric("open_baskets", "gauge", "Baskets that `group` is still gathering.")
ENDED = Metric("grouped_baskets", "counter", "Baskets that `group` has ended, by cause.")

_LIKE_A_KEY = re.compile("order|invoice|receipt|transaction|basket|cart|session", re.IGNORECASE)
_log = logging.getLogger(__name__)


class Assembled(NamedTuple):
    """Whole baskets, as columns."""

    baskets: list[Any]
    seqs: Sequence[int]
    """The record at which each became whole."""
    times: Sequence[int]
    values: list[Any] | None
    """Of `by`."""


Cart = tuple[Any, Any]
"""An event's basket so far, or None if it belongs to none; and its value of `by`."""


@versioned("basket assembler")
class Assembler:
    def __init__(self, setup: Setup) -> None:
        self._name = setup.name
        self._options: AprioriOptions = setup.options
        group = self._options.group
        self._grouper = self._new_grouper()
        self._until = Condition(group.until) if group and group.until else None
        self._left_over: BasketGrouper | None = None
        """The baskets that were open when `group` changed."""
        self._skipped = 0
        # The rest is for warnings, which each process gives once.
        self._singles: int | None = None if group or self._options.items is None else 0
        self._needs_times = self._options.timed
        self._told_of_limit = False

    def _new_grouper(self) -> BasketGrouper | None:
        if (group := self._options.group) is None:
            return None
        return BasketGrouper(None if group.gap is None else group.gap * MILLISECOND, group.max_open)

    def screen(self, batch: Batch) -> dict[int, str]:
        found = too_long(batch, self._options)
        if (by := self._options.by) and not set(map(type, values := batch.columns[by])) <= {int}:
            lengths = list(map(len, values if set(map(type, values)) == {str} else map(spell, values)))
            if max(lengths) > MAX_VALUE_CHARACTERS:
                why = f"`{by}` is longer than {MAX_VALUE_CHARACTERS} characters"
                found |= {row: why for row, length in enumerate(lengths) if length > MAX_VALUE_CHARACTERS}
        return found

    def assemble(self, batch: Batch, *, with_carts: bool = False) -> tuple[Assembled, Iterator[Cart]]:
        """The baskets that this batch makes whole, and with `with_carts` a cart for each of its events."""
        self._warn(batch)
        items, by = baskets_of(batch, self._options), self._options.by
        values = _values(batch.columns[by]) if by else None
        keys = self._keys(batch, values)
        needed = [items if keys is None else [key or None for key in keys], values or ()]
        usable = None
        if any(None in one for one in needed):
            rows = zip(needed[0], values or repeat(True), strict=False)
            usable = [first is not None and value is not None for first, value in rows]
            self._skipped += usable.count(False)

        def kept(every: Any) -> Any:
            return every if usable is None or every is None else list(compress(every, usable))

        seqs, times = kept(batch.seqs), kept(batch.times)
        carts: Iterable[Any] = kept(items)
        if self._grouper is None:
            assembled = Assembled(kept(items), seqs, times, kept(values))
        else:
            markers = self._until.holds(batch.columns).tolist() if self._until else [False] * len(items)
            lines = Lines(*map(kept, (keys, items, markers, values or [NO_OWNER] * len(items))))
            if with_carts:
                ended, carts = self._grouper.feed_with_carts(lines, times)
            else:
                ended = self._grouper.feed(lines, times)
            assembled = self._assembled(ended, seqs)
            self._warn_of_limit(self._grouper)
        return self._after_left_over(assembled, batch.seqs[0]), _spread(carts, usable, items, values)

    def cart_of(self, event: Event, features: Event) -> Cart:
        """What `assemble` would give for this event, which is not taken in."""
        columns = {path: column([event], path) for path in self._options.reads()}
        batch = Batch([(0, "", 0, 0, None, None, None)], [0], [None], [0], Events([features]), columns)
        values = _values(columns[self._options.by]) if self._options.by else None
        (own,), keys = baskets_of(batch, self._options), self._keys(batch, values)
        earlier = [] if self._grouper is None or keys is None else self._grouper.carts(keys).get(keys[0], [])
        return [*earlier, *items_of(own)], values and values[0]

    def _keys(self, batch: Batch, values: list[Any] | None) -> list[int] | None:
        """Each store may number its own orders, so the value of `by` is part of the key."""
        if (group := self._options.group) is None:
            return None
        return keys_of(*map(batch.columns.__getitem__, group.by), *filter(None, [values]))

    @property
    def ends_from(self) -> int | None:
        return None if self._grouper is None else self._grouper.ends_from

    def held_keys(self) -> Longs:
        return np.zeros(0, np.int64) if self._grouper is None else self._grouper.keys()

    def keys_in(self, batch: Batch) -> Longs:
        values = _values(batch.columns[self._options.by]) if self._options.by else None
        return np.array(self._keys(batch, values) or (), np.int64)

    def inherit(self, others: list["Assembler"], belong: list[Belongs]) -> None:
        if self._grouper is not None:
            self._grouper.inherit([other._grouper for other in others if other._grouper is not None], belong)

    def _assembled(self, ended: Baskets, seqs: Sequence[int]) -> Assembled:
        values = ended.owners if self._options.by else None
        return Assembled(ended.items, list(map(seqs.__getitem__, ended.rows)), ended.times, values)

    def _after_left_over(self, assembled: Assembled, seq: int) -> Assembled:
        if self._left_over is None:
            return assembled
        first, self._left_over = self._assembled(self._left_over.finish(), [seq]), None
        both: Iterable[tuple[Any, Any]] = zip(first, assembled, strict=True)
        return Assembled._make(None if old is None else [*old, *new] for old, new in both)

    def finish(self, seq: int) -> Assembled:
        """The input has ended with this record, and so has every basket."""
        if self._singles and self._singles > 1:
            self._warn_of_lines(())
        ended = Baskets([], [], [], [], [], []) if self._grouper is None else self._grouper.finish()
        return self._after_left_over(self._assembled(ended, [seq]), seq)

    def _warn(self, batch: Batch) -> None:
        if self._needs_times and not any(batch.times):
            self._needs_times = False
            _log.warning("%s: events have no time, so the window cannot move. Set `input.time`.", self._name)
        if self._singles is not None and self._options.items:
            listed = [one for one in batch.columns[self._options.items] if one is not None]
            if any(isinstance(one, list | dict) and len(one) > 1 for one in listed):
                self._singles = None
            else:
                self._singles += len(listed)
                if self._singles >= SINGLES_BEFORE_WARNING:
                    self._warn_of_lines(flatten(batch.events.dicts[-1]))

    def _warn_of_lines(self, fields: Iterable[str]) -> None:
        _log.warning(
            "%s: none of %s events has more than one item in `%s`, so no rule joins two. If they are order "
            "lines or clicks, gather them with `group: {by: %s, gap: 30m}`.",
            self._name,
            f"{self._singles:,}",
            self._options.items,
            next(filter(_LIKE_A_KEY.search, fields), "FIELD"),
        )
        self._singles = None

    def _warn_of_limit(self, grouper: BasketGrouper) -> None:
        if grouper.ended["limit"] and not self._told_of_limit:
            self._told_of_limit = True
            _log.warning(
                "%s: baskets have ended early, since too many were open or one was too long. Check that "
                "`group.by` names one order or visit, then shorten `gap` or raise `max_open`.",
                self._name,
            )

    def metrics(self) -> Iterator[Sample]:
        yield WITHOUT.of(self._skipped)
        if self._grouper is not None:
            yield OPEN.of(len(self._grouper))
            yield from (ENDED.of(count, cause=cause) for cause, count in self._grouper.ended.items())

    def _grouped_by(self) -> list[Any] | None:
        group = self._options.group
        return None if group is None else [list(group.by), group.gap is None]

    def to_state(self) -> State:
        held = {"grouper": self._grouper, "left_over": self._left_over}
        saved = {name: None if one is None else one.to_state() for name, one in held.items()}
        return saved | {"skipped": self._skipped, "grouped_by": self._grouped_by()}

    def restore(self, state: State) -> None:
        self._skipped, self._grouper = int(state["skipped"]), self._new_grouper()
        saved, self._left_over = (
            state.get(name) and BasketGrouper.from_state(state[name]) for name in ("grouper", "left_over")
        )
        if saved is None:
            return
        if self._grouper is not None and state["grouped_by"] == self._grouped_by():
            saved.set_limits(self._grouper)
            self._grouper, self._told_of_limit = saved, saved.ended["limit"] > 0
        elif self._left_over is None:  # if there is one, no event has come since, and `saved` is empty
            self._left_over = saved


def _values(values: list[Any]) -> list[Any]:
    """As items are spelt. A list or an object stands as its JSON."""
    kinds = set(map(type, values))
    if kinds == {int} or (kinds == {str} and "" not in values and "".join(values).isascii()):
        return values
    return [plain(spell(value) if isinstance(value, list | dict) else value) for value in values]


def _spread(
    carts: Iterable[Any], usable: list[bool] | None, items: list[Any], values: list[Any] | None
) -> Iterator[Cart]:
    """A cart for every event. One that joins no basket has just its own items."""
    if usable is not None:
        found = iter(carts)
        carts = (next(found) if used else own for used, own in zip(usable, items, strict=True))
    return zip(carts, values or repeat(None), strict=False)
