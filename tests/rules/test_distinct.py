import csv
import gzip
import random
from collections import defaultdict

import pytest

from stream_nb import SlidingApriori
from stream_nb.rules.distinct import FEW_RULES, NEARLY, NEW_SHARE
from tests.rules.streams import background, compacted, pipeline_with, records_of, with_rule
from tests.shared_data import data_file


def miner_of(baskets, **settings):
    miner = SlidingApriori(**{"window": len(baskets), "min_support": 0.02, "max_length": 4} | settings)
    miner.update_many(baskets)
    return miner


def kits(rng, size):
    """Overlapping sets of items, each bought in part."""
    sets = [rng.sample(range(25), 7) for _ in range(6)]
    return [{item for item in rng.choice(sets) if rng.random() < 0.8} for _ in range(size)]


def covered(miner, baskets):
    """The obvious way."""
    table, kept = miner.rule_table(), defaultdict(list)
    ranked = sorted(
        zip(table.rules(), table.keys.tolist(), strict=True),
        key=lambda pair: (len(pair[0].antecedent), -pair[0].leverage, pair[1]),
    )
    for rule, _ in ranked:
        rivals = [one for one in kept[rule.consequent] if one.confidence >= NEARLY * rule.confidence]
        right = [basket for basket in baskets if rule.antecedent | rule.consequent <= basket]
        new = [basket for basket in right if not any(one.antecedent <= basket for one in rivals)]
        if len(new) > NEW_SHARE * len(right):
            kept[rule.consequent].append(rule)
    return {rule for rules in kept.values() for rule in rules}


@pytest.mark.parametrize("seed", range(3))
def test_distinct_rules_are_a_cover_of_the_informative_ones_as_the_window_slides(seed):
    baskets = kits(random.Random(seed), 900)
    sliding = SlidingApriori(600, 0.02, 0.3, 4, distinct=True)
    for start in range(0, len(baskets), 100):
        sliding.update_many(baskets[start : start + 100])
        sliding.rule_table()
    informative = miner_of(baskets[-600:], min_confidence=0.3, informative=True)
    assert len(informative.rules()) > 2 * len(sliding.rules())
    assert set(sliding.rules()) == covered(informative, baskets[-600:])


@pytest.mark.parametrize("seed", [0, 2, 4, 5])
def test_a_rule_with_a_confidence_of_exactly_two_thirds_covers_others(seed):
    baskets, settings = kits(random.Random(seed), 120), {"min_support": 0.03, "min_confidence": 0.3}
    rules = miner_of(baskets, distinct=True, **settings).rules()
    assert NEARLY in [rule.confidence for rule in rules]
    assert set(rules) == covered(miner_of(baskets, informative=True, **settings), baskets)


def test_a_short_list_is_left_whole():
    baskets = background(random.Random(0), 500)
    rules = miner_of(baskets, informative=True).rules()
    assert 2 < len(rules) <= FEW_RULES
    assert miner_of(baskets, distinct=True).rules() == rules


def test_max_rules_counts_the_distinct_ones():
    baskets = kits(random.Random(0), 600)
    rules = miner_of(baskets, distinct=True).rules()
    assert miner_of(baskets, distinct=True, max_rules=len(rules)).rules() == rules
    few = miner_of(baskets, distinct=True, max_rules=10)
    with pytest.warns(RuntimeWarning, match="max_rules=10"):
        assert few.rules() == [rule for rule in rules if rule.support >= few.effective_rule_support] != []


def test_identical_baskets_give_about_a_rule_for_each_item_and_hide_no_other():
    rng = random.Random(1)
    usual = with_rule(rng, [[f"x{rng.randrange(60)}" for _ in range(5)] for _ in range(9890)], 0.8)
    records = records_of(usual + [[f"x{item}" for item in range(20)]] * 110)
    distinct, informative = (
        compacted(pipeline_with(slide=10_000, **options).process(records).rules)
        for options in ({}, {"publish": "informative"})
    )
    assert len(informative) > 10_000
    assert len(distinct) < 50
    assert (["A"], ["B"]) in [(rule["antecedent"], rule["consequent"]) for rule in distinct]


def test_a_month_with_a_few_huge_orders_gives_a_few_hundred_rules():
    orders = defaultdict(list)
    with gzip.open(data_file("events/order_lines.csv.gz"), "rt", encoding="utf-8") as file:
        for line in csv.DictReader(file):
            orders[line["order_id"]].append(line["item"])
    outputs = pipeline_with(slide=1574).process(records_of(list(orders.values())[:1574]))
    assert 200 < len(compacted(outputs.rules)) < 500
