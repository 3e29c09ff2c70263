"""A batch of predicting and learning, in the form that the stages after a classifier read."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

NO_LABEL = -1


class Schedule(NamedTuple):
    """Step i answers an event if `predicts[i]`, and then learns the class `labels[i]` unless it is `NO_LABEL`.

    The stages keep what they made of an event in row i of arrays with one row a step. A label that comes
    late finds its event's row at `origins[i]`.
    """

    predicts: NDArray[np.bool_]
    labels: NDArray[np.int64]
    origins: NDArray[np.int64]
    known: NDArray[np.int64]
    """How many classes had been learned before step i."""
