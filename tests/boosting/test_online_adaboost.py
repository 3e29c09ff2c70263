import random

import numpy as np

from stream_nb import NaiveBayes, OnlineAdaBoost
from stream_nb.boosting.online_adaboost import MEMBER
from stream_nb.boosting.online_adaboost_drift import error_has_risen
from tests.classifier.examples import hits, payments, trained
from tests.shared_data import read_stream


def alarms(outcomes):
    member = np.zeros(1, MEMBER).view(np.recarray)[0]
    return [row for row, missed in enumerate(outcomes) if error_has_risen(member, missed)]


def test_a_rise_in_error_is_drift_and_a_fall_is_not():
    (alarm,) = alarms([False] * 1000 + [True] * 1000)
    assert 1000 < alarm < 1050
    assert alarms([True] * 1000 + [False] * 1000) == []


def test_it_recovers_when_the_concept_flips():
    events, labels = payments(12_000)
    model = OnlineAdaBoost()
    before = hits(model, events[:10_000], labels[:10_000])
    assert model.member_resets == [0] * 10
    after = hits(model, events[10_000:], [{"ok": "fraud", "fraud": "ok"}[y] for y in labels[10_000:]])
    assert model.member_resets[0] == 1
    assert after[1000:].mean() > before.mean() - 0.05


def test_the_first_member_has_the_most_say():
    weights = trained(OnlineAdaBoost(members=4), *payments(2000)).member_weights
    assert len(weights) == 4
    assert weights[0] == max(weights) > 1
    assert min(weights) >= 0


def test_boosting_undoes_the_harm_of_copied_fields():
    rng = random.Random(0)
    pairs = [(rng.random(), rng.random()) for _ in range(6000)]
    events = [{f"copy{n}": a for n in range(6)} | {"b": b} for a, b in pairs]
    labels = [int(1.5 * (a + b)) for a, b in pairs]
    assert hits(OnlineAdaBoost(), events, labels).mean() > hits(NaiveBayes(), events, labels).mean() + 0.03


def test_as_accurate_as_moas_ozaboost():
    moa = {"weather": 75.29, "adult": 83.99}
    ours = [100 * hits(OnlineAdaBoost(), *read_stream(name, 30_000)).mean() for name in moa]
    assert np.mean(ours) >= np.mean(list(moa.values()))
