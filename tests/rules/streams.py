"""Streams with a planted change, and a way to drive the service's learner."""

import orjson

from consumers.config.loading import parse_config
from consumers.pipeline.pipeline import Pipeline


def with_rule(rng, baskets, confidence, share=0.05, elsewhere=0.02):
    """Adds "A" to a share of the baskets, and "B" to those with the given chance."""
    planted = []
    for basket in baskets:
        left = rng.random() < share
        right = rng.random() < (confidence if left else elsewhere)
        planted.append([*basket, *["A"] * left, *["B"] * right])
    return planted


def background(rng, size):
    """Baskets with steady rules of their own."""
    menu = [
        ["tea", "milk"],
        ["tea"],
        ["bread", "jam"],
        ["bread", "jam", "butter"],
        ["soap"],
        ["rice"],
        ["salt"],
    ]
    return [[*rng.choice(menu), f"x{rng.randrange(40)}"] for _ in range(size)]


def config_with(source=None, **options):
    learner = {"type": "apriori", **({} if "fields" in options else {"items": "items"}), **options}
    return parse_config(
        {"name": "shop", "input": {"topic": "orders", **(source or {})}, "learners": {"baskets": learner}}
    )


def pipeline_with(**options):
    return Pipeline(config_with(**options))


def records_of(events, times=None):
    """An event that is not a dict is a basket."""
    values = [orjson.dumps(event if isinstance(event, dict) else {"items": event}) for event in events]
    values = [bytes(bytearray(value)) for value in values]  # without the room that orjson leaves
    return [
        (times[row] if times else 0, "orders", 0, row, None, value, None) for row, value in enumerate(values)
    ]


def compacted(messages):
    """The records that a reader of the whole topic ends up with."""
    return [orjson.loads(value) for value in {m.key: m.value for m in messages}.values() if value is not None]


def counts_of(records):
    return {
        (frozenset(r["antecedent"]), frozenset(r["consequent"])): (
            r["count"],
            r["antecedent_count"],
            r["consequent_count"],
        )
        for r in records
    }
