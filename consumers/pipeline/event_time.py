"""Reading an event's time. One that names no zone is in UTC, and day and month are never guessed."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import numpy as np

from consumers.config.input import TIME_UNITS
from stream_nb.events.times import MILLISECONDS_BELOW, NANOSECONDS_BELOW, SECONDS_BELOW, milliseconds

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_DAY = 86_400_000
_SPREADSHEET_1970, _SPREADSHEET_1990, _SPREADSHEET_2100 = 25_569, 32_874, 73_051
_LONGEST_TEXT = 100
_TEXTS_REMEMBERED = 4096

_NUMBER = re.compile(r"-?\d+(\.\d*)?")
_COMPACT = re.compile(r"((?:199|20\d)\d{5})(\d\d|\d{4}|\d{6})?(?:(?<=\d{14})\.?(\d+))?")
_COMPACT_SIZES = (12, 14, 17)
_ZONE = re.compile(r" ?(?:(?:UTC|GMT)? ?([-+]\d\d:?\d\d)(?: [A-Z]+| \(.*\))?|UTC|GMT)$")
_YEAR_FIRST = re.compile(r"\d{4}[-/.](\d\d?)[-/.]\d")
_NAMED_MONTH = re.compile(
    r"(?=.*(?<![-+\d])\d{4}|.*[a-z]-\d{4}).*(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)", re.I
)
DAY_OR_MONTH = re.compile(r"\d\d?([-/.])\d\d?\1\d\d")


def epoch_column(values: list[Any], form: str | None = None) -> list[Any]:
    """`epoch_milliseconds` of each value."""
    kinds = set(map(type, values)) if form is None else set()
    if float in kinds and kinds <= {int, float}:
        with suppress(OverflowError):
            if np.abs(seconds := np.fromiter(values, np.float64, len(values))).max() < SECONDS_BELOW:
                return list(np.rint(seconds * 1000).astype(np.int64).tolist())
    if kinds == {int}:
        low, high = min(values), max(values)
        if low >= 10**12 and high < 10**13:  # no compact date has 13 digits
            return values
        if low >= 0 and high < SECONDS_BELOW:
            return [value * 1000 for value in values]
    return [epoch_milliseconds(value, form) for value in values]


def epoch_milliseconds(value: Any, form: str | None = None) -> int | None:
    """From a time in the `form` of `input.time_format`, or in any that leaves no doubt; else None."""
    if form is not None:
        return _in_form(value, form) if type(value) in (str, int, float) else None
    if type(value) is str:
        if not _NUMBER.fullmatch(value):
            try:
                return _since_epoch(datetime.fromisoformat(value))
            except ValueError:
                return _written(value) if len(value) <= _LONGEST_TEXT else None
        value = int(value) if value.isdecimal() and len(value) <= _LONGEST_TEXT else float(value)
    if type(value) not in (int, float) or not (size := abs(value)) < NANOSECONDS_BELOW:
        return None
    # Since the epoch, these would be in the summer of 1976 or after the year 2600.
    compact = size >= SECONDS_BELOW and len(str(int(value))) in _COMPACT_SIZES
    return (compact and _compact(str(value))) or milliseconds(value)


def _since_epoch(moment: datetime) -> int:
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND


def _compact(digits: str) -> int | None:
    """From 20260301, with as much of the time of day as follows."""
    if parts := _COMPACT.fullmatch(digits):
        with suppress(ValueError):
            return _since_epoch(datetime.fromisoformat(f"{parts[1]}T{parts[2] or '':0<6}.{parts[3] or 0}"))
    return None


@lru_cache(_TEXTS_REMEMBERED)
def _in_form(value: str | float, form: str) -> int | None:
    with suppress(ValueError, OverflowError):
        if form not in TIME_UNITS:
            return _since_epoch(datetime.strptime(str(value), form))
        time = round(float(value) * TIME_UNITS[form]) - (_SPREADSHEET_1970 * _DAY if form == "excel" else 0)
        return time if abs(time) < MILLISECONDS_BELOW else None
    return None


@lru_cache(_TEXTS_REMEMBERED)
def _written(text: str) -> int | None:
    """From a text that begins with the year, or has it and names the month."""
    text = _ZONE.sub(r"\1", text.strip("[] "))
    year_first = _YEAR_FIRST.match(text)
    with suppress(ValueError):
        return _since_epoch(datetime.fromisoformat(text.replace("/", "-")))
    if year_first or _NAMED_MONTH.match(text):
        from dateutil.parser import parse

        with suppress(ValueError, ArithmeticError):
            # A web server's log has a colon between the date and the time.
            moment = parse(re.sub(r"(?<=/\d{4}):", " ", text), default=datetime(1, 1, 1), tzinfos=_offset)
            if moment.year > 1 and (not year_first or moment.month == int(year_first[1])):
                return _since_epoch(moment)
    return None


def _offset(name: str | None, seconds: int | None) -> Any:
    if name and seconds is None:
        raise ValueError("a name such as CST stands for several zones")
    return seconds


def why_unread(value: Any, form: str | None) -> str:
    if value is None:
        return "is missing"
    if form is not None:
        return f"does not fit the time format {form}"
    if isinstance(value, str) and (date := DAY_OR_MONTH.match(value)):
        day_first, month_first = (date[1].join(order) for order in (("%d", "%m", "%Y"), ("%m", "%d", "%Y")))
        return (
            f"may have the day or the month first. {_advice(day_first, month_first)}, with %H:%M for a time"
        )
    return "is neither ISO 8601 nor a time since the epoch. Give its pattern in `input.time_format`"


def doubt(values: list[Any]) -> str | None:
    """Why a stream that starts with these times may not count seconds, though any one of them could."""
    texts = [str(value) for value in values if value is not None]
    if not texts or not all(map(_NUMBER.fullmatch, texts)):
        return None
    if all(_SPREADSHEET_1990 <= float(text) < _SPREADSHEET_2100 for text in texts):
        return f"holds numbers such as {texts[0]}, which may be a spreadsheet's dates. {_advice('excel', 'seconds')}"
    for size, pattern in ((8, "%Y%m%d"), (10, "%Y%m%d%H")):
        if all(len(text) == size and _compact(text) is not None for text in texts):
            return f"holds numbers such as {texts[0]}, which may be dates. {_advice(pattern, 'seconds')}"
    return None


def _advice(one: str, other: str) -> str:
    return f'Set `input.time_format` (--time-format in `init` and `mine`) to "{one}" or "{other}"'
