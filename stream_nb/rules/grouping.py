"""Gathers order lines or clicks into baskets."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import chain, compress, pairwise
from operator import add, itemgetter
from typing import Any, NamedTuple, Self

import numpy as np

from stream_nb.event_clock import EventClock
from stream_nb.events.keys import hashed
from stream_nb.events.times import Time, milliseconds
from stream_nb.late.keyed_queue import KEY, NO_KEY
from stream_nb.late.merging import Belongs
from stream_nb.rules.arrays import Longs
from stream_nb.rules.basket_log import item_ids
from stream_nb.rules.items import Item, items_of, plain
from stream_nb.rules.open_baskets import (
    CAUSE,
    CAUSES,
    EVENT,
    GAP,
    OWNER,
    SIZE,
    TIME,
    Arrivals,
    Ended,
    Limits,
    OpenBaskets,
)
from stream_nb.rules.windows import MILLISECOND
from stream_nb.storage import State, Stored, checked_list, require
from stream_nb.versions import versioned

MAX_BASKET = 5000
"""A basket costs the square of its frequent items."""
ITEMS_PER_OPEN_BASKET, _LEAST_ROOM = 10, 1_000_000
"""All the open baskets may hold the first times `max_open` items, and never fewer than the second."""
NO_OWNER = 0
_JUMPS_PER_GAP = 10
"""One timestamp can move the clock by a tenth of the gap."""


class Lines(NamedTuple):
    """Events, as columns."""

    keys: list[int]
    """From `keys_of`."""
    items: list[Any]
    """For each event, a collection of items, one item, or None."""
    markers: list[bool]
    owners: list[Item]
    """Such as the store. A basket has that of its first event."""

    def part(self, rows: slice) -> "Lines":
        return Lines._make(column[rows] for column in self)


class Baskets(NamedTuple):
    """Ended baskets, as columns."""

    items: list[list[Item]]
    times: list[int]
    """In epoch milliseconds: that of the last event, or without a gap the first."""
    owners: list[Item]
    rows: list[int]
    """The event at whose arrival each ended."""
    keys: list[int]
    causes: list[int]


def keys_of(*columns: Sequence[Any]) -> list[int]:
    """A hash of each row's values, or `NO_KEY` if it lacks one."""
    keys: list[int] = hashed(*columns).tolist()
    return keys


@versioned("basket grouper")
class BasketGrouper(Stored):
    """Events with one key are one basket, which ends after a gap in event time, or at a marker.

    Parameters
    ----------
    gap
        A basket ends once the stream's time is more than this past its last event. With None, it never does.
    max_open
        Past this many open baskets, the longest idle ends early.

    Examples
    --------
    >>> orders = BasketGrouper(gap=None)
    >>> orders.update_many([1, 2, 1], ["tea", "jam", "milk"], ends=[False, False, True]).items
    [['tea', 'milk']]
    >>> orders.finish().items
    [['jam']]
    """

    def __init__(self, gap: timedelta | None = timedelta(minutes=30), max_open: int = 1_000_000) -> None:
        if max_open < 1 or (gap is not None and gap < MILLISECOND):
            raise ValueError("gap must be at least a millisecond, and max_open at least 1")
        self.gap, self.max_open = gap, max_open
        self.ended = dict.fromkeys(CAUSES, 0)
        """How many baskets have ended, by cause."""
        span = -1 if gap is None else gap // MILLISECOND
        self._limits = Limits(span, max_open, max(ITEMS_PER_OPEN_BASKET * max_open, _LEAST_ROOM), MAX_BASKET)
        self._clock = None if gap is None else _new_clock(span)
        self._open = OpenBaskets()
        self._held = Lines([], [], [], [])
        """The events whose time the clock has yet to judge."""

    def __len__(self) -> int:
        """The number of open baskets."""
        return len(self._open)

    @property
    def ends_from(self) -> int | None:
        """The earliest time at which the gap can end one of the baskets that it holds, if any."""
        return self._clock.now if self._clock and (len(self._open) or self._held.keys) else None

    def update_many(
        self,
        keys: Sequence[Any],
        items: Sequence[Any],
        times: Iterable[Time] | None = None,
        *,
        ends: Sequence[bool] | None = None,
    ) -> Baskets:
        """Add events, and return the baskets that they end. `ends` says which events are markers.

        Each event has a key, and one item, several or None. With a gap it needs a time.
        """
        if times is None and self.gap is not None:
            raise ValueError("a gap needs the time of each event")
        stamps = [0] * len(keys) if times is None else list(map(milliseconds, times))
        markers = [False] * len(keys) if ends is None else list(map(bool, ends))
        return self.feed(Lines(keys_of(keys), list(items), markers, [NO_OWNER] * len(keys)), stamps)

    def feed(self, lines: Lines, times: Sequence[int]) -> Baskets:
        """`update_many` for columns, with times in epoch milliseconds."""
        if {*map(len, lines)} != {len(times)}:
            raise ValueError("there must be as many keys and times as events")
        if NO_KEY in lines.keys:
            raise ValueError(f"event {lines.keys.index(NO_KEY)} has no key")
        if self._clock is None:
            own = np.array(times, np.int64)
            return self._add(lines, own, own, np.arange(len(own)))
        own, readings, decided_by = self._clock.settle(times)
        if self._held.keys or len(own) < len(times):
            new = Lines._make(map(add, self._held, lines))
            lines, held = new.part(slice(len(own))), new.part(slice(len(own), None))
            kept = max(len(self._held.keys) - len(own), 0)
            self._held = held._replace(items=held.items[:kept] + list(map(_items_in, held.items[kept:])))
        return self._add(lines, own, readings, decided_by)

    def finish(self) -> Baskets:
        """End every basket, as at the end of a file. The last events are taken at their word."""
        held, own, readings = self._held, np.zeros(0, np.int64), np.zeros(0, np.int64)
        if clock := self._clock:
            own = clock.undecided
            readings = np.maximum.accumulate(np.maximum(own, clock.now))
            self._clock = _new_clock(self._limits.gap)
        self._held = Lines([], [], [], [])
        return self._add(held, own, readings, np.zeros(len(own) + 1, np.int64), last=True)

    def _add(self, lines: Lines, own: Longs, readings: Longs, rows: Longs, *, last: bool = False) -> Baskets:
        vocabulary, items = self._open.vocabulary, lines.items
        if set(map(type, items)) <= {str, int, type(None)}:
            ids, bounds = vocabulary.ids(items), np.arange(len(items) + 1)
        else:
            ids, lengths = item_ids(vocabulary, items)
            bounds = np.cumsum([0, *lengths])
        owners = vocabulary.ids(lines.owners) if any(lines.owners) else np.zeros(len(items), np.int32)
        keys, markers = np.array(lines.keys, np.int64), np.array(lines.markers, np.bool_)
        events = Arrivals(keys, owners, markers, own, readings, bounds, ids)
        ended = self._open.add(events, self._limits, last=last)
        table = ended.rows.T
        for cause, count in zip(CAUSES, np.bincount(table[CAUSE]).tolist(), strict=False):
            self.ended[cause] += count
        named = list(map(vocabulary.item_of.__getitem__, table[OWNER].tolist()))
        columns = rows[table[EVENT]], table[KEY], table[CAUSE]
        return Baskets(self._lists(ended), table[TIME].tolist(), named, *(one.tolist() for one in columns))

    def _lists(self, baskets: Ended) -> list[list[Item]]:
        items = list(map(self._open.vocabulary.item_of.__getitem__, baskets.ids.tolist()))
        return [items[low:high] for low, high in pairwise([0, *baskets.rows[:, SIZE].cumsum().tolist()])]

    def carts(self, keys: list[int]) -> dict[int, list[Item]]:
        """The items so far of those of these keys that have any."""
        wanted = set(keys)
        found = self._open.peek(np.fromiter(wanted, np.int64))
        carts = dict(zip(found.rows[:, KEY].tolist(), self._lists(found), strict=True))
        for key, items in zip(self._held.keys, self._held.items, strict=True):
            if key in wanted:
                carts.setdefault(key, []).extend(items)
        return carts

    def feed_with_carts(self, lines: Lines, times: Sequence[int]) -> tuple[Baskets, Iterator[list[Item]]]:
        """`feed`, and each event's basket so far, which is valid until the next is asked for."""
        carts = self.carts(lines.keys)
        ended = self.feed(lines, times)
        return ended, _growing(carts, lines, ended)

    def keys(self) -> Longs:
        """Of the baskets that are open, or about to be."""
        return np.append(self._open.keys(), np.array(self._held.keys, np.int64))

    def inherit(self, others: list["BasketGrouper"], belong: list[Belongs]) -> None:
        """Hold those of their open baskets that belong here, in place of its own. None of them ends by this."""
        self.finish()
        self.ended = dict(others[0].ended)
        self._open = OpenBaskets()
        kept: list[Any] = []
        for other, belongs in zip(others, belong, strict=True):
            found = other.finish()
            rows = zip(found.times, found.keys, found.items, found.owners, strict=True)
            kept += compress(rows, belongs(np.array(found.keys, np.int64)).tolist())
        if kept:
            times, keys, items, owners = map(list, zip(*sorted(kept, key=itemgetter(0)), strict=True))
            own, limits = np.array(times, np.int64), self._limits
            own = np.maximum(own, own[-1] - limits.gap) if self._clock else own
            self._limits = limits._replace(baskets=len(keys), items=sum(map(len, items)))
            self._add(Lines(keys, items, [False] * len(keys), owners), own, own, np.arange(len(own)))
            self._limits = limits

    def to_state(self) -> State:
        return {
            "settings": [self._limits.gap, self.max_open],
            "clock": self._clock and self._clock.to_state(),
            "open": self._open.to_state(),
            "held": [list(column) for column in self._held],
            "ended": dict(self.ended),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        gap, max_open = state["settings"]
        grouper = cls(None if gap < 0 else gap * MILLISECOND, max_open)
        grouper._clock = state["clock"] and EventClock.from_state(state["clock"])
        grouper._open.restore(state["open"])
        keys, items, markers, owners = state["held"]
        grouper._held = Lines(checked_list(keys, int), checked_list(items, list), list(markers), list(owners))
        undecided = len(grouper._clock.undecided) if grouper._clock else 0
        require({*map(len, grouper._held)} == {undecided}, "held events lack their times")
        require(min(keys, default=1) > NO_KEY, "a held event has no key")
        grouper.ended = {cause: int(state["ended"][cause]) for cause in CAUSES}
        return grouper

    def set_limits(self, other: "BasketGrouper") -> None:
        """Go on under the gap and `max_open` of another. Both must have a gap, or neither."""
        self.gap, self.max_open, self._limits = other.gap, other.max_open, other._limits
        if self._clock and other._clock:
            self._clock.max_jump, self._clock.horizon = other._clock.max_jump, other._clock.horizon

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.to_state(),)


def _new_clock(gap: int) -> EventClock:
    return EventClock(max_jump=gap // _JUMPS_PER_GAP, horizon=gap)


def _items_in(event: Any) -> list[Item]:
    """As an open basket holds them."""
    items = [event] if type(event) is str else items_of(event)
    return [item for item in map(plain, items) if item is not None]


def _growing(carts: dict[int, list[Item]], lines: Lines, ended: Baskets) -> Iterator[list[Item]]:
    wanted = set(lines.keys)
    # A basket that ends is the start of its key's items. Only a gap ends it before the event joins.
    cuts = sorted(
        (row + (cause != GAP), key, len(items))
        for row, cause, key, items in zip(ended.rows, ended.causes, ended.keys, ended.items, strict=True)
        if key in wanted
    )
    due = chain(cuts, [(len(lines.keys), NO_KEY, 0)])
    at, ended_key, size = next(due)
    for row, (key, event) in enumerate(zip(lines.keys, lines.items, strict=True)):
        while at == row:
            del carts[ended_key][:size]
            at, ended_key, size = next(due)
        cart = carts.setdefault(key, [])
        cart += _items_in(event)
        yield cart
