"""Oza and Russell's online AdaBoost ("Online Bagging and Boosting", 2001) over naive Bayes."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from stream_nb.bayes.naive_bayes_counts import Counts, learn_members, rows_lacking, score_members
from stream_nb.bayes.naive_bayes_members import CountingClassifier
from stream_nb.boosting.online_adaboost_drift import WATCH, error_has_risen
from stream_nb.classifier.steps import Steps, run_steps
from stream_nb.features.encoding import Features
from stream_nb.features.kinds import Names
from stream_nb.features.lean import Array, entry, part
from stream_nb.features.records import from_columns, record_type, to_columns
from stream_nb.storage import State

MEMBER = record_type(right="f8", wrong="f8", say="f8", resets="i8", **WATCH)

_MOST_MEMBERS = 1000
_MEMORY = 0.999  # of a member's record, from one example to the next
_HEAVIEST = 50.0  # the most that boosting may multiply an example's weight by


class Ensemble(NamedTuple):
    counts: Counts
    members: Array
    no_evidence: Array


@part
def _predict(
    model: Ensemble, features: Features, probabilities: Array, receipt: Array, evidence: Array
) -> None:
    counts, size = model.counts, len(model.members)
    total = 0.0
    for member in range(size):
        total += model.members[member].say
    for member in range(size):
        counts.shares[member] = model.members[member].say / total if total else member == 0
    score_members(counts, features, evidence)
    for label in range((len(counts.scores) - 1) // size):
        vote = 0.0
        for member in range(size):
            vote += counts.shares[member] * counts.scores[1 + label * size + member]
        probabilities[label] = min(vote, 1.0)


@part
def _rows_lacking(model: Ensemble, features: Features) -> int:
    return rows_lacking(model.counts, features)


@part
def _learn(
    model: Ensemble, features: Features, label: int, weight: float, receipt: Array, scored: bool
) -> None:
    counts, size = model.counts, len(model.members)
    scores, classes = counts.scores, (len(counts.scores) - 1) // size
    if not scored:
        score_members(counts, features, model.no_evidence)
    boost = 1.0
    for place in range(size):
        member, choice = model.members[place], 0
        for other in range(1, classes):
            if scores[1 + other * size + place] > scores[1 + choice * size + place]:
                choice = other
        missed = choice != label
        counts.shares[place] = share = weight * boost
        if error_has_risen(member, missed):
            _forget(model, place)
            continue
        member.right = member.right * _MEMORY + (0.0 if missed else share)
        member.wrong = member.wrong * _MEMORY + (share if missed else 0.0)
        error = (member.wrong + weight / 2) / (member.right + member.wrong + weight)
        # With more than two classes, a member need only beat chance (Zhu and others' SAMME).
        member.say = max(0.0, math.log((1 - error) / error * max(classes - 1, 1)))
        if member.say:
            boost = min(boost / (2 * (error if missed else 1 - error)), _HEAVIEST)
    learn_members(counts, features, label, weight)


@part
def _forget(model: Ensemble, place: int) -> None:
    member, counts = model.members[place], model.counts
    member.right = member.wrong = member.say = 0.0
    member.resets += 1
    for lane in range(1 + place, len(counts.priors), len(model.members)):
        counts.priors[lane] = 0.0
        for row in range(counts.rows.usage[0].count):
            counts.rows.cells[row, lane] = 0.0


@entry
def _run(data: bytes, resume: bool, classes: int, steps: Steps, features: Features, model: Ensemble) -> int:
    return run_steps(data, resume, classes, steps, features, model, _predict, _rows_lacking, _learn)


class OnlineAdaBoost(CountingClassifier):
    """Online AdaBoost over naive Bayes.

    Each member passes an example on with more weight if it missed it, and with less if not. A member
    whose error rises for good starts again.

    Parameters
    ----------
    members
        The number of naive Bayes members.
    alpha, numeric, half_life, types, include, exclude, max_fields, memory_mb, seed
        As for `NaiveBayes`.

    Examples
    --------
    >>> model = OnlineAdaBoost(members=3)
    >>> for amount in range(100):
    ...     model.learn_one({"amount": amount % 10}, "high" if amount % 10 > 6 else "low")
    >>> model.predict_one({"amount": 9}), len(model.member_weights)
    ('high', 3)
    """

    _kernel = _run

    def __init__(
        self,
        members: int = 10,
        alpha: float | None = None,
        numeric: str = "binned",
        half_life: float | None = None,
        types: Mapping[str, str] | None = None,
        include: Names = None,
        exclude: Names = None,
        max_fields: int = 4096,
        memory_mb: float = 64,
        seed: int = 0,
    ) -> None:
        if not 1 <= members <= _MOST_MEMBERS:
            raise ValueError(f"members must be from 1 to {_MOST_MEMBERS}, not {members}")
        self.members = members
        self._records = np.zeros(members, MEMBER)
        super().__init__(
            members, alpha, numeric, half_life, types, include, exclude, max_fields, memory_mb, seed
        )

    @property
    def member_weights(self) -> list[float]:
        """Each member's say in the vote: the log odds that it is right, against chance."""
        return list(self._records["say"].tolist())

    @property
    def member_resets(self) -> list[int]:
        """How often each member has started again because of drift."""
        return list(self._records["resets"].tolist())

    def _gather(self) -> None:
        super()._gather()
        self._arrays = Ensemble(self._arrays, self._records, np.zeros((0, 0)))

    def _model_state(self) -> State:
        return super()._model_state() | {"members": to_columns(self._records)}

    def _restore_model(self, state: State) -> None:
        self._records = from_columns(state["members"], MEMBER, self.members)
        super()._restore_model(state)
