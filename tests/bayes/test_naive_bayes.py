import math

import numpy as np
import pytest
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

from stream_nb import NaiveBayes
from tests.classifier.examples import TENNIS_EVENTS, TENNIS_LABELS, hits, payments, trained


@pytest.mark.parametrize(("weights", "expected"), [([1, 1], 486 / 611), ([1 / 28, 3 / 28], 13500 / 15697)])
def test_the_tennis_example(weights, expected):
    model = NaiveBayes(alpha=0)
    for event, label, weight in zip(TENNIS_EVENTS, TENNIS_LABELS, weights * 7, strict=True):
        model.learn_one(event, label, w=weight)
    assert model.predict_proba_one(TENNIS_EVENTS[0])["No"] == pytest.approx(expected, rel=1e-12)


def test_explanations_are_the_log_likelihood_ratios():
    reasons = trained(NaiveBayes(alpha=0), TENNIS_EVENTS, TENNIS_LABELS).explain_one(TENNIS_EVENTS[0])
    ratios = {"outlook": 27 / 10, "humidity": 36 / 15, "temperature": 18 / 10, "wind": 18 / 30}
    assert reasons == pytest.approx({name: math.log(ratio) for name, ratio in ratios.items()})


def test_unsmoothed_zeros_in_every_class_still_give_a_distribution():
    model = trained(NaiveBayes(alpha=0), [{"a": "x", "b": "x"}, {"a": "y", "b": "y"}], "pq")
    assert model.predict_proba_one({"a": "x", "b": "y"}) == pytest.approx({"p": 0.5, "q": 0.5})
    assert model.predict_proba_one({"a": "x"}) == pytest.approx({"p": 1, "q": 0})


def columns(row, value):
    return {f"f{column}": value(cell) for column, cell in enumerate(row)}


def words(row):
    return [f"word{column}" for column, count in enumerate(row) for _ in range(count)]


FLAGS = dict.fromkeys(columns(range(5), bool), "flag")


@pytest.mark.parametrize(
    ("options", "reference", "event"),
    [
        ({"alpha": 0.5}, CategoricalNB(alpha=0.5), lambda row: columns(row, "v{}".format)),
        ({"alpha": 1, "types": FLAGS}, BernoulliNB(), lambda row: columns(row, bool)),
        ({"alpha": 0, "numeric": "gaussian"}, GaussianNB(var_smoothing=0), lambda row: columns(row, float)),
        ({"alpha": 1}, MultinomialNB(), lambda row: {"tags": words(row)}),
        (
            {"alpha": 1, "types": {"t": "text"}},
            MultinomialNB(),
            lambda row: {"t": ", ".join(words(row)).title()},
        ),
    ],
)
def test_against_scikit_learn(options, reference, event):
    rng = np.random.default_rng(0)
    labels, weights = np.arange(300) % 3, rng.uniform(0.5, 2, 300)
    table = rng.binomial(3, rng.uniform(0.2, 0.8, (3, 5))[labels])
    model = NaiveBayes(**options)
    for row, label, weight in zip(table, labels, weights, strict=True):
        model.learn_one(event(row), label, w=weight)
    expected = reference.fit(table, labels, sample_weight=weights).predict_proba(table)
    assert model.process_many(map(event, table)) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("numeric", ["binned", "gaussian"])
def test_forgetting_equals_weights_that_halve(numeric):
    events, labels = payments(400)
    forgetful, weighted = NaiveBayes(0, numeric, half_life=50), NaiveBayes(0, numeric)
    for row, (event, label) in enumerate(zip(events, labels, strict=True)):
        forgetful.learn_one(event, label)
        weighted.learn_one(event, label, w=0.5 ** ((399 - row) / 50))
    assert forgetful.process_many(events) == pytest.approx(weighted.process_many(events), abs=1e-9)


def test_the_gaussian_model_shrugs_off_wild_values():
    events, labels = payments(2000)
    wild = [{"amount": 1e200}, *events[1:500], {"amount": 1e30}, *events[501:]]
    accuracies = [hits(NaiveBayes(numeric="gaussian"), xs, labels).mean() for xs in (wild, events)]
    assert accuracies[0] == pytest.approx(accuracies[1], abs=0.005)


def test_a_number_too_rare_to_be_sampled_has_its_own_bin():
    labels = [row % 2000 == 999 for row in range(20_000)]
    model = trained(NaiveBayes(), [{"alarm": int(label)} for label in labels], labels)
    assert model.predict_proba_one({"alarm": 1})[True] > 0.9


@pytest.mark.parametrize(
    "options", [{"alpha": -1}, {"numeric": "kde"}, {"half_life": 0}, {"max_fields": 0}, {"memory_mb": 0}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        NaiveBayes(**options)
