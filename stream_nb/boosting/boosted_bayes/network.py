"""Learned projections: one hidden layer over all the fields, for the slanted boundaries that cells miss.

Each number has two rows of input weights, for its rank and its deviation, and each category has one.
"""

import math

import numpy as np

from stream_nb.classifier.rows import Rows, claim
from stream_nb.features.hashing import find, mix, uniform
from stream_nb.features.kinds import NUMBER, TAGS
from stream_nb.features.lean import Array, part, vectorised
from stream_nb.features.records import Record, record_type

UNITS = 64
ROW_WIDTH = UNITS + 1  # the last is the row's decayed squared gradients
SIGNAL = record_type(key="i8", row="i8", level="f4", random="?")
SIGNALS_PER_VALUE = 2


@part
def _set(signal: Record, key: int, level: float, random: bool) -> None:
    signal.key, signal.level, signal.random = key, level, random


@part
def list_signals(values: Array, traits: Array, signals: Array, seed: int, tune: Record) -> int:
    _set(signals[0], seed, 1.0, True)
    count = 1
    for place in range(len(values)):
        value, trait = values[place], traits[place]
        if value.kind == NUMBER:
            _set(signals[count], mix(value.salt, 0), trait.deviation, True)
            count += 1
            if tune.rank_in:
                _set(signals[count], mix(value.salt, 1), 3.5 * tune.rank_in * (trait.rank - 0.5), True)
                count += 1
        elif value.kind < TAGS:
            _set(signals[count], mix(value.salt, value.token), tune.embed, False)
            count += 1
    return count


@vectorised
def score_network(
    lookup: Array, weights: Array, signals: Array, outputs: Array, hidden: Array, scores: Array
) -> None:
    units = len(hidden)
    for unit in range(units):
        hidden[unit] = 0
    for place in range(len(signals)):
        signal = signals[place]
        row = signal.row = find(lookup, signal.key)
        level = signal.level
        for unit in range(units):
            hidden[unit] += level * weights[row, unit]
    for unit in range(units):
        hidden[unit] = max(hidden[unit], np.float32(0))
    hidden[0] = 1
    for label in range(len(scores)):
        score = np.float32(0)
        for unit in range(units):
            score += outputs[label, unit] * hidden[unit]
        scores[label] = score


@part
def randomise(weights: Array, key: int, scale: float) -> None:
    for unit in range(UNITS):
        weights[unit] = (2 * uniform(mix(key, unit)) - 1) * scale


@vectorised
def learn_network(
    rows: Rows,
    signals: Array,
    outputs: Array,
    hidden: Array,
    blame: Array,
    residuals: Array,
    tick: int,
    tune: Record,
) -> None:
    weights, units, activity = rows.cells, len(hidden), np.float32(0)
    for unit in range(units):
        blame[unit] = 0
        activity += hidden[unit] * hidden[unit]
    for label in range(len(residuals)):
        residual = np.float32(residuals[label])
        squares = outputs[label, UNITS] = (
            outputs[label, UNITS] * tune.net_decay + residual**2 * activity / units
        )
        step = np.float32(tune.out_rate * residual / math.sqrt(squares + tune.net_floor))
        for unit in range(units):
            blame[unit] += residual * outputs[label, unit]
            outputs[label, unit] += step * hidden[unit]
    blame[0], square = 0, np.float32(0)
    for unit in range(units):
        blame[unit] = blame[unit] if hidden[unit] > 0 else np.float32(0)
        square += blame[unit] * blame[unit]
    spread = 1 / math.sqrt(len(signals))
    for place in range(len(signals)):
        signal = signals[place]
        row = signal.row or claim(rows, signal.key)
        if row == 0:
            continue
        if signal.row == 0 and signal.random:
            randomise(weights[row], signal.key, tune.net_init * spread)
        rows.tags[row].tick = tick
        rows.tags[row].hits += 1
        squares = weights[row, UNITS] = (
            weights[row, UNITS] * tune.net_decay + signal.level**2 * square / units
        )
        step = np.float32(
            4 * tune.net_rate * spread * signal.level / math.sqrt(squares + tune.net_floor / units)
        )
        for unit in range(units):
            weights[row, unit] += step * blame[unit]
