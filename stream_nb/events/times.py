"""The forms in which a caller of the library may give an event's time."""

from datetime import UTC, datetime

import numpy as np

Time = float | datetime | np.datetime64 | str
"""A number since 1970, a datetime or ISO 8601. One that has no zone is in UTC."""

SECONDS_BELOW, MILLISECONDS_BELOW, _MICROSECONDS_BELOW, NANOSECONDS_BELOW = 1e11, 1e14, 1e17, 1e20
"""The year 5138 in each unit. A number is read in the first unit in which it is earlier than that."""


def milliseconds(time: Time) -> int:
    """Since 1970.

    >>> one_minute = 60, datetime(1970, 1, 1, 0, 1), np.datetime64(60 * 10**9, "ns"), "1970-01-01T01:01+01:00"
    >>> set(map(milliseconds, one_minute))
    {60000}
    >>> {milliseconds(1_700_000_000 * 1000**power) for power in range(4)}
    {1700000000000}
    >>> milliseconds(np.datetime64("9999-12-31")) == milliseconds("9999-12-31")
    True
    """
    if isinstance(time, np.datetime64):
        since = float((time - np.datetime64(0, "s")) / np.timedelta64(1, "ms"))
        if not np.isnat(time):
            return round(since)
        time = since
    if isinstance(time, str):
        time = datetime.fromisoformat(time)
    if isinstance(time, datetime):
        return round(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000)
    if (size := abs(float(time))) < SECONDS_BELOW:
        return round(float(time) * 1000)
    if not size < NANOSECONDS_BELOW:
        raise ValueError(f"a time that is a number counts from 1970, which {time} cannot")
    return int(
        time // (1 if size < MILLISECONDS_BELOW else 1000 if size < _MICROSECONDS_BELOW else 1_000_000)
    )
