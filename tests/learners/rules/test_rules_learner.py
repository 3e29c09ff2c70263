import random

import orjson
import pytest

from consumers.config.problems import ConfigError
from consumers.errors import UserError
from consumers.pipeline.pipeline import Pipeline
from stream_nb import SlidingApriori
from stream_nb.storage import pack
from tests.harness.pipelines import metric, run_in_pieces
from tests.rules import brute_force
from tests.rules.brute_force import cut_at_random, drifting_baskets
from tests.rules.streams import (
    background,
    compacted,
    config_with,
    counts_of,
    pipeline_with,
    records_of,
    with_rule,
)


def test_the_unfiltered_topic_equals_a_recount_at_the_last_slide():
    rng, messages = random.Random(0), []
    baskets = drifting_baskets(rng, 1030)
    pipeline = pipeline_with(window=200, slide=50, min_support=0.02, min_count=1, publish="all", tolerance=0)
    for part in cut_at_random(rng, records_of(baskets), 130):
        messages += pipeline.process(part).rules
        end = pipeline.seq // 50 * 50
        frequent = brute_force.itemsets(baskets[max(0, end - 200) : end], 0.02, 5)
        assert counts_of(compacted(messages)) == brute_force.rules(frequent, 0.5)
    assert metric(pipeline, "rules") == len(compacted(messages)) > 10
    assert counts_of(pipeline.learners["baskets"].view()["rules"]) == counts_of(compacted(messages))
    assert all(r["id"].startswith("baskets:0:") for r in compacted(messages))
    assert compacted(messages + pipeline.reset().rules) == []


@pytest.mark.parametrize(
    "options",
    [
        {"window": 600, "slide": 50},
        {"window": 600, "slide": 70, "max_itemsets": 150, "min_count": 2, "min_support": 0},
        {"window": 600, "slide": 50, "max_rules": 20, "publish": "all", "tolerance": 0, "min_count": 3},
        {"window": "6s", "slide": "500ms"},
        {"window": "6s", "slide": "2s", "max_baskets": 150},
    ],
)
def test_outputs_and_state_do_not_depend_on_batches_or_restarts(options):
    rng = random.Random(1)
    baskets = [[*basket, f"order-{row}"] for row, basket in enumerate(drifting_baskets(rng, 4000, items=20))]
    baskets = with_rule(rng, baskets[:2000], 0.9, 0.3) + with_rule(rng, baskets[2000:], 0.1, 0.3)
    times = [
        10 * row + rng.randrange(300) + 9000 * (row > 3000) + 10**9 * (row % 777 == 0) for row in range(4000)
    ]
    records, config = records_of(baskets, times), config_with(**options)
    whole = Pipeline(config)
    broken, outputs = run_in_pieces(Pipeline(config), records, seed=0, longest=90, restart=0.3)
    assert outputs == whole.process(records)
    assert outputs.rules and outputs.alerts
    assert pack(broken.to_state()) == pack(whole.to_state())


def test_a_rule_is_published_again_only_past_the_tolerance():
    rng = random.Random(2)
    baskets = with_rule(rng, background(rng, 12_000), 0.7)
    loose, exact = (
        pipeline_with(window=2000, slide=50, tolerance=t).process(records_of(baskets)) for t in (0.1, 0)
    )
    assert len(loose.rules) < len(exact.rules) / 5
    truth = {record["id"]: record for record in compacted(exact.rules)}
    assert {record["id"] for record in compacted(loose.rules)} == truth.keys()
    for record in compacted(loose.rules):
        for figure in ("count", "support", "confidence", "lift"):
            assert truth[record["id"]][figure] == pytest.approx(record[figure], rel=0.1)


def test_tags_in_every_event_change_nothing():
    baskets = background(random.Random(3), 2000)
    plain, tagged = (
        pipeline_with(window=1000).process(records_of([*basket, *tags] for basket in baskets)).rules
        for tags in ([], ["web", "eu", "v2"])
    )
    assert tagged == plain != []
    assert None in [record["conviction"] for record in compacted(plain)]


@pytest.mark.parametrize("fields", [["service", "http.status"], "*"])
def test_logs_are_mined_as_field_value_items(fields):
    events = [
        {"service": service, "http": {"status": status}}
        for service, status in [("pay", 500), ("cart", 200), ("search", 200), ("cart", 200)] * 50
    ]
    pipeline = pipeline_with(fields=fields, window=200, slide=200, consequent="http.status=5*")
    (record,) = compacted(pipeline.process(records_of([{}, *events])).rules)
    assert (record["antecedent"], record["consequent"]) == (["service=pay"], ["http.status=500"])
    assert (record["support"], record["confidence"], record["lift"]) == (0.25, 1, 4)
    assert metric(pipeline, "events_without_basket") == 1


def test_any_item_comes_out_as_it_went_in():
    items = ['],"",[', "a\nb", "100%b", "],", "é😀", 2.5, 2**64 - 1, 1e300]
    pipeline = pipeline_with(window=20, slide=20, publish="all", max_length=3)
    records = compacted(pipeline.process(records_of([items] * 20)).rules)
    assert counts_of(records) == brute_force.rules(brute_force.itemsets([items] * 20, 1, 3), 1)


def test_only_a_basket_past_the_limit_is_a_dead_letter():
    pipeline = pipeline_with(window=10)
    baskets = [list(range(5000)), list(range(5001)), [list(range(6000))], ["a"] * 6000, "milk", []]
    letters = pipeline.process(records_of(baskets)).dead_letters
    assert [letter.seq for letter in letters] == [1, 2]
    assert "5,001 items" in letters[0].reason
    assert metric(pipeline, "window_baskets") == 4


@pytest.mark.parametrize(("clique", "publish"), [(1100, "informative"), (30, "all")])
def test_an_explosion_is_cut_and_told_once(clique, publish, caplog):
    baskets = ([list(range(clique))] + [["a", "b"]] * 4 + [["c"]] * 5) * 30
    pipeline = pipeline_with(window=100, slide=50, publish=publish)
    outputs = pipeline.process(records_of(baskets))
    records = compacted(outputs.rules)
    assert {(*r["antecedent"], *r["consequent"], r["cut"], r["effective_support"]) for r in records} == {
        ("a", "b", True, 0.11),
        ("b", "a", True, 0.11),
    }
    (alert,) = (orjson.loads(message.value) for message in outputs.alerts)
    assert alert["kind"] == "cut"
    assert "below a support of 11%" in alert["message"]
    assert alert["message"] in caplog.text
    assert (metric(pipeline, "rules_cut"), metric(pipeline, "rules_effective_support")) == (1, 0.11)


def test_an_alert_names_its_rule_and_gives_the_evidence():
    rng = random.Random(4)
    baskets = with_rule(rng, background(rng, 6000), 0.9, 0.1) + with_rule(
        rng, background(rng, 6000), 0.2, 0.1
    )
    pipeline = pipeline_with(window=3000)
    outputs = pipeline.process(records_of(baskets))
    (message,) = outputs.alerts
    alert = orjson.loads(message.value)
    assert alert["id"].encode() == message.key
    assert alert["rule"].encode() in {rule.key for rule in outputs.rules}
    assert (alert["antecedent"], alert["consequent"], alert["kind"]) == (["A"], ["B"], "disappeared")
    assert alert["before"]["confidence"] > 0.8 > 0.5 > alert["after"]["confidence"]
    assert alert["p_value"] < 1e-7
    assert alert["message"].startswith("A -> B disappeared: its confidence fell from")
    assert metric(pipeline, "rule_alerts", kind="disappeared") == 1
    assert pipeline_with(window=3000, alerts=False).process(records_of(baskets)).alerts == []


def test_new_thresholds_keep_the_window_and_raise_no_alert():
    records = records_of(background(random.Random(5), 4000))
    pipeline = pipeline_with(window=1000, alerts=False, min_confidence=0.9)
    messages = pipeline.process(records[:2500]).rules
    changed = {"window": 1000, "min_confidence": 0.3, "tolerance": 0}
    pipeline.reconfigure(config_with(**changed))
    outputs = pipeline.process(records[2500:])
    assert outputs.alerts == []
    expected = pipeline_with(**changed).process(records).rules
    assert counts_of(compacted(messages + outputs.rules)) == counts_of(compacted(expected))


def test_a_window_of_time_over_events_without_one_says_so(caplog):
    pipeline = pipeline_with(window="15m")
    for _ in range(2):
        pipeline.process(records_of([["a", "b"]] * 20))
    assert caplog.text.count("input.time") == 1


def test_a_miner_trained_elsewhere_seeds_the_learner():
    miner = SlidingApriori(window=100)
    miner.update_many([["a", "b"], ["c"]] * 50)
    pipeline = pipeline_with(window=100)
    pipeline.warm_up()
    pipeline.learners["baskets"].adopt(miner)
    assert [r["count"] for r in compacted(pipeline.process(records_of([["c"]] * 5)).rules)] == [47, 47]
    with pytest.raises(UserError, match="window is 7"):
        pipeline.learners["baskets"].adopt(SlidingApriori(window=7))


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"items": None}, "needs `items`"),
        ({"window": "15m", "slide": 100}, "both be times"),
        ({"window": "15m", "slide": "7m"}, "whole number of times"),
        ({"window": 10, "slide": 20}, "not be longer"),
        ({"min_support": 5}, "min_support"),
    ],
)
def test_bad_options_are_named(options, problem):
    with pytest.raises(ConfigError, match=problem):
        config_with(**options)
