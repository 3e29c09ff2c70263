"""The mixer: a softmax over the members' scores, whose weights a Kalman filter tracks.

A receipt is a block for each of the likeliest classes: the class plus 1, then the members' scores for it.
"""

import math
from typing import NamedTuple

from stream_nb.features.lean import Array, part
from stream_nb.features.records import Record

INPUTS = 15
BLOCK = INPUTS + 1
MOST_BLOCKS = 8


class Mixer(NamedTuple):
    weights: Array
    covariance: Array
    # Scratch
    inputs: Array  # inputs x classes
    receipt: Array
    chances: Array
    contrast: Array
    gain: Array


@part
def softmax(scores: Array) -> None:
    top, total = -math.inf, 0.0
    for label in range(len(scores)):
        top = max(top, scores[label])
    for label in range(len(scores)):
        scores[label] = math.exp(scores[label] - top)
        total += scores[label]
    for label in range(len(scores)):
        scores[label] /= total


@part
def mix_scores(mixer: Mixer, tune: Record) -> None:
    """Set `chances` and `receipt` from `inputs`."""
    inputs, chances, classes = mixer.inputs, mixer.chances, len(mixer.chances)
    for label in range(classes):
        chances[label] = 0.0
    for member in range(INPUTS):
        top = -math.inf
        for label in range(classes):
            top = max(top, inputs[member, label])
        for label in range(classes):
            behind = top - inputs[member, label]
            if int(tune.off) >> member & 1:
                behind = 0.0
            inputs[member, label] = -behind / (1 + behind / tune.squash)
            chances[label] += mixer.weights[member] * inputs[member, label]
    softmax(chances)
    ceiling, last = 2.0, -1
    for block in range(min(classes, MOST_BLOCKS)):
        chosen = block
        if classes > MOST_BLOCKS:
            best = -1.0
            for label in range(classes):
                chance = chances[label]
                if chance > best and (chance < ceiling or (chance == ceiling and label > last)):
                    chosen, best = label, chance
            ceiling, last = best, chosen
        mixer.receipt[block * BLOCK] = chosen + 1
        for member in range(INPUTS):
            mixer.receipt[block * BLOCK + 1 + member] = inputs[member, chosen]


@part
def learn_mixer(mixer: Mixer, receipt: Array, label: int, weight: float, tune: Record) -> None:
    """Treat the true class against its rivals as one logistic observation."""
    weights, covariance, contrast, gain = mixer.weights, mixer.covariance, mixer.contrast, mixer.gain
    own, own_score, rivals = -1, 0.0, 0.0
    for member in range(INPUTS):
        contrast[member] = 0.0
    for start in range(0, len(receipt) - INPUTS, BLOCK):
        if receipt[start] == 0:
            break
        score = 0.0
        for member in range(INPUTS):
            score += weights[member] * receipt[start + 1 + member]
        odds = math.exp(max(-300.0, min(score, 300.0)))
        if receipt[start] == label + 1:
            own, own_score = start, odds
        else:
            rivals += odds
            for member in range(INPUTS):
                contrast[member] += odds * receipt[start + 1 + member]
    if own < 0 or rivals == 0:
        return
    miss = rivals / (rivals + own_score)
    for member in range(INPUTS):
        contrast[member] = receipt[own + 1 + member] - contrast[member] / rivals
    variance = 0.0
    for member in range(len(weights)):
        total = 0.0
        for other in range(len(weights)):
            total += covariance[member, other] * contrast[other]
        gain[member] = total
        variance += total * contrast[member]
    curvature = weight * max(miss * (1 - miss), miss / 4)
    damping = 1 / (1 + curvature * variance)
    for member in range(len(weights)):
        weights[member] += gain[member] * weight * miss * damping
        for other in range(len(weights)):
            covariance[member, other] -= gain[member] * gain[other] * (curvature * damping)
        if covariance[member, member] < tune.mix_prior:
            covariance[member, member] += tune.mix_noise
