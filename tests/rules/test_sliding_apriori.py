import math
import pickle
import random
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stream_nb
from stream_nb import SlidingApriori
from tests.rules import brute_force
from tests.rules.brute_force import as_found, cut_at_random, drifting_baskets
from tests.shared_data import read_baskets


def mined(baskets, **settings):
    miner = SlidingApriori(**{"window": len(baskets), "min_support": 0, "min_confidence": 0} | settings)
    miner.update_many(baskets)
    return miner


def rule(miner, left, right):
    return next(r for r in miner.rules() if (r.antecedent, r.consequent) == (set(left), set(right)))


@given(
    seed=st.integers(0, 10**6),
    window=st.sampled_from([1, 7, 64, 65, 130, 200]),
    support=st.sampled_from([0, 0.02, 0.05, 0.1, 0.3]),
    confidence=st.sampled_from([0, 0.2, 0.5, 1]),
    max_length=st.sampled_from([None, 1, 2, 3]),
    longest_step=st.sampled_from([8, 30, 150]),
)
def test_every_slide_equals_a_recount(seed, window, support, confidence, max_length, longest_step):
    rng, seen = random.Random(seed), []
    miner = SlidingApriori(window, support, confidence, max_length)
    for part in cut_at_random(rng, drifting_baskets(rng, 25 * longest_step, longest=5), longest_step):
        miner.update_many(part)
        seen += part
        expected = brute_force.itemsets(seen[-window:], support, max_length)
        assert miner.itemsets() == expected
        if rng.random() < 0.15:
            assert as_found(miner) == brute_force.rules(expected, confidence)
            assert miner.effective_support == support
        if rng.random() < 0.05:
            miner = stream_nb.loads(stream_nb.dumps(miner))


@pytest.mark.parametrize(
    ("name", "window", "percent"),
    [
        ("retail", 20_000, 0.05),
        ("t10i4d100k", 20_000, 0.2),
        ("online_retail", 5000, 1.5),
        ("groceries", 4000, 0.25),
        ("mushroom", 4000, 30),
    ],
)
def test_real_baskets_give_what_pyfim_finds(name, window, percent):
    fim = pytest.importorskip("fim")
    slide = window // 50
    baskets = read_baskets(name, window + 30 * slide)
    miner = SlidingApriori(window, percent / 100, 0.6, max_length=4)
    miner.update_many(baskets[:window])
    for end in range(window + slide, len(baskets) + 1, slide):
        miner.update_many(baskets[end - slide : end])
        miner.mine()
        if (end - window) % (10 * slide) == 0:
            # pyfim omits the itemsets that are in every basket; an empty basket brings them back.
            last, least = [*baskets[end - window : end], []], -round(window * percent / 100)
            assert miner.itemsets() == {frozenset(s): n for s, n in fim.eclat(last, supp=least, zmax=4)}
    theirs = fim.arules(last, supp=least, conf=59, zmin=2, zmax=4, mode="o", report="ab")
    assert {(r.antecedent, *r.consequent, r.count) for r in miner.rules() if len(r.consequent) == 1} == {
        (frozenset(left), right, both) for right, left, both, body in theirs if both / body >= 0.6
    }


@pytest.mark.parametrize(("together", "size", "support"), [(7, 100, 0.07), (7, 25, 0.28), (5, 6, 5 / 6)])
def test_an_itemset_exactly_at_the_threshold_is_kept(together, size, support):
    baskets = [["p", "q"]] * together + [["z"]] * (size - together)
    assert mined(baskets, min_support=support).itemsets()[frozenset("pq")] == together
    assert frozenset("pq") not in mined(baskets, min_support=support + 1e-9).itemsets()


def test_a_rule_exactly_at_the_confidence_is_kept():
    assert rule(mined([["p", "q"], *[["p"]] * 4, ["z"]], min_confidence=0.2), "p", "q").confidence == 0.2


@pytest.mark.parametrize("order", [list, lambda basket: list(basket)[::-1], set, iter])
def test_figures_in_any_item_order(order):
    miner = mined([order(basket) for basket in ("abc", "abc", "ab", "a")])
    assert rule(miner, "a", "b").confidence == 3 / 4
    found = rule(miner, "ab", "c")
    assert (found.support, found.confidence, found.lift) == (1 / 2, 2 / 3, 4 / 3)
    assert (found.leverage, found.conviction) == (1 / 8, 3 / 2)
    assert rule(miner, "c", "ab").conviction == math.inf


@pytest.mark.parametrize(
    ("basket", "items"),
    [
        ("milk", {"milk"}),
        (7, {7}),
        ({"status": 500.0, "user": {"new": True}, "gone": None}, {"status=500", "user.new=true"}),
        (["a", "a", None, math.nan, "", 3, 3.0, 2.5], {"a", 3, 2.5}),
        ([1, True, 0.0, False], {1, "true", 0, "false"}),
        (["a", ["b"], {"sku": "c"}], {"a", "b", "sku=c"}),
        (np.array([4, 5]), {4, 5}),
        ([], set()),
        (None, set()),
    ],
)
def test_forms_of_a_basket(basket, items):
    miner = mined([basket, basket], max_length=1)
    assert len(miner) == 2
    assert stream_nb.loads(stream_nb.dumps(miner)).itemsets() == {frozenset([item]): 2 for item in items}


@pytest.mark.parametrize("odd", ["", "a\0b", "\ud800", "é" * 300, 5, None])
def test_a_large_batch_of_texts_is_read_like_single_baskets(odd):
    baskets = [[f"order-{row}", f"shop-{row % 7}", odd if row % 900 == 5 else "a"] for row in range(6000)]
    batched, single = SlidingApriori(300, 0, max_length=2), SlidingApriori(300, 0, max_length=2)
    for start in [*range(0, 6000, 100), *range(0, 3000, 100)]:  # ids are recycled, and their items return
        batched.update_many(baskets[start : start + 100])
        for basket in baskets[start : start + 100]:
            single.update(basket)
        assert batched.itemsets() == single.itemsets()


def test_an_empty_miner_finds_nothing():
    miner = pickle.loads(pickle.dumps(SlidingApriori()))
    assert (miner.itemsets(), miner.rules(), miner.effective_support) == ({}, [], 0.01)


def test_order_ids_do_not_pile_up():
    miner = SlidingApriori(window=1000, min_support=0.1)
    for start in range(0, 100_000, 250):
        miner.update_many([f"order-{row}", "a", row % 3] for row in range(start, start + 250))
        miner.mine()
    assert len(miner.baskets.log.vocabulary.item_of) < 4000
    assert len(miner.baskets.log.ids) < 12_000
    assert miner.itemsets()[frozenset(["a", 0])] == 334


@pytest.mark.parametrize("clique", [30, 1100])
def test_an_explosion_raises_the_threshold_and_stays_exact(clique):
    baskets = [list(range(clique))] * 10 + [["a", "b"]] * 40 + [["a"]] * 50
    miner = mined(baskets, min_support=0.05, max_itemsets=50_000)
    assert 0.1 < miner.effective_support < 0.13
    assert miner.itemsets() == {frozenset("a"): 90, frozenset("b"): 40, frozenset("ab"): 40}


@pytest.mark.parametrize("seed", range(4))
def test_the_budget_depends_on_the_window_alone(seed):
    rng, seen, supports = random.Random(seed), [], set()
    settings = {"window": 200, "min_support": 0.005, "max_itemsets": 40 << seed}
    miner = SlidingApriori(**settings)
    for part in cut_at_random(rng, drifting_baskets(rng, 800, items=40, longest=7), 40):
        miner.update_many(part)
        seen += part
        supports.add(miner.effective_support)
        assert miner.effective_support == mined(seen[-200:], **settings).effective_support
        assert miner.itemsets() == brute_force.itemsets(seen[-200:], miner.effective_support)
        assert len(miner.itemsets()) <= 40 << seed
    assert len(supports) > 2


def test_too_many_rules_raise_their_own_threshold():
    baskets = drifting_baskets(random.Random(1), 200)
    miner = mined(baskets, max_rules=300)
    with pytest.warns(RuntimeWarning, match="max_rules"):
        found = as_found(miner)
    assert miner.effective_support == 0 < miner.effective_rule_support
    assert 0 < len(found) <= 300
    assert found == brute_force.rules(brute_force.itemsets(baskets, miner.effective_rule_support), 0)


def test_filters_select_from_all_rules():
    baskets = drifting_baskets(random.Random(2), 300)
    miner = mined(
        baskets, min_support=0.01, min_lift=1.2, antecedent=["!i3"], consequent=["i1*", "i4", "!i10"]
    )
    with warnings.catch_warnings(action="error"):
        found = miner.rules()
    assert len(found) > 10
    assert found == [
        r
        for r in mined(baskets, min_support=0.01).rules()
        if r.lift >= 1.2
        and "i3" not in r.antecedent
        and all(item == "i4" or (item.startswith("i1") and item != "i10") for item in r.consequent)
    ]


def test_informative_rules_are_those_that_nothing_simpler_explains():
    rng, baskets = random.Random(0), []
    for _ in range(4000):
        basket = {item for item in ("a", "p", "q", "noise") if rng.random() < 0.3}
        basket |= {"b"} if rng.random() < (0.8 if "a" in basket else 0.02) else set()
        basket |= {"r"} if rng.random() < (0.9 if {"p", "q"} <= basket else 0.1) else set()
        baskets.append(basket | ({"usual"} if rng.random() < 0.99 else set()))
    settings = {"min_support": 0.01, "min_confidence": 0.7, "informative": True}
    plain = mined(baskets, **settings).rules()
    assert set(map(str, plain)) == {"a -> b", "b -> a", "p, q -> r", "p, r -> q", "q, r -> p"}
    assert mined([basket | set(range(30)) for basket in baskets], **settings).rules() == plain


def test_saved_state_does_not_depend_on_how_baskets_arrived():
    baskets = [
        [*basket, f"order-{row}"] for row, basket in enumerate(drifting_baskets(random.Random(3), 4000))
    ]
    stepped = SlidingApriori(100, 0, 0)
    for row, basket in enumerate(baskets):
        stepped.update(basket)
        if row % 37 == 0:
            stepped.mine()
    at_once = mined(baskets, window=100)
    assert stream_nb.dumps(stepped) == stream_nb.dumps(at_once)
    assert stepped.rules() == at_once.rules()


@pytest.mark.parametrize(
    "damage", [{"ids": np.array([0, 9], np.int32)}, {"lengths": np.ones(1, np.int32)}, {"first": 5}]
)
def test_damaged_state_is_refused(damage):
    state = mined([["a", "b"]]).to_state()
    state["window"]["log"] |= damage
    with pytest.raises(stream_nb.StateError):
        SlidingApriori.from_state(state)


@pytest.mark.parametrize(
    "setting", [{"window": 0}, {"min_support": 2}, {"min_confidence": -1}, {"max_length": 0}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        SlidingApriori(**setting)
