"""What counts as an item, and the small ids that stand for items."""

from collections.abc import Hashable, Iterable, Mapping
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

Item = Hashable
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Flags = NDArray[np.bool_]

NO_ITEM = -1
_RESERVED = 2


def items_of(basket: Any) -> list[Item]:
    """The items of a basket in any form: a collection, one bare item, or an object of fields.

    >>> items_of("milk"), items_of({"user": {"plan": "pro"}, "tags": ["a", 2.0], "note": None})
    (['milk'], ['user.plan=pro', 'tags=a', 'tags=2'])
    """
    items: list[Item] = []
    if isinstance(basket, Mapping):
        for field, value in basket.items():
            add_field(items, field, value)
    elif isinstance(basket, str | bytes) or not isinstance(basket, Iterable):
        items.append(basket)
    else:
        for item in basket:
            items += [item] if isinstance(item, Hashable) else items_of(item)
    return items


def add_field(items: list[Item], field: str, value: Any) -> None:
    """Append the `field=value` items of one field."""
    if type(value) is int or (type(value) is str and value):
        items.append(f"{field}={value}")
    elif isinstance(value, Mapping):
        for name, inner in value.items():
            add_field(items, f"{field}.{name}", inner)
    elif isinstance(value, list | tuple | set | frozenset):
        for inner in value:
            add_field(items, field, inner)
    elif (plain := _plain(value)) is not None:
        items.append(f"{field}={plain}")


def _plain(item: Item) -> Item:
    """The one spelling of an item, or None for a missing value."""
    if isinstance(item, np.generic):
        item = item.item()
    if isinstance(item, bool):
        return "true" if item else "false"
    if isinstance(item, float):
        return None if item != item else int(item) if item.is_integer() else item
    return None if item == "" else item


def in_order(items: Iterable[Item]) -> list[Item]:
    """Items sorted for display, numbers first."""
    return sorted(items, key=lambda item: (0, item) if isinstance(item, int | float) else (1, str(item)))


class Vocabulary(dict[Item, int]):
    """Maps an item to its id, and gives an unseen item a free one.

    Which id an item gets depends on when ids were recycled, so no result may depend on it.
    """

    def __init__(self) -> None:
        super().__init__({None: NO_ITEM})
        # 0 and 1 are their own ids and never keys: as keys they would also match False and True.
        self.item_of: list[Item] = list(range(_RESERVED))
        self._free: list[int] = []
        self._fingerprints = np.zeros(0, np.uint64)

    def __missing__(self, item: Item) -> int:
        if type(item) is not str or not item:
            item = _plain(item)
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

    def keep_only(self, used: Flags) -> None:
        """Recycle every other id."""
        self._free = (np.flatnonzero(~used[_RESERVED:]) + _RESERVED).tolist()
        for item_id in self._free:
            if (item := self.item_of[item_id]) is not None:
                del self[item]
                self.item_of[item_id] = None
        self._fingerprints = at_least(self._fingerprints, len(used), 0)
        self._fingerprints[self._free] = 0

    def fingerprints(self, ids: Ints) -> NDArray[np.uint64]:
        """A hash of each item that is the same in every process and release."""
        self._fingerprints = at_least(self._fingerprints, len(self.item_of), 0)
        for item_id in ids[self._fingerprints[ids] == 0].tolist():
            digest = blake2b(ascii(self.item_of[item_id]).encode(), digest_size=8).digest()
            self._fingerprints[item_id] = int.from_bytes(digest, "big")
        return self._fingerprints[ids]


def at_least(array: NDArray[Any], length: int, fill: int) -> NDArray[Any]:
    """The array, or a longer copy with room to spare."""
    if len(array) >= length:
        return array
    return np.append(array, np.full(length + length // 4 - len(array), fill, array.dtype))
