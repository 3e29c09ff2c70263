"""A change planted in a topic, with a `kill -9` on each side of its alert."""

import random

import orjson
import pytest

from tests.rules.streams import background, pipeline_with, records_of, with_rule

OPTIONS = {"window": 10_000, "slide": 500, "min_support": 0.005}


@pytest.mark.parametrize("client", ["confluent", pytest.param("kafka-python", marks=pytest.mark.slow)])
def test_a_planted_change_is_reported_once_across_kills(client, topics, start_service):
    rng = random.Random(0)
    baskets = with_rule(rng, background(rng, 15_000), 0.7) + with_rule(rng, background(rng, 20_000), 0.35)
    (expected,) = pipeline_with(**OPTIONS).process(records_of(baskets)).alerts
    name, topic = topics.unique_name(), topics.create()
    learners = {"baskets": {"type": "apriori", "items": "items", **OPTIONS}}
    service = start_service(
        {"name": name, "kafka": {"client": client}, "input": {"topic": topic}, "learners": learners}
    )

    def apply(start, end):
        topics.produce(topic, [{"items": basket} for basket in baskets[start:end]])
        service.wait_for(lambda: topics.committed(name, topic) == [end], f"{end} baskets")

    apply(0, expected.seq - 100)
    service.kill()
    assert topics.read(f"{name}.alerts") == []
    service.start()
    apply(expected.seq - 100, expected.seq + 100)
    service.kill()
    service.start()
    apply(expected.seq + 100, len(baskets))
    service.stop()

    (message,) = topics.read(f"{name}.alerts")
    alert = orjson.loads(message.value())
    assert (message.key(), {**alert, "time": None}) == (
        expected.key,
        {**orjson.loads(expected.value), "time": None},
    )
    assert (alert["antecedent"], alert["consequent"]) == (["A"], ["B"])
    assert alert["after"]["confidence"] < alert["before"]["confidence"] - 0.15
