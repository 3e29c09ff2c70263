"""Quantile edges of a number, from a seeded reservoir sample. Only order matters, so scale and outliers don't.

A `field` here is any record with the columns of `BINNING`, all zero at first.
"""

import math

from stream_nb.features.hashing import mix, uniform
from stream_nb.features.lean import Array, part
from stream_nb.features.records import Record

EDGES = 32
BINS = EDGES + 1
SAMPLE = 256
BINNING = {
    "numbers": "i8",
    "next_review": "i8",
    "edge_count": "i8",
    "edges": ("f8", EDGES),
    "sample": ("f8", SAMPLE),
}

_HORIZON = 8192  # the sample stands for about this many recent values
_SETTLED = 2048  # from here on, the edges move only if the values have
_MOVED = 0.14  # two samples of one distribution differ this much about once in 100 times


@part
def bin_of(edges: Array, number: float) -> int:
    """The bin of a number, below `BINS`. A value that fills several edges has a bin to itself."""
    below = 0
    for edge in range(EDGES):
        below += edges[edge] < number
    return below + (below + 1 < EDGES and edges[below + 1] == number)


@part
def observe(field: Record, number: float, seed: int) -> bool:
    """Offer a number to the sample. Returns whether it is time to call `review_edges`."""
    place = field.numbers
    field.numbers += 1
    if place >= SAMPLE:
        place = int(uniform(mix(seed, place)) * min(field.numbers, _HORIZON))
    if place < SAMPLE:
        field.sample[place] = number
    due: bool = field.numbers >= field.next_review
    return due


@part
def review_edges(field: Record, fewest: int) -> bool:
    """Sort the sample, and move the edges to its quantiles if they are out of date. Returns whether they moved.

    There are `fewest` edges at first, and more as values arrive to fill the bins.
    """
    sample, size = field.sample, min(field.numbers, SAMPLE)
    field.next_review = field.numbers + min(1 + field.numbers // 2, 2 * SAMPLE)
    for unsorted in range(1, size):
        number, place = sample[unsorted], unsorted
        while place and sample[place - 1] > number:
            sample[place] = sample[place - 1]
            place -= 1
        sample[place] = number
    if field.numbers > _SETTLED and not _has_moved(field):
        return False
    count = min(max(int(math.sqrt(field.numbers)), fewest), EDGES)
    field.edge_count = count
    for edge in range(EDGES):
        field.edges[edge] = sample[(edge + 1) * size // (count + 1)] if edge < count else math.inf
    return True


@part
def _has_moved(field: Record) -> bool:
    """Whether any edge lies far from its quantile of the sorted sample."""
    slack = int(_MOVED * SAMPLE)
    for edge in range(EDGES):
        place = (edge + 1) * SAMPLE // BINS
        if place >= slack and field.edges[edge] < field.sample[place - slack]:
            return True
        if place + slack < SAMPLE and field.edges[edge] > field.sample[place + slack]:
            return True
    return False
