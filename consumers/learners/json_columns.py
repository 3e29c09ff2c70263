"""Writing many JSON objects of one shape.

Each column is turned into JSON at once and a template joins them, at half the cost of a dict for each record.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

_KEYS_REMEMBERED = 4096


class Fields:
    """Members of a JSON object, for many records: a template, and a column of JSON for each gap in it."""

    def __init__(self) -> None:
        self.templates: list[bytes] = []
        self.columns: list[Iterable[Any]] = []

    def add(self, name: str, column: Iterable[Any], gap: bytes = b"%b") -> "Fields":
        self.templates.append(_key(name) + gap)
        self.columns.append(column)
        return self

    def add_values(self, name: str, values: Iterable[Any]) -> "Fields":
        return self.add(name, map(orjson.dumps, values))

    def add_constant(self, name: str, value: Any) -> "Fields":
        self.templates.append(_key(name) + _literal(value))
        return self

    def add_choices(self, name: str, choices: Sequence[Any], chosen: NDArray[Any]) -> "Fields":
        return self.add(name, map(list(map(orjson.dumps, choices)).__getitem__, chosen.tolist()))

    def add_numbers(self, name: str, numbers: NDArray[Any]) -> "Fields":
        """NaN and infinity become null."""
        text = orjson.dumps(np.ascontiguousarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY)
        return self.add(name, text[1:-1].split(b","))

    def add_table(self, name: str, keys: Sequence[str], table: NDArray[np.float64]) -> "Fields":
        """An object with a key for each column of the table."""
        inner = Fields()
        for index, key in enumerate(keys):
            inner.add_numbers(key, table[:, index])
        return self.add_object(name, inner)

    def add_object(self, name: str, inner: "Fields") -> "Fields":
        self.templates.append(_key(name) + b"{" + b",".join(inner.templates) + b"}")
        self.columns += inner.columns
        return self

    def extend(self, other: "Fields") -> "Fields":
        self.templates += other.templates
        self.columns += other.columns
        return self

    def objects(self) -> list[bytes]:
        template = b"{" + b",".join(self.templates) + b"}"
        return list(map(template.__mod__, zip(*self.columns, strict=False)))


@lru_cache(_KEYS_REMEMBERED)
def _key(name: str) -> bytes:
    return _literal(name) + b":"


def _literal(value: Any) -> bytes:
    return orjson.dumps(value).replace(b"%", b"%%")
