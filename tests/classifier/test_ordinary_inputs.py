"""Ordinary inputs on which stream classifiers are known to go wrong."""

import math
import random
import subprocess
import sys

import numpy as np
import pytest

from stream_nb import dumps
from tests.classifier.examples import every_classifier, hits, payments, trained

pytestmark = every_classifier


def test_scoring_unseen_fields_and_values_changes_nothing(make):
    model = trained(make(), *payments(300))
    before = dumps(model)
    strangers = [{f"new{n}": n, "shop": f"s{n}", "amount": "n/a", "long": "x" * 50 * n} for n in range(100)]
    for event in strangers:
        model.predict_proba_one(event), model.predict_with_receipt(event), model.explain_one(event)
    model.process_many(strangers, [None] * 100)
    model.warm_up()
    assert dumps(model) == before


@pytest.mark.parametrize("nothing", [None, math.nan, "", [], {}])
def test_an_empty_or_new_field_leaves_the_scores_alone(make, nothing):
    events, labels = payments(400)
    plain, padded = make(), make()
    expected = plain.process_many(events, labels)
    assert np.array_equal(padded.process_many([x | {"void": nothing} for x in events], labels), expected)
    assert plain.predict_proba_one(events[0] | {"new": 3}) == plain.predict_proba_one(events[0])


@pytest.mark.parametrize(
    "shape",
    [
        lambda bad: {"amt": 9.5 if bad else 1.5},
        lambda bad: {"shop": "k" if bad else "j"},
        lambda bad: {"gift": bad},
        lambda bad: {"card": {"issuer": {"country": "XX" if bad else "NL"}}},
        lambda bad: {"tags": ["web", "night" if bad else "day"]},
        lambda bad: {"items": [{"sku": "pen"}, {"sku": "gold" if bad else "ink"}]},
        lambda bad: {"vector": [0.5, 0.9 if bad else 0.1]},
        lambda bad: {"note": f"the parcel was {'never' if bad else 'duly'} handed to the buyer"},
    ],
)
def test_every_shape_of_field_is_used_without_a_schema(make, shape):
    rng = random.Random(0)
    labels = [rng.random() < 0.4 for _ in range(300)]
    assert hits(make(), [shape(bad) for bad in labels], labels)[100:].all()


def test_the_spelling_of_names_changes_nothing(make):
    events, labels = payments(400)
    renamed = [{"AMOUNT": x["amount"], "Ho_ur": x["hour"], "Shop ": x["shop"]} for x in events]
    assert np.array_equal(make().process_many(renamed, labels), make().process_many(events, labels))


def test_names_that_differ_only_in_case_are_two_fields(make):
    rng = random.Random(0)
    labels = [rng.random() < 0.5 for _ in range(300)]
    assert hits(make(), [{"a": "xy"[label], "A": "yx"[label]} for label in labels], labels)[100:].all()


def test_a_numeric_string_is_a_number(make):
    model = trained(make(), *payments(500))
    assert model.predict_proba_one({"amount": "310"}) == model.predict_proba_one({"amount": 310})
    assert model.predict_one({"amount": "140.5"}) == "fraud"


def test_codes_stay_categories(make):
    rng = random.Random(0)
    codes = [rng.choice(["10001", "02139", "02140", "2139"]) for _ in range(600)]
    model = make()
    assert hits(model, [{"zip": code} for code in codes], [code == "02139" for code in codes])[200:].all()
    assert model.field_types == {"zip": "category"}


def test_an_unreadable_number_is_missing_and_counted(make):
    events, labels = payments(300)
    dirty, clean = trained(make(), events, labels), trained(make(), events, labels)
    dirty.learn_one({"amount": "n/a", "shop": "a"}, "fraud")
    clean.learn_one({"shop": "a"}, "fraud")
    assert dirty.unreadable == {"amount": 1}
    assert np.array_equal(dirty.process_many(events, labels), clean.process_many(events, labels))
    dirty.process_many([{"amount": "n/a"}] * 2, [None, "ok"], delay=1)
    assert dirty.unreadable == {"amount": 3}


@pytest.mark.parametrize("first", ["n/a", None])
@pytest.mark.parametrize("written", [float, str])
def test_a_field_becomes_numeric_after_a_bad_start(make, first, written):
    events, labels = payments(1000)
    amounts = [first] * 50 + [written(x["amount"]) for x in events[50:]]
    model = trained(make(), [{"amount": amount} for amount in amounts], labels)
    assert model.field_types == {"amount": "number"}
    assert [model.predict_one({"amount": amount}) for amount in (90.0001, 140.0001)] == ["ok", "fraud"]


@pytest.mark.parametrize("wild", [1e200, math.inf, -math.inf, 10**400])
def test_one_wild_value_changes_almost_nothing(make, wild):
    events, labels = payments(3000)
    hit = [x | {"amount": wild} if row == 1500 else x for row, x in enumerate(events)]
    gaps = np.abs(make().process_many(hit, labels) - make().process_many(events, labels))[1501:]
    assert gaps.mean() < 0.02


@pytest.mark.parametrize("change", [lambda v: v * 1e-9, lambda v: v * 1e9, lambda v: v + 1e9])
def test_the_unit_does_not_matter(make, change):
    events, labels = payments(2000)
    changed = [x | {"amount": change(x["amount"]), "hour": change(x["hour"])} for x in events]
    assert make().process_many(changed, labels) == pytest.approx(
        make().process_many(events, labels), abs=1e-4
    )


def test_a_constant_field_that_starts_to_move(make):
    rng = random.Random(0)
    events = [{"price": 0.003467 if row < 17_000 else rng.random()} for row in range(19_000)]
    scores = make().process_many(events, [rng.random() < 0.4 for _ in events])[17_000:]
    assert scores.min() > 0.02


@pytest.mark.parametrize(("on", "off"), [(True, False), (1, 0), (True, None)])
def test_a_flag_that_is_off_counts_as_evidence(make, on, off):
    rng = random.Random(0)
    labels = [rng.random() < 0.1 for _ in range(20_000)]
    events = [{"flag": on if fraud and rng.random() < 0.5 else off} for fraud in labels]
    model = trained(make(), events, labels)
    assert model.predict_proba_one({"flag": off})[True] == pytest.approx(0.053, abs=0.02)


def test_an_unseen_value_does_not_favour_the_rare_class(make):
    rng = random.Random(0)
    labels = [row % 100 == 50 for row in range(1000)]
    model = trained(make(), [{"country": rng.choice(["NL", "BE"])} for _ in labels], labels)
    assert model.predict_proba_one({"country": "FR"})[True] == pytest.approx(0.01, abs=0.01)
    model.learn_one({"country": "FR"}, False)
    assert model.predict_proba_one({"country": "FR"})[True] < 0.02


@pytest.mark.parametrize(
    "unique", [lambda row: f"order-{row}", lambda row: 1.7e9 + row, lambda row: row // 3]
)
def test_an_id_or_a_timestamp_costs_neither_memory_nor_accuracy(make, unique):
    events, labels = payments(40_000)
    tagged = [x | {"extra": unique(row)} for row, x in enumerate(events)]
    model = make()
    first = hits(model, tagged[:20_000], labels[:20_000])
    size = len(dumps(model))
    second = hits(model, tagged[20_000:], labels[20_000:])
    assert len(dumps(model)) < 1.2 * size
    assert (first.mean() + second.mean()) / 2 > hits(make(), events, labels).mean() - 0.005


def test_two_thousand_informative_columns(make):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=120).tolist()
    events = [
        dict(zip(map(str, range(2000)), rng.normal(3 * y, size=2000).tolist(), strict=True)) for y in labels
    ]
    scores = make().process_many(events, labels)[1:]
    assert scores.sum(axis=1) == pytest.approx(1)
    assert (scores[60:].max(axis=1) > 0.5).all()
    assert scores[60:].argmax(axis=1).tolist() == [int(y != labels[0]) for y in labels[61:]]


def test_a_late_class_is_learned_at_once(make):
    model = trained(make(), *payments(3000))
    event = {"amount": 500, "hour": 3, "shop": "z"}
    model.learn_one(event, "refund")
    assert model.predict_proba_one(event)["refund"] > 0
    for _ in range(4):
        model.learn_one(event, "refund")
    assert model.predict_one(event) == "refund"


def test_one_event_gives_a_distribution_under_any_seed(make):
    for seed in range(100):
        model = make(seed=seed)
        assert model.predict_proba_one({"a": 1}) == {}
        model.learn_one({"a": 1}, "x")
        assert model.predict_proba_one({"a": 1}) == {"x": 1}


def test_a_new_process_carries_on_exactly(make):
    events, labels = payments(1000)
    program = (
        "import sys, stream_nb; from tests.classifier.examples import payments;"
        "xs, ys = payments(1000); model = stream_nb.loads(sys.stdin.buffer.read());"
        "sys.stdout.buffer.write(model.process_many(xs[500:], ys[500:]).tobytes())"
    )
    saved = dumps(trained(make(), events[:500], labels[:500]))
    child = subprocess.run([sys.executable, "-c", program], input=saved, capture_output=True, check=True)
    assert child.stdout == make().process_many(events, labels)[500:].tobytes()
