"""The small ids that stand for items."""

from collections.abc import Callable, Sequence
from hashlib import blake2b
from itertools import islice, repeat
from operator import sub
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.jit import kernel
from stream_nb.jit.records import zeros
from stream_nb.rules.arrays import Flags, Ints, Longs, Words, at_least
from stream_nb.rules.items import BETWEEN, Item, Joined, plain

NO_ITEM = -1
_RESERVED = 2
_MEMO_BITS = 16
_TEXT_BYTES = 60
"""A row of the memo is one line of the CPU's cache: a text with its closing zero, and then an id."""
_SDBM, _MIXER = np.uint64(65599), np.uint64(0x9E3779B97F4A7C15)
"""The multipliers of the sdbm hash and of Fibonacci hashing, which pick a text's place."""
_WORTH_A_KERNEL, _WORTH_A_SHORTCUT = 200, 32


class Vocabulary(dict[Item, int]):
    """Maps an item to its id, and gives an unseen item a free one.

    Which id an item gets depends on when ids were recycled, so no result may depend on it.
    """

    def __init__(self) -> None:
        super().__init__()
        # 0 and 1 are their own ids and never keys: as keys they would also match False and True.
        self.item_of: list[Item] = list(range(_RESERVED))
        self._free: list[int] = []
        self._fingerprints: Words = np.zeros(0, np.uint64)
        self._memo: Ints = np.zeros((0, _TEXT_BYTES // 4 + 1), np.int32)
        """Recent texts. In a large dict, every lookup misses the CPU's cache several times."""
        self.keeps_memo = True
        """It takes 4 MB, which is too much for one of many windows."""

    def __missing__(self, item: Item) -> int:
        if type(item) is not str or not item or not item.isascii():
            if (item := plain(item)) is None:
                return NO_ITEM
            if item in self:
                return self[item]
            if isinstance(item, int) and 0 <= item < _RESERVED:
                return item
        if not self._free:
            self._free.append(len(self.item_of))
            self.item_of.append(None)
        self[item] = item_id = self._free.pop()
        self.item_of[item_id] = item
        return item_id

    def ids(self, items: list[Item]) -> Ints:
        """Raises `TypeError` if an item is a list or a dict."""
        text = _joined(items) if self.keeps_memo and len(items) >= _WORTH_A_KERNEL else None
        if text is None:
            return self._looked_up(items)
        return self._recalled(text, len(items), lambda rows: list(map(items.__getitem__, rows.tolist())))

    def ids_of_joined(self, baskets: Sequence[Joined]) -> Ints:
        """As `ids` of all their items. An empty basket has one, which is NO_ITEM."""
        whole = BETWEEN.join(baskets)
        if not self.keeps_memo or len(whole) < _WORTH_A_KERNEL:
            return self._looked_up(whole.split(BETWEEN))
        data = (whole + BETWEEN).encode()
        ends = np.flatnonzero((text := np.frombuffer(data, np.uint8)) == 0)

        def items_at(rows: Longs) -> list[Item]:
            starts = np.where(rows, ends[rows - 1] + 1, 0)
            return [
                data[low:high].decode()
                for low, high in zip(starts.tolist(), ends[rows].tolist(), strict=True)
            ]

        return self._recalled(text, len(ends), items_at)

    def _recalled(self, text: NDArray[np.uint8], count: int, items_at: Callable[[Longs], list[Item]]) -> Ints:
        if not len(self._memo):
            self._memo = zeros((1 << _MEMO_BITS, self._memo.shape[1]), np.int32)
            self._memo[:, -1] = NO_ITEM
        ids, places = np.empty(count, np.int32), np.empty(count, np.int64)
        _recall(text, self._memo, ids, places)
        misses = np.flatnonzero(ids == NO_ITEM)
        ids[misses] = self._looked_up(items_at(misses))
        _remember(self._memo, ids, places, misses)
        return ids

    def _looked_up(self, items: list[Any]) -> Ints:
        """Where all the items stand for themselves, one visit to the dict finds or adds each, without `__missing__`."""
        if len(items) < _WORTH_A_SHORTCUT or not _are_plain(items):
            return np.fromiter(map(self.__getitem__, items), np.int32, len(items))
        known, recycled = len(self), self._free[: -len(items) - 1 : -1]
        spare = [*recycled, *range(len(self.item_of), len(self.item_of) + len(items) - len(recycled))]
        # An id is used up only when the dict grows.
        offered = map(spare.__getitem__, map(sub, map(len, repeat(self)), repeat(known)))
        ids = np.fromiter(map(self.setdefault, items, offered), np.int32, len(items))
        new = list(islice(reversed(self), len(self) - known))[::-1]
        for item in new[: len(recycled)]:
            self.item_of[self._free.pop()] = item
        self.item_of += new[len(recycled) :]
        return ids

    def keep_only(self, used: Flags) -> None:
        """Recycle every other id."""
        self._free = (np.flatnonzero(~used[_RESERVED:]) + _RESERVED).tolist()
        for item_id in self._free:
            if (item := self.item_of[item_id]) is not None:
                del self[item]
                self.item_of[item_id] = None
        self._memo[~used[self._memo[:, -1]], -1] = NO_ITEM
        self._fingerprints = at_least(self._fingerprints, len(used), 0)
        self._fingerprints[self._free] = 0

    def fingerprints(self, ids: Ints) -> Words:
        """A hash of each item that is the same in every process and release."""
        self._fingerprints = at_least(self._fingerprints, len(self.item_of), 0)
        for item_id in ids[self._fingerprints[ids] == 0].tolist():
            digest = blake2b(ascii(self.item_of[item_id]).encode(), digest_size=8).digest()
            self._fingerprints[item_id] = int.from_bytes(digest, "big")
        return self._fingerprints[ids]


def _are_plain(items: list[Any]) -> bool:
    kinds = set(map(type, items))
    if kinds == {str}:
        return all(items) and "".join(items).isascii()
    return kinds == {int} and min(items) >= _RESERVED


def _joined(items: list[Item]) -> NDArray[np.uint8] | None:
    """The items as bytes with a zero after each, if all are texts without one."""
    try:
        text = np.frombuffer((BETWEEN.join(items) + BETWEEN).encode(), np.uint8)  # type: ignore[arg-type]
    except (TypeError, UnicodeError):
        return None
    return text if len(text) - np.count_nonzero(text) == len(items) else None


@kernel
def _recall(text: NDArray[np.uint8], memo: Ints, ids: Ints, places: Longs) -> None:
    """Find each item's place in the memo, and its id or else NO_ITEM. A missed text takes over its place."""
    starts, row, mixed = np.zeros(len(ids) + 1, np.uint64), np.uint64(0), np.uint64(0)
    for at in range(len(text)):
        mixed = mixed * _SDBM + text[at]
        if text[at] == 0:
            places[row], mixed = mixed * _MIXER >> np.uint64(64 - _MEMO_BITS), np.uint64(0)
            row += np.uint64(1)
            starts[row] = at + 1
    for item in range(len(ids)):  # a loop with no branch, so that the CPU fetches many rows at once
        ids[item] = memo[places[item], -1]
    texts = memo.view(np.uint8)
    for item in range(len(ids)):
        place, start, length = np.uint64(places[item]), starts[item], starts[item + 1] - starts[item]
        same = length <= _TEXT_BYTES
        for column in range(min(length, np.uint64(_TEXT_BYTES))):
            same &= texts[place, column] == text[start + column]
        if not same:  # a text that is too long loses its closing zero, and so matches nothing later
            for column in range(min(length, np.uint64(_TEXT_BYTES))):
                texts[place, column] = text[start + column]
            memo[place, -1] = NO_ITEM
        ids[item] = memo[place, -1]


@kernel
def _remember(memo: Ints, ids: Ints, places: Longs, misses: Longs) -> None:
    for row in misses:  # in order, since a place holds the last text that missed it
        memo[places[row], -1] = ids[row]
