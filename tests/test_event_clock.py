import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.event_clock import NEVER, EventClock


def readings(times):
    return EventClock(max_jump=10, horizon=100).advance(times).tolist()


def test_the_clock_starts_at_the_fifth_event_whatever_the_wild_ones_say():
    assert readings([10**12, -(10**12), 1, 2, 3, 4]) == [NEVER] * 4 + [3, 4]


def test_a_leap_takes_five_events_in_a_row():
    assert readings([1] * 5 + [500] * 4 + [2] + [500] * 5)[4:] == [1] * 5 + [2] * 5 + [500]


def test_stragglers_do_not_turn_back_a_clock_that_more_events_agreed_with():
    assert readings([1000] * 50 + [0] * 51)[-2:] == [1000, 0]


@given(st.lists(st.sampled_from([0, 5, 12, 30, 300, 305, 2**62, -(2**63)]), max_size=60), st.integers(1, 7))
def test_readings_do_not_depend_on_batches_or_restarts(times, size):
    clock, pieces = EventClock(max_jump=10, horizon=100), [np.zeros(0, np.int64)]
    for start in range(0, len(times), size):
        pieces.append(clock.advance(times[start : start + size]))
        clock = EventClock.from_state(clock.to_state())
    assert np.concatenate(pieces).tolist() == readings(times)
