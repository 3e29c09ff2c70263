"""Answering a question exactly, by the cached plan for its shape."""

import math
from typing import Any

import numpy as np

from stream_nb.bayes.network.arrays import (
    BEST,
    DONE,
    FORCED,
    HIDDEN,
    IMPOSSIBLE,
    NO_PLAN_ROOM,
    NO_WORK_ROOM,
    SEEN,
    TARGET,
    TOO_LARGE,
    UNKNOWN,
    Net,
    Solver,
    chance,
    code_of,
    long_entry,
    row_start,
)
from stream_nb.bayes.network.planning import make_plan
from stream_nb.features.hashing import find, insert, mix
from stream_nb.features.lean import part, unpinned
from stream_nb.features.records import Record

_SMALL = 1e-20  # results are kept between this and its inverse, so that no product of them underflows


@long_entry
def infer(pinned_net: Any, pinned_solver: Any) -> int:
    """Answer the solver's question. The last step of its plan leaves the targets' posterior in `work`."""
    net: Net = unpinned(pinned_net)
    solver: Solver = unpinned(pinned_solver)
    question = solver.question[0]
    shape = _read_question(net, solver)
    question.plan = find(solver.lookup, shape)
    if question.plan == 0:
        question.plan = question.plans + 1
        if question.plan == len(solver.plans) or not make_plan(net, solver, solver.plans[question.plan]):
            return NO_PLAN_ROOM
        question.plans += 1
        insert(solver.lookup, shape, question.plan)
    plan = solver.plans[question.plan]
    if not plan.fits:
        return TOO_LARGE
    if plan.cells > len(solver.work):
        return NO_WORK_ROOM
    return _run_plan(net, solver, plan)


@part
def _read_question(net: Net, solver: Solver) -> int:
    """Fill in the slots' codes and roles, and return a key for the question's shape."""
    question, slots = solver.question[0], solver.slots
    shape, roles = mix(question.mode, question.targets + 1), 0
    for node in range(len(net.nodes)):
        slot = slots[node]
        slot.code = code_of(net, node, solver.values[node])
        slot.role = HIDDEN if slot.code == UNKNOWN else FORCED if solver.forced[node] else SEEN
    for place in range(question.targets):
        slot = slots[solver.targets[place]]
        slot.code, slot.role = UNKNOWN, TARGET
        shape = mix(shape, solver.targets[place] + 1)
    for node in range(len(net.nodes)):
        if net.nodes[node].size == 1:
            slots[node].code = 0
        roles = roles * 4 + slots[node].role
        if node & 15 == 15:
            shape, roles = mix(shape, roles + 1), 0
    return mix(shape, roles + 1)


@part
def _run_plan(net: Net, solver: Solver, plan: Record) -> int:
    question, work, mass = solver.question[0], solver.work, 1.0
    question.log_mass = 0.0
    for index in range(plan.first, plan.end):
        step = solver.steps[index]
        scale = _run_step(net, solver, step, question.mode == BEST)
        if not scale > 0:
            return IMPOSSIBLE
        last = index == plan.end - 1
        if last:
            scale = 0.0
            for cell in range(step.start, step.start + step.cells):
                scale += work[cell]
        if last or step.axes == 0 or not _SMALL < scale < 1 / _SMALL:
            for cell in range(step.start, step.start + step.cells):
                work[cell] /= scale
            mass *= scale
            if last or not _SMALL < mass < 1 / _SMALL:
                question.log_mass += math.log(mass)
                mass = 1.0
    return DONE


@part
def _run_step(net: Net, solver: Solver, step: Record, maximise: bool) -> float:
    """Fill in the step's result, and return its largest cell."""
    numbers, places, dials, work = solver.numbers, solver.places, solver.dials, solver.work
    node, axes, inputs, at = step.node, step.axes, step.inputs, step.at
    along, peak = at + axes + inputs, 0.0
    states = 1 if step.variable == UNKNOWN else net.nodes[step.variable].size
    for axis in range(axes):
        dials[axis] = net.nodes[numbers[at + axis]].size - 1
    if node == UNKNOWN:
        for place in range(inputs):
            places[place] = numbers[at + axes + place]
    else:
        start = row_start(net, solver.slots, node)[0]
        places[0], places[1] = start + max(solver.slots[node].code, 0), start + net.nodes[node].size
    for cell in range(step.start, step.start + step.cells):
        value = 0.0
        if node != UNKNOWN:
            value = chance(net, node, places[0], places[1])
        elif inputs == 2 and not maximise:
            for state in range(states):
                left = work[np.uint64(places[0] + state * numbers[along])]
                value += left * work[np.uint64(places[1] + state * numbers[along + 1])]
        else:
            for state in range(states):
                product = 1.0
                for place in range(inputs):
                    product *= work[np.uint64(places[place] + state * numbers[np.uint64(along + place)])]
                value = max(value, product) if maximise else value + product
        work[cell] = value
        peak = max(peak, value)
        # An odometer: the last axis that can still advance does, and those after it go back to 0.
        for axis in range(axes - 1, -1, -1):
            move = 1
            if dials[axis] == 0:
                move -= net.nodes[numbers[at + axis]].size
            dials[axis] -= move
            for place in range(inputs):
                places[place] += move * numbers[np.uint64(along + (axis + 1) * inputs + place)]
            if move == 1:
                break
    return peak
