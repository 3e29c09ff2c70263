"""The yardstick: a transactional consume-parse-dump-produce loop that learns nothing.

It calls each client library directly, with the service's properties, poll size and commit policy.
Usage: python -m benchmarks.peer_loops.bare_loop run CONFIG
"""

import sys
import time
from pathlib import Path

import orjson
import yaml

from consumers.config.kafka import KafkaSettings
from consumers.kafka.adapters import properties
from consumers.kafka.service.memory import Housekeeping
from consumers.kafka.service.ordering import POLL_RECORDS
from consumers.kafka.service.serving import COMMIT_SECONDS
from tests.harness.topics import Topics


def on_confluent(name, topic, partitions, reading, writing, loads):
    from confluent_kafka import Consumer, Producer, TopicPartition

    from consumers.kafka.adapters.confluent.consuming import READER
    from consumers.kafka.adapters.confluent.producing import WRITER

    consumer, producer = (
        Consumer(READER | reading | {"group.id": name, "enable.partition.eof": False}),
        Producer(WRITER | writing | {"log_level": 2}),
    )
    assigned = [TopicPartition(topic, number, 0) for number in range(partitions)]
    consumer.assign(assigned)
    producer.init_transactions()
    output, produce, dumps = f"{name}.predictions", producer.produce, orjson.dumps

    def poll(seconds):
        messages = consumer.consume(POLL_RECORDS, 0)
        if not messages and seconds and (first := consumer.poll(seconds)) is not None:
            messages = [first, *consumer.consume(POLL_RECORDS - 1, 0)]
        return [message for message in messages if not message.error()]

    def forward(messages):
        for message in messages:
            produce(output, dumps(loads(message.value())), message.key(), message.partition())

    def commit():
        producer.send_offsets_to_transaction(consumer.position(assigned), consumer.consumer_group_metadata())
        producer.commit_transaction()

    return poll, producer.begin_transaction, forward, commit


def on_kafka_python(name, topic, partitions, reading, writing, loads):
    from kafka import KafkaConsumer, KafkaProducer
    from kafka.structs import OffsetAndMetadata, TopicPartition

    consumer = KafkaConsumer(**properties.in_kafka_python(reading, "KafkaConsumer"))
    producer = KafkaProducer(**properties.in_kafka_python(writing, "KafkaProducer"))
    assigned = [TopicPartition(topic, number) for number in range(partitions)]
    consumer.assign(assigned)
    for partition in assigned:
        consumer.seek(partition, 0)
    producer.init_transactions()
    output, send, dumps = f"{name}.predictions", producer.send, orjson.dumps

    def poll(seconds):
        return [
            record for records in consumer.poll(seconds * 1000, POLL_RECORDS).values() for record in records
        ]

    def forward(records):
        for record in records:
            send(output, dumps(loads(record.value)), record.key, None, record.partition)

    def commit():
        producer.send_offsets_to_transaction(
            {at: OffsetAndMetadata(consumer.position(at)) for at in assigned}, name
        )
        producer.commit_transaction()

    return poll, producer.begin_transaction, forward, commit


def main(answer=None, transaction_seconds=10):
    """With `answer`, each event's record is what that makes of it."""
    loads = (lambda value: answer(orjson.loads(value))) if answer else orjson.loads
    housekeeping = Housekeeping()
    config = yaml.safe_load(Path(sys.argv[-1]).read_text())
    name, topic, settings = config["name"], config["input"]["topic"], KafkaSettings(**config["kafka"])
    topics = Topics(settings.servers)
    partitions = topics.partitions(topic)
    topics.create(partitions, f"{name}.predictions")
    connect = on_confluent if settings.client == "confluent" else on_kafka_python
    reading, writing = (
        properties.for_reader(settings, partitions),
        properties.for_writer(settings, name, transaction_seconds, 1 << 20),
    )
    poll, begin, forward, commit = connect(name, topic, partitions, reading, writing, loads)
    housekeeping.settle()
    opened = None
    while True:
        records = poll(0 if opened else 0.1)
        if records:
            if not opened:
                begin()
                opened = time.monotonic()
            forward(records)
        if opened and (len(records) < POLL_RECORDS or time.monotonic() - opened > COMMIT_SECONDS):
            commit()
            opened = None


if __name__ == "__main__":
    main()
