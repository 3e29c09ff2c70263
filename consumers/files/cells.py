"""The text of a table's cells as the values that the same rows would have in JSON.

How a column is read is settled by a fixed number of first rows, so nothing depends on where blocks are cut.
"""

import ast
import logging
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import orjson

from consumers.errors import UserError
from consumers.files.numbers import mark_shown, plain_number, readings
from consumers.files.options import MISSING, DecimalMark, ReadOptions, Wanted

NUMERIC_SHARE = 0.7
CELLS_REMEMBERED = 100_000

_BOOLEANS = {"true": True, "false": False}
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d{0,18}))(?:\.0+)?", re.ASCII)
_WITH_UNIT = re.compile(r"-?[\d.,]+ ?([^\W\d]{1,4}|°[CF]?)")
# Digits become 0, the rest of a number stays, and anything else becomes x.
_SHAPE = bytes(
    ord("0") if chr(byte) in "0123456789" else byte if chr(byte) in "+-.,eE;" else ord("x")
    for byte in range(256)
)
_log = logging.getLogger(__name__)


class Column(dict[str, Any]):
    """A column of text. As a dict, it remembers the value of each cell that it has read."""

    def __init__(self, name: str, missing: tuple[str, ...], capacity: int) -> None:
        self.name, self._missing, self._capacity = name, {"", *missing}, capacity

    def __missing__(self, cell: str) -> Any:
        if len(self) >= self._capacity:
            self.clear()
        text = unicodedata.normalize("NFC", cell.strip())
        value = None if text in self._missing else self._read(text)
        if len(cell) < 100:
            self[cell] = value
        return value

    def read_all(self, cells: Sequence[str]) -> list[Any]:
        return list(map(self.__getitem__, cells))

    def _read(self, text: str) -> Any:
        if text[0] in "[{":
            return _container(text)
        if text[0] in "-0123456789" and (number := plain_number(text)) is not None:
            return number
        return _BOOLEANS.get(text.lower(), text) if len(text) < 6 else text


class IdColumn(Column):
    def read_all(self, cells: Sequence[str]) -> list[Any]:
        """Ids never repeat, so a run of short whole numbers is parsed in one call, as a JSON array."""
        if "".join(cells).isdigit() and max(map(len, cells)) < 19 and self._missing.isdisjoint(cells):
            with suppress(orjson.JSONDecodeError):  # a leading zero, or digits of another script
                return list(orjson.loads(f"[{','.join(cells)}]"))
        return super().read_all(cells)

    def _read(self, text: str) -> Any:
        whole = _WHOLE.fullmatch(text)
        return int(whole[1]) if whole and abs(int(whole[1])) < 2**63 else text


class ListColumn(Column):
    separator: str

    def _read(self, text: str) -> Any:
        return [item for item in map(str.strip, text.split(self.separator)) if item]


class NumberColumn(Column):
    mark: DecimalMark | None
    """None if the file does not show it."""

    def read_all(self, cells: Sequence[str]) -> list[Any]:
        """A run of plain numbers is parsed in one call, as a JSON array."""
        text = ";".join(cells).encode()
        shape = b";" + text.translate(_SHAPE, b"-")
        foreign = [b"x", b";" + b"0" * 20, *_FOREIGN_MARKS[self.mark]]
        if self.in_bulk and not any(part in shape for part in foreign):
            text = b";%b;" % text.replace(b",", b".")
            text = text.replace(b";;", b";null;").replace(b";;", b";null;")
            with suppress(orjson.JSONDecodeError):
                numbers: list[Any] = orjson.loads(b"[%b]" % text[1:-1].replace(b";", b","))
                if len(numbers) == len(cells):
                    return numbers
        return super().read_all(cells)

    @cached_property
    def in_bulk(self) -> bool:
        """False where a number such as -999 stands for a missing value."""
        return not any(map(readings, self._missing.difference(MISSING)))

    def _read(self, text: str) -> Any:
        if self.mark is DecimalMark.point and (number := plain_number(text)) is not None:
            return number
        found = readings(text)
        if self.mark in found:
            return found[self.mark]
        if len(set(found.values())) > 1:
            either = " or ".join(map(str, found.values()))
            raise AmbiguousNumber(text, f"{text!r} in column {self.name!r} could be {either}")
        return next(iter(found.values())) if found else super()._read(text)


_FOREIGN_MARKS = {DecimalMark.point: [b","], DecimalMark.comma: [b"."], None: [b",", b"."]}


class AmbiguousNumber(UserError):
    def __init__(self, text: str, message: str) -> None:
        super().__init__(f"{message}. Say which with --decimal point or --decimal comma.")
        self.text = text


def _container(text: str) -> Any:
    """A list or an object, as JSON or as pandas prints it; else the text."""
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    if text.startswith(("['", "{'")):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return orjson.loads(orjson.dumps(ast.literal_eval(text)))
    return text


def plan_columns(
    names: list[str], sample: list[list[str]], delimiter: str, options: ReadOptions, wanted: Wanted
) -> list[Column]:
    """How to read each column, going by the first rows."""
    filled = [
        [text for row in sample if (text := row[index].strip()) and text not in options.missing]
        for index in range(len(names))
    ]
    numeric = {}
    for name, cells in zip(names, filled, strict=True):
        found = list(filter(None, map(readings, cells)))
        if name == wanted.id or name in options.split:
            continue
        if name in wanted.baskets:
            _warn_of_joined_items(name, cells)
        elif len(found) >= NUMERIC_SHARE * len(cells):
            numeric[name] = found
        elif name not in wanted.names:
            _warn_of_units(name, cells)
    file_mark = mark_shown(each for found in numeric.values() for each in found)
    # Semicolons are what spreadsheets use where a comma may be the decimal mark.
    usual_mark = {",": DecimalMark.point, ";": file_mark}.get(delimiter, file_mark or DecimalMark.point)

    columns: list[Column] = []
    for name in names:
        shared = (name, options.missing, CELLS_REMEMBERED // len(names) + 1)
        if name in numeric:
            columns.append(number := NumberColumn(*shared))
            number.mark = options.decimal or mark_shown(numeric[name]) or usual_mark
        elif name in options.split:
            columns.append(items := ListColumn(*shared))
            items.separator = options.split[name]
        else:
            columns.append(IdColumn(*shared) if name == wanted.id else Column(*shared))
    return columns


def _warn_of_units(name: str, cells: list[str]) -> None:
    units = {match and match[1] for match in map(_WITH_UNIT.fullmatch, cells)}
    if len(units) == 1 and None not in units and len(set(cells)) > len(cells) / 2:
        _log.warning(
            "Column %r is read as text, because its cells have a unit, as in %r. Remove it to get numbers.",
            name,
            cells[0],
        )


def _warn_of_joined_items(name: str, cells: list[str]) -> None:
    for separator in ";|,":
        if sum(separator in cell and cell[0] not in "[{" for cell in cells) > len(cells) / 4:
            remedy = f"If they are lists, add --split '{name}={separator}'."
            _log.warning("Each cell of column %r is read as one item. %s", name, remedy)
            return
