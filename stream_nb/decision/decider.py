"""Least-risk decisions."""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple, Self

import numpy as np

from stream_nb.decision.losses import REJECT, LossMatrix, amounts_of, check_caps, check_reject_options
from stream_nb.decision.risks import NOTES, PLAIN, Floats, Integers, Prices, choose
from stream_nb.events.paths import flatten
from stream_nb.storage import State, Stored, checked_array
from stream_nb.versions import versioned

Probabilities = Mapping[Any, float]


class Decision(NamedTuple):
    action: Any
    risks: dict[Any, float]
    note: str | None
    """None, "unpriced_class", "missing_amount", "no_prediction" or "capped"."""


class Discriminants(NamedTuple):
    """Under 0/1 loss, all three are greatest for the same class."""

    negative_risk: dict[Any, float]
    """-R(action | x)"""
    posterior: dict[Any, float]
    """P(class | x)"""
    joint: dict[Any, float]
    """P(class) p(x | class)"""


def _pressure_for_each_choice(state: State) -> State:
    """Version 1 could cap only rejects."""
    actions = len(state["options"][0])
    return {"options": [*state["options"], {}], "control": np.append(np.zeros(actions), state["control"])}


@versioned("decider", _pressure_for_each_choice)
class Decider(Stored):
    """Takes the action with the least expected loss, or rejects where that is cheaper (Chow, 1970).

    Parameters
    ----------
    loss
        For each action, its loss in each class: a number, the dotted name of a field of the event, or
        ``{"field": name, "times": 0.02, "plus": 1}``. A class that is not listed costs each action
        the most that it can cost.
    reject_cost
        The price of not deciding. A tie rejects. With None, only the fallback can be "reject".
    max_reject_share
        Holds the share of rejects to this, by raising their price for as long as it takes.
    fallback
        The answer when there are no probabilities, when an amount is missing, or when most of the
        probability is on classes that are not listed.
    max_share
        For any action, the share of events that it is held to, in the same way as rejects.

    Examples
    --------
    >>> d = Decider(loss={"block": {"fraud": 0, "ok": 1}, "pass": {"fraud": 10, "ok": 0}}, reject_cost=0.5)
    >>> d.risks({"fraud": 0.25, "ok": 0.75})
    {'block': 0.75, 'pass': 2.5}
    >>> [d.decide({"fraud": p, "ok": 1 - p}) for p in (0.01, 0.25, 0.9)]
    ['pass', 'reject', 'block']
    """

    def __init__(
        self,
        loss: Mapping[Any, Mapping[Any, Any]],
        reject_cost: float | None = None,
        max_reject_share: float | None = None,
        fallback: Any = REJECT,
        max_share: Mapping[Any, float] | None = None,
    ) -> None:
        self.matrix = LossMatrix(loss)
        check_reject_options(self.matrix, reject_cost, max_reject_share, fallback)
        self.loss = {action: deepcopy(dict(row)) for action, row in loss.items()}
        self.reject_cost, self.max_reject_share, self.fallback = reject_cost, max_reject_share, fallback
        self.choices = [*self.matrix.actions, REJECT]
        self.max_share = dict(max_share or {})
        check_caps(self.matrix, self.max_share)
        caps = self.max_share | {REJECT: max_reject_share or 1}
        self._caps = np.array([caps.get(choice, 1) for choice in self.choices], np.float64)
        self._control = np.zeros(len(self.choices) + 1)

    def risks(self, proba: Probabilities, x: Mapping[str, Any] | None = None) -> dict[Any, float]:
        """The expected loss of each action. `x` is the event, for losses that depend on a field."""
        return self._assess(proba, x, self._control.copy()).risks

    def decide(self, proba: Probabilities, x: Mapping[str, Any] | None = None) -> Any:
        """An action, or "reject". Under a cap, each call counts as an event."""
        return self._assess(proba, x, self._control).action

    def assess(self, proba: Probabilities, x: Mapping[str, Any] | None = None) -> Decision:
        """What `decide` would answer, with the risks and anything unusual. It counts as no event."""
        return self._assess(proba, x, self._control.copy())

    def discriminants(
        self, priors: Probabilities, likelihoods: Probabilities, x: Mapping[str, Any] | None = None
    ) -> Discriminants:
        """The three discriminant functions, from P(class) and p(x | class)."""
        joint = {name: prior * likelihoods[name] for name, prior in priors.items()}
        evidence = sum(joint.values())
        if not evidence > 0:
            raise ValueError("the event has probability zero in every class")
        posterior = {name: value / evidence for name, value in joint.items()}
        return Discriminants({a: -risk for a, risk in self.risks(posterior, x).items()}, posterior, joint)

    def prices(self, classes: Sequence[Any]) -> Prices:
        matrix, cost = self.matrix, math.nan if self.reject_cost is None else float(self.reject_cost)
        return Prices(matrix.plus, matrix.times, matrix.field_of, matrix.columns(classes), cost)

    def decide_rows(
        self, classes: Sequence[Any], probabilities: Floats, amounts: Floats, notes: Integers
    ) -> tuple[Integers, Floats]:
        """`decide` for each row: places in `choices`, and a risk for each choice. It completes `notes`."""
        return self._choose(classes, probabilities, amounts, notes, self._control)

    def weigh_rows(self, classes: Sequence[Any], probabilities: Floats, amounts: Floats) -> Floats:
        """The risks of `decide_rows`. It counts no event."""
        return self._choose(
            classes, probabilities, amounts, np.full(len(amounts), PLAIN), self._control.copy()
        )[1]

    def _choose(
        self, classes: Sequence[Any], probabilities: Floats, amounts: Floats, notes: Integers, control: Floats
    ) -> tuple[Integers, Floats]:
        rows = len(notes)
        if probabilities.shape != (rows, len(classes)) or amounts.shape != (rows, len(self.matrix.fields)):
            raise ValueError("each row needs a probability for each class and an amount for each field")
        chosen, risks = np.empty(rows, np.int64), np.empty((rows, len(self.choices)))
        fallback = self.choices.index(self.fallback)
        choose(
            self.prices(classes), probabilities, amounts, fallback, self._caps, control, chosen, risks, notes
        )
        return chosen, risks

    def _assess(self, proba: Probabilities, x: Mapping[str, Any] | None, control: Floats) -> Decision:
        if not all(0 <= p <= 1 + 1e-9 for p in proba.values()):
            raise ValueError(f"probabilities must be from 0 to 1, not {dict(proba)}")
        if self.matrix.fields and x is None:
            raise ValueError(f"a loss depends on the field {self.matrix.fields[0]!r}, so pass the event as x")
        event = flatten(x) if x and self.matrix.fields else {}
        amounts = amounts_of([event.get(field) for field in self.matrix.fields])
        notes, probabilities = np.array([PLAIN]), np.array([list(proba.values())], np.float64)
        chosen, risks = self._choose(list(proba), probabilities, amounts[None], notes, control)
        by_action = dict(zip(self.matrix.actions, risks.tolist()[0], strict=False))
        return Decision(self.choices[chosen[0]], by_action, NOTES[notes[0]])

    def to_state(self) -> State:
        options = [
            deepcopy(self.loss),
            self.reject_cost,
            self.max_reject_share,
            self.fallback,
            dict(self.max_share),
        ]
        return {"options": options, "control": self._control.copy()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        decider = cls(*state["options"])
        decider._control = checked_array(state["control"], np.float64, decider._control.shape, (0, math.inf))
        return decider
