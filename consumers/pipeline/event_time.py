"""Reading an event's time."""

from datetime import UTC, datetime, timedelta
from typing import Any

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def epoch_milliseconds(value: Any) -> int | None:
    """From ISO 8601 (UTC if it names no zone) or a number since the epoch; None if it is neither.

    A number is seconds below 1e11, which is the year 5138, and then milli-, micro- and nanoseconds.
    """
    if isinstance(value, str):
        try:
            value = float(value) if value.replace(".", "", 1).isdecimal() else datetime.fromisoformat(value)
        except ValueError:
            return None
    if isinstance(value, datetime):
        return ((value if value.tzinfo else value.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND
    if type(value) not in (int, float) or not abs(value) < 1e20:
        return None
    size = abs(value)
    if size < 1e11:
        return round(float(value) * 1000)
    return int(value // (1 if size < 1e14 else 1000 if size < 1e17 else 1_000_000))
