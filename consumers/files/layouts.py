"""The ways in which a file holds baskets, and how each is recognised in a sample of its rows."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from consumers.files.columns import folded
from consumers.files.options import Layout, Shape
from consumers.files.table_layout import find_delimiter
from stream_nb.events.paths import Event, flatten
from stream_nb.events.spelling import spell

Sample = dict[str, list[Any]]

ITEMS = "items"
_ORDERS = ("order", "transaction", "invoice", "basket", "receipt", "cart", "bill", "session")
_GOODS = ("item", "product", "article")
# Best first. Names are compared without case, spaces and underscores.
_NUMBER_ENDS = ("id", "no", "no.", "nr", "nr.", "num", "number", "#", "ref", "")
_ORDER_NAMES = [*(name + end for name in _ORDERS for end in _NUMBER_ENDS), "tid"]
_ITEM_NAMES = [name + end for end in ("", "name", "description", "id", "code") for name in _GOODS]
_ITEM_NAMES += ["sku", "description", "stockcode"]
_LINE_NAMES = ("itemid", "id")
LIST_NAMES = ["items", "basket", "products", "articles", "skus"]
NUMBERED = re.compile(r"(item|product|article|sku|column|v)\d+")
_MARKS_PER_NOTE = 5
UNMARKED, _MARKED = {"", "0", "0.0", "false", "f", "no", "n", "?"}, {"1", "1.0", "true", "t", "yes", "y", "x"}


def _named(names: Iterable[str], choices: list[str]) -> str | None:
    by_fold = {folded(name): name for name in names}
    return next((by_fold[choice] for choice in choices if choice in by_fold), None)


def _columns(rows: list[Event]) -> Sample:
    return {name: [row.get(name) for row in rows] for name in {name: None for row in rows for name in row}}


def _item_field(sample: Sample, choices: list[str]) -> str | None:
    """An `item_id` that never repeats may number the lines, so any other name comes before it."""
    of_goods = [
        name
        for name, cells in sample.items()
        if folded(name) not in _LINE_NAMES or len(set(map(spell, cells))) < len(cells)
    ]
    return _named(of_goods, choices) or _named(sample, choices)


def _lists(shape: Shape, sample: Sample) -> Shape | None:
    lists = {path: found for path in sample if (found := [c for c in sample[path] if type(c) is list])}
    path = shape.items or _named(lists, LIST_NAMES) or (next(iter(lists)) if len(lists) == 1 else "")
    if path in lists:
        inner = _columns([one for cell in lists[path] for one in cell if type(one) is dict])
        field = not shape.items and _item_field(inner, [*_ITEM_NAMES, "name", "title", "id"])
        return replace(shape, items=f"{path}.{field}" if field else path)
    path = path or _named(sample, LIST_NAMES + _ITEM_NAMES) or ""
    orders = sample.get(_named(sample.keys() - {path}, _ORDER_NAMES) or "", [])
    cells = [cell for cell in sample.get(path, ()) if type(cell) is str]
    # Commas in the names of goods make no list: that takes an item which stands in different cells.
    separator = find_delimiter(cells, ragged=True)
    pieces = [piece.strip() for cell in set(cells) if separator for piece in cell.split(separator)]
    if len(set(pieces)) < len(pieces) and len(set(map(spell, orders))) == len(orders):
        return replace(shape, items=path, separator=separator)
    return shape if shape.items else None


def _orders(shape: Shape, sample: Sample) -> Shape | None:
    order = shape.order or tuple(filter(None, [_named(sample, _ORDER_NAMES)]))
    others = {path: cells for path, cells in sample.items() if path not in order}
    items = shape.items or _item_field(others, _ITEM_NAMES + LIST_NAMES)
    return replace(shape, order=order, items=items) if order and items else None


def _matrix(shape: Shape, sample: Sample) -> Shape | None:
    marks = {path: {spell(cell).lower() for cell in sample[path]} - UNMARKED - _MARKED for path in sample}
    others = {path for path in sample if marks[path]}
    keys = {_named(others, [*_ORDER_NAMES, "id"]) or "", shape.time or ""}
    if shape.layout:  # quantities are marks too
        others = {path for path in others if not "".join(marks[path]).replace(".", "").isdigit()}
    elif len(sample) - len(others) < max(2, _MARKS_PER_NOTE * len(others - keys - {*list(sample)[:1]})):
        return None
    return replace(shape, order=tuple(keys | others))


def _wide(shape: Shape, sample: Sample) -> Shape | None:
    others = tuple(path for path in sample if not NUMBERED.fullmatch(folded(path)))
    if len(sample) - len(others) > 1:
        return replace(shape, order=others)
    keys = _named(sample, [*_ORDER_NAMES, "id"]) or "", shape.time or ""
    return replace(shape, order=keys) if shape.layout else None


def _if_chosen(shape: Shape, _: Sample) -> Shape | None:
    return shape if shape.layout else None


LAYOUTS: dict[Layout, tuple[Callable[[Shape, Sample], Shape | None], str]] = {
    Layout.lists: (_lists, "{0.items!r} lists the items of a basket"),
    Layout.orders: (_orders, "rows with the same {1} are a basket of {0.items!r}"),
    Layout.matrix: (_matrix, "each column is an item, and each row marks those of a basket"),
    Layout.wide: (_wide, "each row is a basket, with an item in each cell"),
    Layout.fields: (_if_chosen, "each row is a basket of field=value items"),
    Layout.lines: (_if_chosen, "each line is a basket"),
}


def settled(shape: Shape, events: list[Event]) -> Shape | None:
    """The first layout that fits these events and what the user has said."""
    sample = _columns(list(map(flatten, events)))
    for layout, (find, _) in LAYOUTS.items():
        if shape.layout in (None, layout) and (found := find(shape, sample)):
            return replace(found, layout=layout)
    return None
