from contextlib import closing
from types import SimpleNamespace

from kafka import TopicPartition

from consumers.config.kafka import KafkaSettings
from consumers.kafka.client import KafkaFailure, known_offsets
from consumers.kafka.connecting import connect

MANY_PARTITIONS = 40


def test_a_partition_without_a_leader_is_asked_again():
    def answer(offset):
        return {TopicPartition("events", 0): SimpleNamespace(offset=offset)}

    answers = [KafkaFailure("Not leader for partition"), {}, answer(-1), answer(7)]

    def ask():
        if isinstance(first := answers.pop(0), Exception):
            raise first
        return first

    assert known_offsets([("events", 0)], ask) == {("events", 0): 7}


def test_a_topic_has_offsets_as_soon_as_it_is_created(topics, client):
    topic, settings = (
        topics.unique_name(),
        KafkaSettings(client=client, **{"bootstrap.servers": topics.servers}),
    )
    partitions = [(topic, n) for n in range(MANY_PARTITIONS)]
    with closing(connect(settings)) as connection:
        connection.create_topic(topic, MANY_PARTITIONS, 1, {})
        assert connection.log_offsets(partitions, "end") == dict.fromkeys(partitions, 0)
