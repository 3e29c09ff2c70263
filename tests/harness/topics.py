"""Making, filling and reading topics in tests."""

import time
import uuid
from contextlib import suppress

import orjson
from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

PATIENCE_SECONDS = 240


def wait_for(condition, what="the condition", seconds=PATIENCE_SECONDS):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.1)
    return value


class Topics:
    def __init__(self, servers):
        self.servers = servers
        self._properties = {"bootstrap.servers": servers, "log_level": 0, "retry.backoff.ms": 20}
        self.admin = AdminClient(self._properties)
        self._names, self._offset_readers = [], {}

    def unique_name(self):
        """A name for a service or a topic. `delete_all` removes every topic that starts with it."""
        self._names.append(f"test-{uuid.uuid4().hex[:10]}")
        return self._names[-1]

    def create(self, partitions=1, name=None, config=None):
        name = name or self.unique_name()
        config = {"retention.ms": "-1", **(config or {})}  # tests send old timestamps, which would expire
        self.admin.create_topics([NewTopic(name, partitions, config=config)])[name].result()
        wait_for(lambda: self.partitions(name) == partitions, f"the topic {name}")
        return name

    def delete(self, *names):
        for deleted in self.admin.delete_topics(list(names)).values():
            deleted.result()

    def delete_all(self):
        while self._offset_readers:
            self._offset_readers.popitem()[1].close()
        if names := [name for name in self.admin.list_topics().topics if name.startswith(tuple(self._names))]:
            self.delete(*names)

    def partitions(self, topic):
        (described,) = self.admin.describe_topics(TopicCollection([topic])).values()
        return 0 if described.exception() else len(described.result().partitions)

    def producer(self, **properties):
        return Producer(
            self._properties | {"enable.idempotence": True, "compression.type": "lz4"} | properties
        )

    def produce(self, topic, events, each=None, **properties):
        """Send dicts as JSON, and bytes or None as they are, to the partitions in turn.

        `each(index)` gives more arguments of `Producer.produce`: key, partition, timestamp, headers.
        """
        producer, partitions, errors = self.producer(**properties), self.partitions(topic), []
        for index, event in enumerate(events):
            value = event if event is None or isinstance(event, bytes) else orjson.dumps(event)
            options = {"partition": index % partitions} | (each(index) if each else {})
            producer.produce(
                topic, value, on_delivery=lambda error, _: error and errors.append(error), **options
            )
            if index % 20_000 == 19_999:
                producer.flush()
        assert producer.flush(PATIENCE_SECONDS) == 0 and not errors, errors[:1]

    def consumer(self, group="reader", **properties):
        defaults = {
            "group.id": group,
            "enable.auto.commit": False,
            "isolation.level": "read_committed",
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 50,
            "fetch.queue.backoff.ms": 10,
        }
        return Consumer(self._properties | defaults | properties)

    def read(self, topic, at_least=0, check=lambda: None):
        """Every committed message, after waiting for `at_least` of them. `check` is called while waiting."""
        count = wait_for(lambda: check() or self.partitions(topic), f"the topic {topic}")
        consumer = self.consumer(**{"enable.partition.eof": True})
        consumer.assign([TopicPartition(topic, p, 0) for p in range(count)])
        messages, ended, deadline = [], set(), time.monotonic() + PATIENCE_SECONDS
        try:
            while len(ended) < count or len(messages) < at_least:
                check()
                assert time.monotonic() < deadline, f"{topic} has {len(messages)} records, not {at_least}"
                for message in consumer.consume(10_000, 0.05):
                    if not message.error():
                        messages.append(message)
                        ended.discard(message.partition())
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        ended.add(message.partition())
                    else:
                        raise KafkaException(message.error())
            return messages
        finally:
            consumer.close()

    def read_json(self, topic, at_least=0, check=lambda: None):
        return [orjson.loads(message.value()) for message in self.read(topic, at_least, check)]

    def read_table(self, topic):
        """What a compacted topic holds: the last value of each key that has one."""
        last = {message.key(): message.value() for message in self.read(topic)}
        return {key: orjson.loads(value) for key, value in last.items() if value is not None}

    def committed(self, group, topic):
        """The group's offset in each partition; 0 where it has none."""
        if group not in self._offset_readers:  # the admin client's call crashes while a coordinator moves
            self._offset_readers[group] = self.consumer(group, **{"isolation.level": "read_uncommitted"})
        asked = [TopicPartition(topic, number) for number in range(self.partitions(topic))]

        def ask():
            with suppress(KafkaException):  # a new broker is not yet the group's coordinator
                return self._offset_readers[group].committed(asked, PATIENCE_SECONDS)

        found = wait_for(ask, "the group's coordinator") if asked else []
        return [max(one.offset, 0) for one in sorted(found, key=lambda one: one.partition)]

    def ends(self, topic):
        """The offset after the last record written to each partition, committed or not."""
        asked = {
            TopicPartition(topic, number): OffsetSpec.latest() for number in range(self.partitions(topic))
        }
        found = self.admin.list_offsets(asked)
        return [found[partition].result().offset for partition in asked]
