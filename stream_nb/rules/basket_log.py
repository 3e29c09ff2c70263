"""The recent baskets, as lists of item ids."""

from array import array
from collections.abc import Sequence
from functools import reduce
from operator import iadd
from typing import Any, NamedTuple, Self

import numpy as np

from stream_nb.jit import kernel
from stream_nb.rules.arrays import Ints, Longs, at_least
from stream_nb.rules.items import BETWEEN, Item, Joined, items_of
from stream_nb.rules.vocabulary import NO_ITEM, Vocabulary
from stream_nb.storage import State, checked_array, require
from stream_nb.versions import versioned

_FLAT = frozenset({list, tuple, set, frozenset})
_MOST_BUFFERED = 1 << 16
_FARTHEST = np.iinfo(np.int32).max
_LAST_POSITION = 1 << 60
_ROOM = (1.125, 512), (1.375, 1024), (4, 1024)
"""An array's least, new and greatest length, each as a factor of what it holds and some cells more."""


class Chains(NamedTuple):
    """The basket at position p is `ids[offsets[p - first] : offsets[p - first + 1]]`.

    An item's occurrences are chained, so that they can be visited without a scan: `latest[id]` is the
    position of the last one, and `gaps`, beside `ids`, holds the distance to the one before.
    """

    first: int
    offsets: Longs
    ids: Ints
    gaps: Ints
    latest: Longs


@versioned("basket log")
class BasketLog:
    """Baskets by position, which counts from the start of the stream. `flush` moves them into `chains`."""

    def __init__(self, first: int = 0) -> None:
        self.vocabulary = Vocabulary()
        self.first = self.end = first
        self.keep_from = first
        """Baskets before this position may be dropped."""
        self.offsets: Longs = np.zeros(1, np.int64)
        self.ids: Ints = np.empty(0, np.int32)
        self.gaps: Ints = np.empty(0, np.int32)
        self.latest: Longs = np.empty(0, np.int64)
        self._new_ids, self._new_lengths = array("i"), array("i")

    @property
    def chains(self) -> Chains:
        return Chains(self.first, self.offsets, self.ids, self.gaps, self.latest)

    def append(self, baskets: Sequence[Any]) -> None:
        if len(self._new_ids) + len(self._new_lengths) > _MOST_BUFFERED:
            self.flush()
        ids, lengths = item_ids(self.vocabulary, baskets)
        self._new_ids.frombytes(ids.tobytes())
        self._new_lengths.fromlist(lengths)
        self.end += len(baskets)

    def flush(self) -> None:
        ids, lengths = np.array(self._new_ids, np.int32), np.array(self._new_lengths, np.int32)
        del self._new_ids[:], self._new_lengths[:]
        self._store(ids, lengths)

    def _store(self, ids: Ints, lengths: Ints) -> None:
        position = self.end - len(lengths)
        used = self.offsets[position - self.first]
        if self.end - self.first >= len(self.offsets) or used + len(ids) > len(self.ids):
            self._make_room(position, ids)
        self.latest = at_least(self.latest, len(self.vocabulary.item_of), -1)
        _store(self.chains, position, ids, lengths)

    def _make_room(self, position: int, arriving: Ints) -> None:
        """Drop old baskets, and recycle the ids that only they held."""
        first = max(self.first, min(self.keep_from, position))
        offsets = self.offsets[first - self.first : position - self.first + 1]
        kept = slice(offsets[0], offsets[-1])
        room = kept.stop - kept.start + len(arriving)
        self.ids = _to_front(self.ids, kept, room)
        self.gaps = _to_front(self.gaps, kept, room)
        self.offsets = _to_front(offsets - offsets[0], slice(0, len(offsets)), self.end - first + 1)
        self.first = first
        known = len(self.vocabulary.item_of)
        used = at_least(self.latest, known, -1)[:known] >= first
        used[arriving[arriving != NO_ITEM]] = True
        self.vocabulary.keep_only(used)

    def since(self, position: int) -> Longs:
        """The offsets of the baskets from this position on, and of their end."""
        return self.offsets[position - self.first : self.end - self.first + 1]

    def to_state(self, first: int) -> State:
        """The baskets from `first` on, with items numbered as they occur: equal logs save equally."""
        self.flush()
        offsets = self.since(first)
        ids, items = renumbered(self.vocabulary, self.ids[offsets[0] : offsets[-1]].copy())
        return {"first": first, "items": items, "ids": ids, "lengths": np.diff(offsets).astype(np.int32)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        log = cls(int(state["first"]))
        require(0 <= log.first < _LAST_POSITION, "the first basket's position is out of range")
        id_of = np.array([log.vocabulary[item] for item in state["items"]], np.int32)
        ids = checked_array(state["ids"], np.int32, (None,), (0, len(id_of)))
        lengths = checked_array(state["lengths"], np.int32, (None,), (0, len(id_of) + 1))
        require(lengths.sum() == len(ids), "the baskets' lengths do not add up")
        log.end += len(lengths)
        log._store(id_of[ids], lengths)
        return log


def item_ids(vocabulary: Vocabulary, baskets: Sequence[Any]) -> tuple[Ints, list[int]]:
    """The ids of all the baskets' items, and how many each basket has."""
    if (kinds := set(map(type, baskets))) == {Joined}:
        return vocabulary.ids_of_joined(baskets), [basket.count(BETWEEN) + 1 for basket in baskets]
    if not kinds <= _FLAT:
        baskets = [basket if type(basket) in _FLAT else items_of(basket) for basket in baskets]
    try:
        ids = vocabulary.ids(reduce(iadd, baskets, []))
    except TypeError:  # a list or an object stands among the items
        baskets = list(map(items_of, baskets))
        ids = vocabulary.ids(reduce(iadd, baskets, []))
    return ids, list(map(len, baskets))


def renumbered(vocabulary: Vocabulary, ids: Ints) -> tuple[Ints, list[Item]]:
    """Number these ids again, in place, in the order in which they occur. Gives their items too."""
    new_ids, old_ids = np.full((2, len(vocabulary.item_of)), NO_ITEM, np.int32)
    known = _renumber(ids, new_ids, old_ids)
    return ids, list(map(vocabulary.item_of.__getitem__, old_ids[:known].tolist()))


def _to_front(values: Any, kept: slice, needed: int) -> Any:
    """Move the kept values to the front, of a new array if this one would soon be full or is far too long."""
    least, ample, most = (int(needed * factor) + spare for factor, spare in _ROOM)
    moved = values if least <= len(values) <= most else np.empty(ample, values.dtype)
    moved[: kept.stop - kept.start] = values[kept]
    return moved


@kernel
def _store(log: Chains, position: int, new: Ints, lengths: Ints) -> None:
    first, offsets, ids, gaps, latest = log
    read, write = 0, offsets[position - first]
    for basket in range(len(lengths)):
        for _ in range(lengths[basket]):
            item = new[read]
            read += 1
            if item != NO_ITEM and latest[item] != position:
                ids[write], gaps[write] = item, min(position - latest[item], _FARTHEST)
                latest[item] = position
                write += 1
        position += 1
        offsets[position - first] = write


@kernel
def _renumber(ids: Ints, new_ids: Ints, old_ids: Ints) -> int:
    known = 0
    for at in range(len(ids)):
        item = ids[at]
        if new_ids[item] == NO_ITEM:
            new_ids[item], old_ids[known] = known, item
            known += 1
        ids[at] = new_ids[item]
    return known
