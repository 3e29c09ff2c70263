"""Stages: tables over the cells of one field, or of a cross of several.

A cell's row is its decayed squared residuals, its total count, and then a Bayes count and a boosting
weight for each class.
"""

import math

import numpy as np

from stream_nb.boosting.boosted_bayes.panel import ABSENT
from stream_nb.classifier.rows import Rows, claim
from stream_nb.features.hashing import extend, find, mix, uniform
from stream_nb.features.kinds import NUMBER, TAGS
from stream_nb.features.lean import Array, part
from stream_nb.features.records import Record, record_type

COARSE, FINE, EXACT, WORDS, PAIRS, FOURS, SIXES = range(7)
GROUPS = 7
WIDEST = 6
CROSSES = 64
CROSS = record_type(
    key="i8", size="i8", bins="f8", seats=("u1", WIDEST), offsets=("f8", WIDEST), credit="f8", age="i8"
)
STAGE = record_type(key="i8", row="i8", group="i8")
STAGES_PER_VALUE = 3

_SQUARES, _TOTAL, _CLASSES = range(3)


def row_width(classes: int) -> int:
    return _CLASSES + 2 * classes


@part
def _set(stage: Record, key: int, group: int) -> None:
    stage.key, stage.group = key, group


@part
def list_stages(
    values: Array, fields: Array, traits: Array, crosses: Array, sitters: Array, stages: Array, tune: Record
) -> int:
    """Name the event's cell in each stage, the crosses first. Returns the number of stages."""
    for count in range(len(crosses)):
        cross = crosses[count]
        key = cross.key
        for part_ in range(cross.size):
            sitter = sitters[cross.seats[part_]]
            key = extend(key, sitter.token ^ int(sitter.rank * cross.bins + cross.offsets[part_]))
        _set(stages[count], mix(key, 0), PAIRS + count % 3)
    count = len(crosses)
    for place in range(len(values)):
        value, trait = values[place], traits[place]
        trait.stage = count
        if value.kind == NUMBER:
            _set(stages[count], mix(value.salt, int(trait.rank * 6 + 0.0123)), COARSE)
            _set(stages[count + 1], mix(value.salt, 8 + int(trait.rank * 24 + 0.4567)), FINE)
            count += 2
            if fields[value.slot].recurs and tune.exact and value.number == math.floor(value.number):
                _set(stages[count], mix(~value.salt, np.float64(value.number + 0.0).view(np.int64)), EXACT)
                count += 1
        else:
            _set(stages[count], mix(value.salt, value.token), WORDS if value.kind >= TAGS else EXACT)
            count += 1
    return count


@part
def score_stages(
    rows: Rows, stages: Array, rarity: Array, products: Array, inputs: Array, tune: Record
) -> None:
    """Set inputs[group] to each group's Bayes evidence, and add the boosting weights to inputs[GROUPS]."""
    cells, classes = rows.cells, inputs.shape[1]
    for group in range(GROUPS):
        for label in range(classes + 1):
            products[group, label] = 1.0
    for place in range(len(stages)):
        stages[place].row = find(rows.lookup, stages[place].key)
    for place in range(len(stages)):
        row, group = np.uint64(stages[place].row), np.uint64(stages[place].group)
        scale = 1 / (cells[row, _TOTAL] + tune.smooth)
        base = np.uint64(group == WORDS)
        for label in range(classes):
            ratio = (cells[row, _CLASSES + 2 * label] * rarity[base, label] + tune.smooth) * scale
            products[group, label] *= ratio
            inputs[GROUPS, label] += cells[row, _CLASSES + 2 * label + 1]
        products[group, classes] += 1
        if place % 32 == 31:
            _take_logs(products, inputs, False)
    _take_logs(products, inputs, True)
    for group in range(GROUPS):
        scale = 1 / math.sqrt(max(products[group, classes] - 1, 1.0))
        for label in range(classes):
            inputs[group, label] *= scale


@part
def _take_logs(products: Array, inputs: Array, last: bool) -> None:
    classes = inputs.shape[1]
    for group in range(GROUPS):
        for label in range(classes if products[group, classes] > 1 else 0):
            if last or not 1e-100 < products[group, label] < 1e100:
                inputs[group, label] += math.log(products[group, label])
                products[group, label] = 1.0


@part
def gain_of(cells: Array, stage: Record, rarity: Array, label: int) -> float:
    """How much likelier the cell's counts made the true class than the prior did, in about nats."""
    ratio = (cells[stage.row, _CLASSES + 2 * label] * rarity[0, label] + 4) / (cells[stage.row, _TOTAL] + 4)
    return math.log(ratio)


@part
def learn_stages(
    rows: Rows,
    stages: Array,
    crosses: Array,
    residuals: Array,
    label: int,
    weight: float,
    tick: int,
    tune: Record,
) -> None:
    cells, classes, square = rows.cells, len(residuals), 0.0
    for other in range(classes):
        square += residuals[other] ** 2
    step = tune.step / math.sqrt(len(stages))
    for place in range(len(stages)):
        row = np.uint64(stages[place].row or claim(rows, stages[place].key))
        if row == 0:
            continue
        rows.tags[row].tick = tick
        rows.tags[row].hits += 1
        squares = cells[row, _SQUARES] = cells[row, _SQUARES] * tune.decay + square / 2
        rate, total = step / math.sqrt(squares + tune.floor), cells[row, _TOTAL] + weight
        cells[row, _CLASSES + 2 * label] += weight
        fading, credit = tune.cap / max(total, tune.cap), 0.0
        cells[row, _TOTAL] = total * fading
        for other in range(classes):
            boost = cells[row, _CLASSES + 2 * other + 1]
            credit += boost * residuals[other] * (1 + boost * residuals[other] / 2)
            cells[row, _CLASSES + 2 * other] *= fading
            cells[row, _CLASSES + 2 * other + 1] = boost + rate * residuals[other]
        if place < len(crosses):
            cross = crosses[place]
            cross.age += 1
            cross.credit += (credit - cross.credit) / min(cross.age, 2000)


@part
def draw_cross(cross: Record, place: int, seats: Array, seated: int, key: int, tune: Record) -> None:
    """Cross 2, 4 or 6 different seats, favouring the weighty ones."""
    cross.key, cross.credit, cross.age = key, 0.0, 0
    cross.size = min(2 + 2 * (place % 3), seated)
    cross.bins = 8.0 if cross.size <= 2 else 5.0 if cross.size <= 4 else 4.0
    taken = 0
    for part_ in range(cross.size):
        choice, best = ABSENT, math.inf
        for seat in range(seated):
            wait = -math.log(1 - uniform(mix(key, 64 * part_ + seat))) / seats[seat].weight ** (
                2 * tune.favour
            )
            if not taken >> seat & 1 and (wait < best or choice == ABSENT):
                choice, best = seat, wait
        taken |= 1 << choice
        cross.seats[part_], cross.offsets[part_] = choice, uniform(mix(key, -1 - part_))


@part
def weakest_cross(crosses: Array, least_age: int) -> int:
    weakest = ABSENT
    for place in range(len(crosses)):
        if crosses[place].age >= least_age and (
            weakest < 0 or crosses[place].credit < crosses[weakest].credit
        ):
            weakest = place
    return weakest
