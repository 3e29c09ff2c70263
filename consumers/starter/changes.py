"""Samples of change-data capture, in which an update or a delete is not a new event."""

import logging
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from consumers.config.supervision import NOTHING
from consumers.starter.survey import OPPOSITES, FieldSurvey, survey
from stream_nb.events.paths import Event, column
from stream_nb.events.spelling import spell

INSERTS, UPDATE = ("c", "r"), "u"
LONG_WAIT = 100_000
"""In events. A label is learned as it comes, unless silence has a meaning."""

_OPERATIONS = {*INSERTS, UPDATE, "d", "t", "m"}
# The operation's field, and one that shows it to be Debezium's. The last two are of unwrapped records.
_SIGNS = (
    ("payload.op", "payload.after"),
    ("op", "after"),
    ("payload.__op", "payload.__op"),
    ("__op", "__op"),
)
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4}){0,3}(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{4})")


_log = logging.getLogger(__name__)


@dataclass
class Changes:
    operation: str
    """The field that says what was done to the row."""
    records: list[Event]
    wait: int = LONG_WAIT
    assume: str | None = None
    """Set if updates bring the label."""

    def of(self, *operations: str) -> list[Event]:
        done = column(self.records, self.operation)
        return [record for record, one in zip(self.records, done, strict=True) if one in operations]

    @property
    def inserts(self) -> list[Event]:
        """Or all the records, in a sample that has none."""
        return self.of(*INSERTS) or self.records

    def fields(self, time_format: str | None) -> list[FieldSurvey]:
        """Those of the inserts. One that only updates fill in or vary is described with them."""
        later = {each.path: each for each in survey(self.of(*INSERTS, UPDATE), time_format)}
        first = survey(self.inserts, time_format)
        for each in first:
            texts = list(map(str, each.values))
            if texts and all(map(_BASE64.fullmatch, texts)) and any(text.endswith("=") for text in texts):
                _log.warning(
                    "`%s` looks like decimals in base64, which cannot be read without their scale. Give the "
                    "connector `decimal.handling.mode=double`, or its converter `schemas.enable=true`.",
                    each.path,
                )
        return [later.get(each.path, each) if len(each.counts) < 2 else each for each in first]

    def follow_label(self, id: str, label: str) -> None:
        """Find out whether updates bring the label, how late, and what it means if none does."""
        inserted: dict[str, tuple[int, str]] = {}
        before: Counter[str] = Counter()
        after: set[str] = set()
        longest = 0
        columns: list[Any] = [map(spell, column(self.records, path)) for path in (self.operation, id, label)]
        for operation, key, value in zip(*columns, strict=True):
            if operation in INSERTS:
                inserted[key] = len(inserted), value
            elif operation == UPDATE and value and key in inserted and value != inserted[key][1]:
                before[inserted[key][1]] += 1
                after.add(value)
                longest = max(longest, len(inserted) - inserted[key][0])
        if before:
            default = before.most_common(1)[0][0]
            self.assume = default or (OPPOSITES.get(min(after), "ok") if len(after) == 1 else NOTHING)
            self.wait = LONG_WAIT if self.assume == NOTHING else 2 * longest


def changes_in(records: list[Event]) -> Changes | None:
    for operation, sign in _SIGNS:
        done = set(map(spell, column(records, operation)))
        if done <= _OPERATIONS and any(column(records, sign)):
            return Changes(operation, records)
    return None
