import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb import Decider, dumps, loads

FRAUD = {"block": {"fraud": 0, "ok": 1}, "pass": {"fraud": 10, "ok": 0}}
CLASSES = "abcd"

weights = st.fixed_dictionaries(dict.fromkeys(CLASSES, st.integers(1, 1000)))
distributions = weights.map(lambda w: {name: value / sum(w.values()) for name, value in w.items()})
rows = st.fixed_dictionaries(dict.fromkeys(CLASSES, st.floats(-100, 100)))
matrices = st.dictionaries(st.sampled_from("uvwxy"), rows, min_size=1)
ZERO_ONE = {action: {name: int(name != action) for name in CLASSES} for action in CLASSES}


def greatest(values):
    return max(values, key=values.get)


@given(matrices, distributions)
def test_the_action_has_the_least_risk(loss, proba):
    risks = {action: sum(row[name] * p for name, p in proba.items()) for action, row in loss.items()}
    decider = Decider(loss)
    assert decider.risks(proba) == pytest.approx(risks, abs=1e-9)
    assert risks[decider.decide(proba)] == pytest.approx(min(risks.values()), abs=1e-9)


@given(distributions)
def test_zero_one_loss_gives_the_most_probable_class(proba):
    assert proba[Decider(ZERO_ONE).decide(proba)] == max(proba.values())


@given(weights, st.integers(0, 100))
def test_a_class_is_chosen_only_above_one_minus_the_reject_cost(counts, percent):
    total = sum(counts.values())
    action = Decider(ZERO_ONE, reject_cost=percent / 100).decide({k: n / total for k, n in counts.items()})
    assert (action != "reject") == (100 * max(counts.values()) > (100 - percent) * total)


@pytest.mark.parametrize(("top", "cost"), [(0.7, 0.3), (0.9, 0.1), (0.8, 0.2), (0.5, 0.5)])
def test_a_tie_rejects(top, cost):
    assert Decider(ZERO_ONE, reject_cost=cost).decide({"a": top, "b": 1 - top}) == "reject"


@given(distributions, weights)
def test_the_discriminants_agree(priors, likelihoods):
    decider = Decider(ZERO_ONE)
    risk, posterior, joint = decider.discriminants(priors, likelihoods)
    assert sum(posterior.values()) == pytest.approx(1)
    assert joint == {name: priors[name] * likelihoods[name] for name in CLASSES}
    for choice in (greatest(risk), greatest(posterior), decider.decide(posterior)):
        assert joint[choice] == pytest.approx(max(joint.values()))


def test_a_loss_can_depend_on_a_field():
    loss = {
        "block": {"fraud": 0, "ok": {"field": "amount", "times": 0.02, "plus": 1}},
        "pass": {"fraud": "amount", "ok": 0},
    }
    decider, proba = Decider(loss), {"fraud": 0.1, "ok": 0.9}
    assert decider.risks(proba, {"amount": "100"}) == pytest.approx({"block": 2.7, "pass": 10})
    assert [decider.decide(proba, {"amount": amount}) for amount in (5, 100)] == ["pass", "block"]
    for missing in ({}, {"amount": "n/a"}, {"amount": math.inf}, {"amount": True}, {"amount": [1]}):
        action, _, note = decider.assess(proba, missing)
        assert (action, note) == ("reject", "missing_amount")
    with pytest.raises(ValueError, match="pass the event as x"):
        decider.decide(proba)


def test_a_class_without_a_price_costs_the_worst():
    decider = Decider(FRAUD, fallback="pass")
    action, risks, note = decider.assess({"ok": 0.8, "frad": 0.2})
    assert (action, risks, note) == ("block", pytest.approx({"block": 1, "pass": 2}), "unpriced_class")
    assert decider.decide({True: 0.9, False: 0.1}) == "pass"


def test_no_probabilities_give_the_fallback():
    assert Decider(FRAUD).assess({})[::2] == ("reject", "no_prediction")
    assert Decider(FRAUD, fallback="pass").decide({}) == "pass"


@pytest.mark.parametrize("scale", [1, 1e6])
@pytest.mark.parametrize("cost", [0, 0.05])
def test_the_share_of_rejects_is_held_to_the_cap(scale, cost):
    loss = {action: {name: price * scale for name, price in row.items()} for action, row in FRAUD.items()}
    decider, chance = Decider(loss, reject_cost=cost * scale, max_reject_share=0.1), random.Random(0)
    scores = [chance.random() for _ in range(6000)]
    rejected = [p for p in scores if decider.decide({"fraud": p, "ok": 1 - p}) == "reject"]
    assert 0.09 < len(rejected) / 6000 < 0.115
    assert sum(p < 0.25 for p in rejected) / len(rejected) > 0.85  # those that are hardest to call
    assert dumps(loads(dumps(decider))) == dumps(decider)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"loss": {}}, "must map each action"),
        ({"loss": {"a": {"x": 0}, "b": {"y": 1}}}, "a has no loss for the class y"),
        ({"loss": {"reject": {"x": 0}}}, "cannot name an action"),
        ({"loss": {"a": {"x": math.nan}}}, "must be a number"),
        ({"loss": {"a": {"x": {"field": "f", "time": 2}}}}, "must be a number"),
        ({"loss": FRAUD, "max_reject_share": 0.1}, "needs a reject_cost"),
        ({"loss": FRAUD, "fallback": "allow"}, "one of the actions: block, pass"),
    ],
)
def test_a_bad_option_is_named(options, problem):
    with pytest.raises(ValueError, match=problem):
        Decider(**options)


@pytest.mark.parametrize("event", [{"money": {"value": 80}}, {"money.value": 80}])
def test_an_amount_may_be_nested(event):
    decider = Decider({"block": {"fraud": 0, "ok": 5}, "pass": {"fraud": "money.value", "ok": 0}})
    assert decider.assess({"fraud": 0.25, "ok": 0.75}, event) == ("block", {"block": 3.75, "pass": 20}, None)
