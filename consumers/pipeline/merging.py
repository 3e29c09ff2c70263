"""The time by which a record takes its turn when sources are merged."""

import numpy as np
from numpy.typing import NDArray

LOOK_AHEAD = 3


def turns(times: NDArray[np.float64], *, at_end: bool) -> NDArray[np.float64]:
    """The time at which each record of one source goes, never falling, so that they stay in order.

    A record that is later than most of the next three goes with the earliest of them, so a wild timestamp
    neither parks its source nor drags it forward. Until the source ends, the last three get no turn yet.
    """
    if at_end:
        times = np.append(times, times[-1:].repeat(LOOK_AHEAD))
    own, a, b, c = times[:-3], times[1:-2], times[2:-1], times[3:]
    low = np.minimum(a, b)
    median = np.maximum(low, np.minimum(np.maximum(a, b), c))
    return np.maximum.accumulate(np.where(own > median, np.minimum(low, c), own))
