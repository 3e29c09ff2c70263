"""What counts as an item."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from itertools import repeat
from typing import Any
from unicodedata import normalize

import numpy as np
from orjson import dumps

from stream_nb.events.paths import OBJECTS, flatten
from stream_nb.events.spelling import canonical

Item = Hashable

_SCALARS = frozenset({float, bool, type(None)})
_LEAST_PLAIN, _MOST_PLAIN = 1e-4, 1e15  # between these, a number is written without an exponent
_NESTED = (list, tuple, set, frozenset, *OBJECTS)
BETWEEN = "\0"


class Joined(str):
    """A basket of texts, with `BETWEEN` between them. One object is much quicker to send than a list of many."""

    __slots__ = ()


def joined(baskets: list[Any]) -> list[str] | None:
    """The text of each basket as `Joined` has it, if that loses nothing."""
    try:
        texts = list(map(BETWEEN.join, baskets))
    except TypeError:
        return None
    gaps = sum(map(len, baskets)) - sum(map(bool, baskets))
    return texts if set(map(type, baskets)) == {list} and "".join(texts).count(BETWEEN) == gaps else None


def items_of(basket: Any) -> list[Item]:
    """The items of a basket in any form: a collection, one bare item, or an object of fields.

    >>> items_of("milk"), items_of({"user": {"plan": "pro"}, "tags": ["a", 2.0], "note": None})
    (['milk'], ['user.plan=pro', 'tags=a', 'tags=2'])
    """
    items: list[Item] = []
    if type(basket) is Joined:
        items += basket.split(BETWEEN) if basket else ()
    elif isinstance(basket, Mapping):
        add_fields(items, flatten(basket).items())
    elif isinstance(basket, str | bytes) or not isinstance(basket, Iterable):
        items.append(basket)
    else:
        for item in basket:
            items += [item] if isinstance(item, Hashable) else items_of(item)
    return items


def add_fields(items: list[Item], fields: Iterable[tuple[str, Any]], prefix: str = "") -> None:
    """Append the `field=value` items of these fields."""
    for field, value in fields:
        if type(value) is float and _LEAST_PLAIN < abs(value) < _MOST_PLAIN and value % 1:
            items.append(f"{prefix}{field}={dumps(value).decode()}")  # as `repr` has it, but sooner
        elif type(value) is int or (type(value) is str and value):
            items.append(f"{prefix}{field}={value}")
        elif type(value) in _SCALARS or not isinstance(value, _NESTED):
            if (item := plain(value)) is not None:
                items.append(f"{prefix}{field}={item}")
        elif isinstance(value, OBJECTS):
            add_fields(items, flatten(value).items(), f"{prefix}{field}.")
        else:
            add_fields(items, zip(repeat(field), value), prefix)


def plain(value: Item) -> Item:
    """The item that a value stands for, or None. A number stays a number."""
    item: Item = canonical(value)
    if isinstance(item, str):
        return normalize("NFC", item)
    if type(item) is int and abs(item) >= 2**63 and isinstance(value, float | np.floating):
        return float(item)  # JSON has no larger integers
    return item


def in_order(items: Collection[Any]) -> list[Item]:
    """Items sorted for display, numbers first."""
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=lambda item: (0, item) if isinstance(item, int | float) else (1, str(item)))
