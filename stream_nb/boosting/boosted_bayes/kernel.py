"""One event through all the members of BoostedBayes."""

import math
from typing import NamedTuple

from stream_nb.boosting.boosted_bayes.mixer import INPUTS, Mixer, learn_mixer, mix_scores, softmax
from stream_nb.boosting.boosted_bayes.neighbours import (
    Window,
    clear_seat,
    find_nearest,
    learn_relief,
    locate,
    remember,
    rerank_seat,
    score_neighbours,
)
from stream_nb.boosting.boosted_bayes.network import (
    SIGNALS_PER_VALUE,
    learn_network,
    list_signals,
    randomise,
    score_network,
)
from stream_nb.boosting.boosted_bayes.panel import ABSENT, read_panel, review_panel, seat_of, weigh_seats
from stream_nb.boosting.boosted_bayes.stages import (
    GROUPS,
    STAGES_PER_VALUE,
    draw_cross,
    gain_of,
    learn_stages,
    list_stages,
    score_stages,
    weakest_cross,
)
from stream_nb.classifier.rows import Rows, lacks_room
from stream_nb.classifier.steps import run_steps
from stream_nb.features.binning import EDGES, observe, review_edges
from stream_nb.features.encoding import Features
from stream_nb.features.hashing import mix
from stream_nb.features.kinds import NUMBER, TAGS
from stream_nb.features.lean import Array, entry, part, vectorised
from stream_nb.features.records import record_type

# The mixer's inputs, after the groups of Bayes evidence.
BOOSTED, NETWORK, SHARP, BROAD, PRIOR, LAST_2, LAST_20, LAST_200 = range(GROUPS, INPUTS)
HEAD = record_type(tick="i8", seed="i8", seated="i8", drawn_for="i8", stages="i8", signals="i8")
# The rows of `rates`: the classes' shares of all events, of tags and words, and of the latest events.
RATES = 5
_SPANS = (2.0, 20.0, 200.0)


class Ensemble(NamedTuple):
    head: Array
    tune: Array
    rates: Array
    seats: Array
    crosses: Array
    cells: Rows
    projections: Rows
    outputs: Array
    window: Window
    mixer: Mixer
    # Scratch
    sitters: Array
    traits: Array
    stages: Array
    signals: Array
    rarity: Array
    products: Array
    hidden: Array
    residuals: Array


@vectorised
def _score(model: Ensemble, values: Array, fields: Array) -> None:
    head, tune, inputs, rates = model.head[0], model.tune[0], model.mixer.inputs, model.rates
    classes, seats = inputs.shape[1], model.seats[: head.seated]
    for member in range(INPUTS):
        for label in range(classes):
            inputs[member, label] = 0.0
    priors = model.residuals[0]
    for base in range(2):
        total = 0.0
        for label in range(classes):
            total += rates[base, label] + 0.5
        for label in range(classes):
            model.rarity[base, label] = total / (rates[base, label] + 0.5)
    for label in range(classes):
        prior = priors[label] = 1 / model.rarity[0, label]
        inputs[PRIOR, label] = inputs[BOOSTED, label] = math.log(prior)
        for span in range(3):
            inputs[LAST_2 + span, label] = math.log(rates[2 + span, label] / prior + (0.2, 0.1, 0.02)[span])

    read_panel(values, fields, model.seats, head.seated, model.sitters, model.traits)
    head.stages = list_stages(values, fields, model.traits, model.crosses, model.sitters, model.stages, tune)
    score_stages(model.cells, model.stages[: head.stages], model.rarity, model.products, inputs, tune)
    head.signals = list_signals(values, model.traits, model.signals, head.seed, tune)
    projections, signals = model.projections, model.signals[: head.signals]
    score_network(
        projections.lookup, projections.cells, signals, model.outputs, model.hidden[0], inputs[NETWORK]
    )
    locate(model.window.query, model.sitters, head.seated, values, model.traits, tune)
    size = int(tune.a) or 1024
    filled = min(head.tick, size)
    if filled and head.seated:
        find_nearest(model.window, seats, filled, (head.tick - 1) % size, tune)
        score_neighbours(model.window, filled, priors, inputs[SHARP], inputs[BROAD], tune)
    for label in range(classes):
        model.residuals[0, label] = inputs[BOOSTED, label] + tune.joint * inputs[NETWORK, label]
        model.residuals[1, label] = inputs[NETWORK, label]
        inputs[BOOSTED, label] = model.residuals[0, label]
    mix_scores(model.mixer, tune)


@part
def _predict(
    model: Ensemble, features: Features, probabilities: Array, receipt: Array, evidence: Array
) -> None:
    _score(model, features.values[: features.reading[0].values], features.fields)
    for label in range(len(model.mixer.chances)):
        probabilities[label] = model.mixer.chances[label]
    for place in range(min(len(receipt), len(model.mixer.receipt))):
        receipt[place] = model.mixer.receipt[place]


@part
def _rows_lacking(model: Ensemble, features: Features) -> int:
    values = features.reading[0].values
    needed: int = len(model.crosses) + STAGES_PER_VALUE * values
    lacking = lacks_room(model.cells, needed) or lacks_room(model.projections, needed)
    return needed if lacking else 0


@part
def _learn(
    model: Ensemble, features: Features, label: int, weight: float, receipt: Array, scored: bool
) -> None:
    head, tune, rates = model.head[0], model.tune[0], model.rates
    values, fields = features.values[: features.reading[0].values], features.fields
    if not scored:
        _score(model, values, fields)
    learn_mixer(
        model.mixer, receipt if len(receipt) and receipt[0] else model.mixer.receipt, label, weight, tune
    )
    for member in range(2):
        residuals = model.residuals[member]
        softmax(residuals)
        for other in range(len(residuals)):
            residuals[other] = weight * ((other == label) - residuals[other])
    words = 0
    for place in range(len(values)):
        if values[place].kind < TAGS:
            trait = model.traits[place]
            trait.gain = gain_of(model.cells.cells, model.stages[trait.stage], model.rarity, label)
        else:
            words += 1
    size = int(tune.a) or 1024
    if tune.relief:
        learn_relief(model.window, model.seats[: head.seated], min(head.tick, size), label, tune)
    remember(model.window, head.tick % size, model.sitters, head.seated, values, label)
    head.tick += 1
    stages, signals = model.stages[: head.stages], model.signals[: head.signals]
    learn_stages(model.cells, stages, model.crosses, model.residuals[0], label, weight, head.tick, tune)
    hidden, blame = model.hidden[0], model.hidden[1]
    learn_network(
        model.projections, signals, model.outputs, hidden, blame, model.residuals[1], head.tick, tune
    )

    for other in range(rates.shape[1]):
        hit = other == label
        rates[0, other] = rates[0, other] * (1 - 1 / tune.prior_span) + weight * hit
        rates[1, other] = rates[1, other] * (1 - 1 / tune.prior_span) + weight * hit * words
        for span in range(3):
            rates[2 + span, other] += (hit - rates[2 + span, other]) / min(head.tick, _SPANS[span])

    changed = review_panel(values, fields, model.seats, head, model.traits, model.sitters)
    for seat in range(head.seated if changed else 0):
        if changed >> seat & 1:
            clear_seat(model.window, seat)
    for place in range(len(values)):
        value = values[place]
        field = fields[value.slot]
        if value.kind == NUMBER and observe(field, value.number, value.salt) and review_edges(field, EDGES):
            seat = seat_of(field, model.seats, head.seated)
            if seat != ABSENT:
                rerank_seat(model.window, seat, min(head.tick, size), field.edges, tune)
    if changed or head.tick % 16 == 0:
        weigh_seats(model.seats, head.seated, tune)
    first, stop = 0, 0
    if head.seated > head.drawn_for * 1.5:
        head.drawn_for, stop = head.seated, len(model.crosses)
    elif head.tick % int(tune.renew) == 0:
        first = weakest_cross(model.crosses, min(head.tick // 4, 2000))
        stop = first + (first != ABSENT)
    for place in range(first, stop):
        draw_cross(
            model.crosses[place], place, model.seats, head.seated, mix(head.seed + place, head.tick), tune
        )


@entry
def run(classes: int, steps: int, features: int, model: int, data: bytes, start: int) -> int:
    return run_steps(classes, steps, features, model, data, start, _predict, _rows_lacking, _learn)
