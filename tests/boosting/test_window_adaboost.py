import math
import random
from collections import Counter

import numpy as np
import pytest

from consumers.learners.window_adaboost import window_adaboost
from stream_nb import StateError, WindowAdaBoost, dumps, loads
from tests.classifier.examples import TENNIS_EVENTS, TENNIS_LABELS, hits, payments, trained


@pytest.mark.parametrize(
    ("soft", "errors", "yes"),
    [(False, [0.071429, 0.153846, 0.022727], 0.009743), (True, [0.208085, 0.285474, 0.313592], 0.195761)],
)
def test_three_rounds_on_the_tennis_data(soft, errors, yes):
    model = WindowAdaBoost(rounds=3, alpha=0, soft=soft).fit(TENNIS_EVENTS, TENNIS_LABELS)
    assert model.errors == pytest.approx(errors, abs=1e-6)
    assert model.member_weights == pytest.approx([math.log((1 - e) / e) for e in errors], abs=1e-4)
    assert model.predict_proba_one(TENNIS_EVENTS[0])["Yes"] == pytest.approx(yes, abs=1e-6)


def colours(count, seed):
    rng = random.Random(seed)
    events = [{name: rng.choice("pqr") for name in "abc"} for _ in range(count)]
    return events, [rng.choice([x["a"], x["a"], max(x["b"], x["c"])]) for x in events]


def samme(events, labels, rounds, soft):
    """The slow, obvious form, with add-one smoothing: each round's error, and the answer to the first event."""
    classes, weights, errors, votes = sorted(set(labels)), np.ones(len(labels)), [], 0
    truth = [classes.index(label) for label in labels]
    for _ in range(rounds):
        counts = Counter()
        for x, y, weight in zip(events, labels, weights, strict=True):
            counts.update(dict.fromkeys([y, *((y, *item) for item in x.items())], weight))
        answers = np.array(
            [
                [
                    counts[y] * math.prod((counts[y, *v] + 1) / (counts[y] + 3) for v in x.items())
                    for y in classes
                ]
                for x in events
            ]
        )
        answers = answers / answers.sum(1, keepdims=True) if soft else np.eye(3)[answers.argmax(1)]
        misses = 1 - answers[range(len(truth)), truth]
        errors.append(np.average(misses, weights=weights))
        say = math.log((1 - errors[-1]) / errors[-1] * 2)
        votes, weights = votes + say * answers[0], weights * np.exp(say * misses)
        weights /= weights.mean()
    return errors, dict(zip(classes, np.exp(votes) / np.exp(votes).sum(), strict=True))


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_three_classes_against_the_obvious_form(soft, seed):
    events, labels = colours(300, seed)
    errors, answer = samme(events, labels, 4, soft)
    model = WindowAdaBoost(rounds=4, window=10, alpha=1, soft=soft).fit(events, labels)
    assert model.errors == pytest.approx(errors)
    assert model.predict_proba_one(events[0]) == pytest.approx(answer)


def test_a_refit_equals_a_fit_on_the_window():
    events, labels = colours(700, 0)
    model = trained(WindowAdaBoost(window=150, refit_every=1), events, labels)
    assert model.errors == pytest.approx(WindowAdaBoost().fit(events[-150:], labels[-150:]).errors)


def test_a_weight_counts_as_copies():
    events, labels = colours(60, 0)
    model = WindowAdaBoost(refit_every=1)
    for row, (event, label) in enumerate(zip(events, labels, strict=True)):
        model.learn_one(event, label, w=3 if row < 20 else 1)
    copies = WindowAdaBoost().fit(events + events[:20] * 2, labels + labels[:20] * 2)
    assert model.errors == pytest.approx(copies.errors)


@pytest.mark.parametrize("soft", [False, True])
def test_a_perfect_round_ends_the_fit(soft):
    model = WindowAdaBoost(alpha=0, soft=soft).fit([{"a": "x"}, {"a": "y"}] * 10, "pq" * 10)
    assert model.errors == pytest.approx([0])
    assert model.predict_proba_one({"a": "x"}) == pytest.approx({"p": 41 / 42, "q": 1 / 42})


@pytest.mark.parametrize("soft", [False, True])
def test_a_round_no_better_than_chance_has_no_say(soft):
    exclusive_or = [{"a": a, "b": b} for a in "xy" for b in "xy"]
    model = WindowAdaBoost(rounds=2, soft=soft).fit(exclusive_or, "pqqp")
    assert (model.errors, model.member_weights) == (pytest.approx([0.5]), [0, 0])
    assert model.predict_proba_one(exclusive_or[0]) == pytest.approx({"p": 0.5, "q": 0.5})


def test_the_old_concept_leaves_with_the_window():
    events, labels = payments(4000)
    flipped = labels[:2000] + ["ok" if label == "fraud" else "fraud" for label in labels[2000:]]
    right = hits(WindowAdaBoost(window=500), events, flipped)
    assert right[2600:].mean() > right[1000:2000].mean() - 0.03 > 0.8


def test_fit_starts_afresh_and_learning_goes_on_from_it():
    events, labels = payments(900)
    used = trained(WindowAdaBoost(window=100), *colours(50, 0)).fit(events[:600], labels[:600])
    saved = loads(dumps(WindowAdaBoost(window=100).fit(events[:600], labels[:600])))
    assert np.array_equal(*(model.process_many(events[600:], labels[600:]) for model in (used, saved)))


@pytest.mark.parametrize(
    ("labels", "message"),
    [("x", "2 events but 1"), (["x", None], "a label for each"), (["x", math.nan], "NaN")],
)
def test_a_refused_fit_changes_nothing(labels, message):
    model = trained(WindowAdaBoost(), *payments(50))
    before = dumps(model)
    with pytest.raises(ValueError, match=message):
        model.fit([{"a": 1}] * 2, labels)
    assert dumps(model) == before


@pytest.mark.parametrize("column", ["label", "size"])
def test_a_damaged_window_is_refused(column):
    state = trained(WindowAdaBoost(), *payments(50)).to_state()
    state["model"]["window"]["examples"][column][0] = 9
    with pytest.raises(StateError):
        WindowAdaBoost.from_state(state)


def test_the_plugins_options_mirror_the_constructor():
    options = window_adaboost.config()
    assert (
        options.model_dump()
        == WindowAdaBoost()._get_params()
        == window_adaboost.factory(options)._get_params()
    )
