"""An event's time as profiles take it: perhaps missing, and believed only near the stream's."""

import numpy as np

from stream_nb.event_clock import NEVER, EventClock
from stream_nb.events.times import Time, milliseconds
from stream_nb.jit import Array
from stream_nb.profiles.history import DAY, HOUR

NO_TIME = 0
# An event's own time is believed this far from the stream's. It may be well ahead, as after a weekend's pause.
_MOST_BEHIND, _MOST_AHEAD = DAY, 7 * DAY
_THURSDAY = 3  # the weekday of 1 January 1970


def new_clock() -> EventClock:
    return EventClock(max_jump=HOUR, horizon=_MOST_BEHIND)


def stamp_of(time: Time | None) -> int:
    """In milliseconds, or `NO_TIME`."""
    return NO_TIME if time is None else milliseconds(time)


def believed(times: Array, clock: Array) -> Array:
    """Each time, or the clock's reading where the two are too far apart."""
    believable = (clock == NEVER) | ((times >= clock - _MOST_BEHIND) & (times <= clock + _MOST_AHEAD))
    return np.where(believable, times, clock)


def hour_and_weekday(times: Array) -> tuple[Array, Array]:
    """In UTC. Monday is 0."""
    return times // HOUR % 24, (times // DAY + _THURSDAY) % 7
