"""What counts as an item."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any
from unicodedata import normalize

import numpy as np

Item = Hashable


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
    elif (spelled := plain(value)) is not None:
        items.append(f"{field}={spelled}")


def plain(item: Item) -> Item:
    """The one spelling of an item, or None for a missing value."""
    if isinstance(item, np.generic):
        item = item.item()
    if isinstance(item, bool):
        return "true" if item else "false"
    if isinstance(item, float):
        whole = item.is_integer() and abs(item) < 2**63  # JSON has no larger integers
        return int(item) if whole else None if item != item else item
    return (normalize("NFC", item) or None) if isinstance(item, str) else item


def in_order(items: Collection[Any]) -> list[Item]:
    """Items sorted for display, numbers first."""
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=lambda item: (0, item) if isinstance(item, int | float) else (1, str(item)))
