"""The limits on one record. They are checked for a whole batch at once, since nearly every record passes."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from consumers.pipeline.paths import Event

MAX_RECORD_BYTES = 4 << 20
MAX_NESTING = 32
MAX_FIELDS = 10_000

Rejections = dict[int, tuple[str, str]]
"""The kind and reason of each dead letter, by row."""

_SMALLEST_FIELD = len('"":0,')


def oversized(values: list[Any], kinds: set[type]) -> Rejections:
    if kinds == {bytes} and max(map(len, values)) <= MAX_RECORD_BYTES:
        return {}
    return {
        row: ("limit", f"the record has {len(value):,} bytes, and the limit is {MAX_RECORD_BYTES:,}")
        for row, value in enumerate(values)
        if isinstance(value, bytes) and len(value) > MAX_RECORD_BYTES
    }


def too_complex(events: list[Event], texts: list[bytes] | None) -> Rejections:
    """The events with too many fields or levels. `texts` is their JSON, if all came as JSON."""
    suspects = _suspect_events(events) if texts is None else _suspect_texts(texts)
    return {row: ("limit", reason) for row in suspects if (reason := _excess(events[row]))}


def _suspect_texts(texts: list[bytes]) -> Iterable[int]:
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    # `[` and `{` differ in one bit.
    brackets = np.flatnonzero((np.frombuffer(b"".join(texts), np.uint8) | 0x20) == ord("{"))
    opened = np.diff(np.searchsorted(brackets, np.cumsum(lengths)), prepend=0)
    return np.flatnonzero((opened > MAX_NESTING) | (lengths > MAX_FIELDS * _SMALLEST_FIELD)).tolist()


def _suspect_events(events: list[Event]) -> Iterable[int]:
    kinds = set(map(type, chain.from_iterable(map(dict.values, events))))
    flat = dict not in kinds and list not in kinds
    return () if flat and max(map(len, events), default=0) <= MAX_FIELDS else range(len(events))


def _excess(event: Event) -> str | None:
    level: list[Any] = [event]
    fields = 0
    for _ in range(MAX_NESTING):
        below = []
        for holder in level:
            if type(holder) is dict:
                fields += len(holder)
                holder = holder.values()
            below += [member for member in holder if type(member) in (dict, list)]
        if fields > MAX_FIELDS:
            return f"the event has more than {MAX_FIELDS:,} fields"
        if not below:
            return None
        level = below
    return f"the event is nested more than {MAX_NESTING} levels deep"
