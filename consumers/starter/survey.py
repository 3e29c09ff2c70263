"""What the fields of a sample are like."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise, product
from typing import Any

from consumers.files.numbers import plain_number
from consumers.pipeline.event_time import DAY_OR_MONTH, doubt, epoch_milliseconds, why_unread
from stream_nb.events.paths import flatten

NUMERIC_SHARE = 0.8
WORDS_OF_TEXT = 5
OPPOSITES = {"true": "false", "1": "0", "yes": "no", "Y": "N", "ok": "other"}
"""What silence is taken to mean where all labels have one class. For any other class, it means `ok`."""
_UNIQUE_SHARE = 0.98
_MOST_DISTINCT_IF_REPEATING = 0.9

_CODE_WORDS = {"id", "code", "zip", "zipcode", "postcode", "sku", "mcc", "port", "version", "ver"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "at", "on", "created", "epoch"}
_YEARS = ("%Y", "%y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_SHARE_IN_ORDER = 0.8
_STRAY_SHARE = 0.01  # of times that are missing or unreadable, whose events become dead letters
_YEAR_1990 = 631_152_000_000
_PADDED = re.compile(r"0\d+")


@dataclass
class FieldSurvey:
    path: str
    values: list[Any]
    """Of the events that have one."""
    share: float
    """Of the events that have a value."""
    offered_format: str | None = None
    """A time format to try before any other."""

    @cached_property
    def words(self) -> list[str]:
        """Of the last part of the path: `orderID`, `order_id` and `Order Id` all give order, id."""
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.path.rpartition(".")[2])
        return re.findall(r"[^\W_]+", name.lower()) or [""]

    @cached_property
    def counts(self) -> Counter[Any]:
        """Of the values, or of the items of a list."""
        items = (item for value in self.values for item in (value if isinstance(value, list) else [value]))
        return Counter(item for item in items if isinstance(item, str | int | float))

    @cached_property
    def numbers(self) -> list[int | float]:
        read = (plain_number(value) if isinstance(value, str) else value for value in self.values)
        return [number for number in read if type(number) in (int, float)]  # type: ignore[misc]

    @cached_property
    def kind(self) -> str:
        """A type of the classifiers, or `code` for a category that they would take for a number."""
        texts = [value for value in self.values if isinstance(value, str)]
        total = len(self.values)
        if not total:
            return "empty"
        if sum(isinstance(value, list) for value in self.values) > total / 2:
            return (
                "list" if any(isinstance(item, float) for item in self.counts) or not self.counts else "tags"
            )
        if all(isinstance(value, bool) for value in self.values):
            return "boolean"
        padded = sum(map(bool, map(_PADDED.fullmatch, texts)))
        if self.numbers and len(self.numbers) + padded >= NUMERIC_SHARE * total:
            whole = all(isinstance(number, int) for number in self.numbers)
            return "code" if (whole and padded) or self.words[-1] in _CODE_WORDS else "number"
        wordy = sum(len(text.split()) for text in texts) >= WORDS_OF_TEXT * total
        return "text" if wordy and len(self.counts) > total / 2 else "category"

    @property
    def named_like_a_time(self) -> bool:
        return not _TIME_WORDS.isdisjoint(self.words)

    @cached_property
    def time_formats(self) -> list[str | None]:
        """Those that read nearly all of its values as times, and no fewer than any other does.

        None stands for the forms that need no format."""
        if not self.values:
            return []
        if self.offered_format and self._best_of([self.offered_format]):
            return [self.offered_format]
        if not (date := DAY_OR_MONTH.match(str(self.values[len(self.values) // 2]))):
            return self._best_of([None])
        patterns = (
            date[1].join((*order, year)) + clock
            for order, year, clock in product((("%d", "%m"), ("%m", "%d")), _YEARS, _CLOCKS)
        )
        return self._best_of(patterns)

    def _best_of(self, forms: Iterable[str | None]) -> list[str | None]:
        allowed = int(_STRAY_SHARE * len(self.values))
        strays = {}
        for form in forms:
            unread = (one for one in self.values if (epoch_milliseconds(one, form) or 0) <= _YEAR_1990)
            strays[form] = len(list(islice(unread, allowed + 1)))
        fewest = min(allowed, *strays.values())
        return [form for form, count in strays.items() if count == fewest]

    @property
    def time_format(self) -> str | None:
        return self.time_formats[0] if len(self.time_formats) == 1 else None

    @cached_property
    def _may_be_a_time(self) -> bool:
        """Under another name, it must hold dates that mostly rise, which dates of birth do not."""
        if self.named_like_a_time:
            return True
        if self.kind not in ("category", "text") or len(self.counts) < 2:
            return False
        readings = ([epoch_milliseconds(one, form) or 0 for one in self.values] for form in self.time_formats)
        return any(
            sum(earlier <= later for earlier, later in pairwise(times)) >= _SHARE_IN_ORDER * len(times)
            for times in readings
        )

    @property
    def is_time(self) -> bool:
        return self.share >= 1 - _STRAY_SHARE and self._may_be_a_time and len(self.time_formats) == 1

    @property
    def time_doubt(self) -> str | None:
        """Why its values, which look like times, cannot be read without a format."""
        if not self.values or not self._may_be_a_time or self.time_format:
            return None
        if len(self.time_formats) > 1:
            either = " or ".join(f'"{form}"' for form in self.time_formats)
            return (
                f"may have the day or the month first. Run `init` again with --time-format {either}, "
                "which becomes `input.time_format`"
            )
        if all(DAY_OR_MONTH.match(str(value)) for value in self.values):
            return why_unread(self.values[0], None)
        return doubt(self.values)

    @property
    def is_unique(self) -> bool:
        """Nearly: a producer may have sent a few events twice."""
        return (
            self.share == 1 and self.kind != "tags" and len(self.counts) >= _UNIQUE_SHARE * len(self.values)
        )

    @property
    def repeats(self) -> bool:
        """Whether a fair share of its values came before."""
        return len(self.counts) <= _MOST_DISTINCT_IF_REPEATING * len(self.values)

    @property
    def has_fractions(self) -> bool:
        return any(number != int(number) for number in self.numbers)


def survey(events: list[dict[str, Any]], time_format: str | None = None) -> list[FieldSurvey]:
    """The fields, in the order of their first appearance."""
    values: dict[str, list[Any]] = defaultdict(list)
    for event in events:
        for path, value in flatten(event).items():
            values[path] += [] if value is None or value == "" else [value]
    return [FieldSurvey(path, found, len(found) / len(events), time_format) for path, found in values.items()]
