import math
import pickle
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

import stream_nb
from stream_nb import RuleMonitor
from stream_nb.rules.significance import fisher_log_p
from tests.rules.brute_force import drifting_baskets
from tests.rules.streams import background, with_rule
from tests.shared_data import read_baskets

WINDOW = 10_000


def new_monitor():
    return RuleMonitor(window=WINDOW, slide=500, min_support=0.005, min_confidence=0.5)


def phases(seed, *settings):
    """A window and a half of each setting of `with_rule`."""
    rng = random.Random(seed)
    return [basket for setting in settings for basket in with_rule(rng, background(rng, 15_000), *setting)]


def told(alerts):
    return [(alert.kind, *alert.antecedent, *alert.consequent) for alert in alerts]


@given(st.lists(st.integers(0, 400), min_size=4, max_size=4))
def test_p_values_match_scipy(cells):
    a, b, c, d = cells
    tails = [fisher_exact([[a, b + 1], [c, d + 1]], side).pvalue for side in ("less", "greater")]
    assert math.exp(fisher_log_p(a, a + b + 1, c, c + d + 1)) == pytest.approx(
        min(1, 2 * min(tails)), rel=1e-6
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("before", "after", "kinds"),
    [
        ((0.7, 0.05, 0.1), (0.35, 0.05, 0.1), {"disappeared", "weakened"}),
        ((0.1, 0.05, 0.1), (0.7, 0.05, 0.1), {"appeared"}),
        ((0, 0, 0), (0.7, 0.05, 0), {"appeared"}),
        ((0.7, 0.05, 0.1), (0, 0, 0.1), {"disappeared"}),
        ((0.6, 0.05, 0.1), (0.95, 0.05, 0.1), {"strengthened"}),
        ((0.95, 0.05, 0.1), (0.65, 0.05, 0.1), {"weakened"}),
    ],
)
def test_one_change_gives_one_alert_within_a_window(seed, before, after, kinds):
    (alert,) = new_monitor().update_many(phases(seed, before, after, after))
    assert (alert.antecedent, alert.consequent) == ({"A"}, {"B"})
    assert alert.kind in kinds
    assert 15_000 < alert.position <= 15_000 + WINDOW
    assert alert.message.startswith(f"A -> B {alert.kind}: its {alert.measure}")


def test_a_recovery_is_a_change_too():
    alerts = new_monitor().update_many(phases(0, (0.8, 0.05, 0.1), (0.1, 0.05, 0.1), (0.8, 0.05, 0.1)))
    assert told(alerts) == [("disappeared", "A", "B"), ("appeared", "A", "B")]


def test_a_sure_but_small_change_is_no_alert():
    baskets = phases(0, (0.8, 0.5), (0.7, 0.5))
    assert new_monitor().update_many(baskets) == []
    assert told(RuleMonitor(min_change=0.05).update_many(baskets)) == [("weakened", "A", "B")]


def test_an_item_that_vanishes_from_many_rules_is_one_change():
    rng = random.Random(0)
    shops = [rng.randrange(24) for _ in range(40_000)]
    baskets = [
        [shop, *["bag"] * (row < 20_000 and shop < 12 and rng.random() < 0.8)]
        for row, shop in enumerate(shops)
    ]
    (alert,) = new_monitor().update_many(baskets)
    assert (alert.kind, alert.consequent) == ("disappeared", {"bag"})
    assert alert.related_count > 1


def test_a_second_service_that_fails_gets_its_own_alert():
    rng, fails_from = random.Random(0), {0: 15_000, 1: 19_000}
    services = [rng.randrange(20) for _ in range(35_000)]
    events = [
        {
            "service": s,
            "status": 500 if rng.random() < (0.8 if row > fails_from.get(s, 1e9) else 0.01) else 200,
        }
        for row, s in enumerate(services)
    ]
    alerts = RuleMonitor(min_support=0.005, consequent="status=500").update_many(events)
    assert told(alerts) == [("appeared", "service=0", "status=500"), ("appeared", "service=1", "status=500")]


@pytest.mark.parametrize("name", ["retail", "groceries"])
def test_shuffled_real_baskets_raise_nothing(name):
    baskets = read_baskets(name)
    assert new_monitor().update_many(random.Random(0).choices(baskets, k=110_000)) == []


@pytest.mark.parametrize("slide", [7, 100])
def test_the_evidence_equals_a_recount(slide):
    baskets = drifting_baskets(random.Random(0), 4000)
    alerts = RuleMonitor(400, slide, 0.02, 0.3, min_count=3, false_alarms=0.5).update_many(baskets)
    assert len({alert.id for alert in alerts}) == len(alerts) > 5
    for alert in alerts:
        end = alert.position
        for figures in (alert.after, alert.before):
            stretch, end = baskets[end - figures.baskets : end], end - figures.baskets
            left = [basket for basket in stretch if alert.antecedent <= set(basket)]
            assert (len(left), sum(alert.consequent <= set(basket) for basket in left)) == figures[1:]
        assert end >= alert.position - 800


def test_restarts_and_single_updates_change_no_alert():
    baskets = phases(0, (0.7,), (0.35,))
    monitor, alerts = new_monitor(), []
    for row, basket in enumerate(baskets):
        alerts += monitor.update(basket)
        if row % 1700 == 0:
            monitor = pickle.loads(pickle.dumps(stream_nb.loads(stream_nb.dumps(monitor))))
    assert alerts == new_monitor().update_many(baskets) != []
