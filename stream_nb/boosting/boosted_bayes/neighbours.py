"""A Parzen-window Bayes member: the classes of the recent events nearest to this one on the panel."""

import math
from typing import NamedTuple

import numpy as np

from stream_nb.boosting.boosted_bayes.panel import ABSENT
from stream_nb.features.binning import deviation_of, rank_of
from stream_nb.features.hashing import uniform
from stream_nb.features.kinds import NUMBER
from stream_nb.features.lean import Array, part, vectorised
from stream_nb.features.records import Record

WINDOW = 4096
CANDIDATES = 32
_MISSING = -9.0


class Window(NamedTuple):
    points: Array  # seats x events
    numbers: Array  # what the points of numeric seats were made from, else NaN
    labels: Array
    # Scratch
    query: Array
    distances: Array
    codes: Array  # the distances, seen as integers
    nearest: Array


@part
def _coordinate(rank: float, deviation: float, tune: Record) -> float:
    return rank * (1 - tune.near_z) + deviation / 3.5 * tune.near_z


@part
def locate(query: Array, sitters: Array, seated: int, values: Array, traits: Array, tune: Record) -> None:
    """Numbers lie near 0 to 1. Categories lie far apart, and a distance along one seat is capped."""
    for seat in range(seated):
        place = sitters[seat].value
        if place == ABSENT:
            query[seat] = _MISSING
        elif values[place].kind == NUMBER:
            query[seat] = _coordinate(traits[place].rank, traits[place].deviation, tune)
        else:
            query[seat] = 9 + math.floor(uniform(sitters[seat].token) * 2**23)


@vectorised
def find_nearest(window: Window, seats: Array, filled: int, newest: int, tune: Record) -> None:
    """Set `nearest` to the nearest event of each residue modulo CANDIDATES: nearly the nearest of all, unsorted."""
    points, distances, nearest = window.points, window.distances, window.nearest
    cap, ageing = np.float32(tune.near_cat), np.float32(tune.near_age / filled)
    for event in range(filled):
        distances[event] = ageing * np.float32(newest - event + (filled if event > newest else 0))
    for seat in range(len(seats)):
        here, weight = window.query[seat], np.float32(seats[seat].weight)
        for event in range(filled):
            gap = abs(points[seat, event] - here)
            distances[event] += weight * (gap if gap < cap else cap)
    for candidate in range(len(nearest)):
        nearest[candidate] = 2**31 - 1
    for start in range(0, filled, CANDIDATES):
        codes = window.codes[start:]
        for candidate in range(min(len(nearest), filled - start)):
            code = np.int32(codes[candidate] & -WINDOW | start + candidate)
            nearest[candidate] = min(nearest[candidate], code)


@part
def score_neighbours(
    window: Window, filled: int, priors: Array, sharp: Array, broad: Array, tune: Record
) -> None:
    count, least = min(filled, CANDIDATES), 1e9
    for candidate in range(count):
        least = min(least, window.distances[window.nearest[candidate] & WINDOW - 1])
    margin = tune.near_eps * tune.near_cat
    for candidate in range(count):
        event = window.nearest[candidate] & WINDOW - 1
        closeness = ((least + margin) / (window.distances[event] + margin)) ** 2
        broad[window.labels[event]] += closeness
        sharp[window.labels[event]] += closeness**4
    for label in range(len(priors)):
        sharp[label] = math.log(sharp[label] + tune.near_smooth * 2 / len(priors))
        broad[label] = math.log(broad[label] + tune.near_smooth * 20 * priors[label])


@part
def learn_relief(window: Window, seats: Array, filled: int, label: int, tune: Record) -> None:
    """Neighbourhood components: more weight to the seats on which the wrong neighbours are the farther."""
    count, least = min(filled, CANDIDATES), 1e9
    hit = miss = -1
    for candidate in range(count):
        event = window.nearest[candidate] & WINDOW - 1
        if window.labels[event] == label:
            if hit < 0 or window.distances[event] < window.distances[hit]:
                hit = event
        elif miss < 0 or window.distances[event] < window.distances[miss]:
            miss = event
    if hit < 0 or miss < 0:
        return
    margin = tune.near_eps * tune.near_cat
    near, far = window.distances[hit] + margin, window.distances[miss] + margin
    doubt = near**4 / (near**4 + far**4)
    doubt *= 1 - doubt
    for seat in range(len(seats)):
        here = window.query[seat]
        push = min(abs(window.points[seat, miss] - here), tune.near_cat) / far
        push -= min(abs(window.points[seat, hit] - here), tune.near_cat) / near
        relief = seats[seat].relief * 0.9999 + tune.relief * doubt * push * seats[seat].weight * len(seats)
        seats[seat].relief = max(-3.0, min(relief, 3.0))


@part
def remember(window: Window, event: int, sitters: Array, seated: int, values: Array, label: int) -> None:
    window.labels[event] = label
    for seat in range(seated):
        place = sitters[seat].value
        window.points[seat, event] = window.query[seat]
        window.numbers[seat, event] = math.nan if place == ABSENT else values[place].number


@part
def clear_seat(window: Window, seat: int) -> None:
    for event in range(WINDOW):
        window.points[seat, event], window.numbers[seat, event] = _MISSING, math.nan


@part
def rerank_seat(window: Window, seat: int, filled: int, edges: Array, tune: Record) -> None:
    for event in range(filled):
        number = window.numbers[seat, event]
        if not math.isnan(number):
            window.points[seat, event] = _coordinate(
                rank_of(edges, number), deviation_of(edges, number), tune
            )
