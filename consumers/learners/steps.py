"""The order in which a supervised learner predicts and learns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from consumers.learners.base import Batch
from stream_nb.features.packing import pack_events


@dataclass(slots=True)
class Steps:
    """Step i answers `events[i]` if `predicts[i]`, and then learns `labels[i]` unless that is None."""

    events: list[bytes]
    labels: list[Any]
    predicts: NDArray[np.bool_]
    origins: NDArray[np.int64]
    """For each step, the one whose row holds what was made of its event when it was answered."""
    seqs: Sequence[int]
    """For each step, the record that caused it."""
    rows: slice
    """The rows of the batch that the predicting steps answer, in order."""


def inline_steps(batch: Batch, labels: list[Any]) -> Steps:
    """Every event is answered and then, if it carries its label, learned."""
    count = len(labels)
    return Steps(
        pack_events(batch.features),
        labels,
        np.ones(count, np.bool_),
        np.arange(count),
        batch.seqs,
        slice(0, count),
    )
