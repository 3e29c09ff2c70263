"""confluent-kafka, which wraps librdkafka."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from functools import cache
from operator import itemgetter
from typing import Any, Literal

from confluent_kafka import (
    OFFSET_END,
    Consumer,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewPartitions, NewTopic

from consumers.errors import UserError
from consumers.kafka.adapters import properties
from consumers.kafka.client import (
    OFFSET_MARK,
    REQUEST_SECONDS,
    Answer,
    GroupOffset,
    KafkaFailure,
    Membership,
    Progress,
    TooLarge,
    Topic,
    is_for_the_operator,
    is_refused_certificate,
)
from consumers.kafka.settings import KafkaSettings
from consumers.records import Headers, Record
from consumers.state.entries import Partition

READER = {
    "enable.partition.eof": True,
    "fetch.queue.backoff.ms": 10,
    "queued.min.messages": 20_000,
    "queued.max.messages.kbytes": 16 << 10,
}
# librdkafka's default partitioner differs from Java's. Transactions are small, so the queue needs no limit.
WRITER = {"partitioner": "murmur2_random", "queue.buffering.max.messages": 0}
_GROUP = {"group.protocol": "classic", "partition.assignment.strategy": "cooperative-sticky"}
_NUDGE_SECONDS = 0.5
_second = itemgetter(1)
_log = logging.getLogger(__name__)
# A fenced producer is routine, and reaches us as an exception too.
_log.addFilter(lambda record: not record.getMessage().startswith(("TXNERR", "FATAL")))


class _Errors:
    """Turns librdkafka's errors into ours. A call only times out; the cause comes through a callback."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._cause: KafkaError | None = None

    def properties(self) -> properties.Properties:
        return {"error_cb": self._note, "logger": _log, "log_level": 2}

    def _note(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._cause = error

    def translate(self, error: KafkaError) -> Exception:
        cause, self._cause = self._cause or error, None
        text = error.str() if cause is error else f"{error.str()} (after: {cause.str()})"
        kind = (
            UserError
            if is_for_the_operator(error.name())
            or is_for_the_operator(cause.name())
            or is_refused_certificate(text)
            else KafkaFailure
        )
        return kind(f"Kafka: {self._settings.redact(text)}")

    @contextmanager
    def translated(self, *harmless: int) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            if error.args[0].code() not in harmless:
                raise self.translate(error.args[0]) from None


def _headers(messages: list[Message]) -> list[Any]:
    """None where a header's name is not UTF-8. The library raises on that, and crashes if it is asked again."""
    found: list[Any] = []
    remaining = map(Message.headers, messages)
    while len(found) < len(messages):
        try:
            found.extend(remaining)
        except SystemError:
            found.append(None)
    return found


class _Reader:
    def __init__(self, settings: KafkaSettings, group: str, starts: Mapping[Partition, int]) -> None:
        self._errors = _Errors(settings)
        self._positions = dict(starts)
        self._assigned = [TopicPartition(*partition, offset) for partition, offset in starts.items()]
        own = properties.for_reader(settings, len(starts)) | {"group.id": group}
        with self._errors.translated():
            self._consumer = Consumer(READER | self._errors.properties() | own)
            self._consumer.assign(self._assigned)

    def poll(self, limit: int, seconds: float) -> list[Record]:
        with self._errors.translated():
            # `consume` would wait out its timeout on a partial batch.
            messages = self._consumer.consume(limit, 0)
            if not messages and seconds and (first := self._consumer.poll(seconds)) is not None:
                messages = [first, *self._consumer.consume(limit - 1, 0)]
        if any(map(Message.error, messages)):
            messages = [message for message in messages if self._is_record(message)]
        # A column at a time: `map` calls the accessors without the interpreter.
        parts = (Message.topic, Message.partition, Message.offset, Message.key, Message.value)
        columns: list[Any] = [
            map(_second, map(Message.timestamp, messages)),
            *(map(p, messages) for p in parts),
        ]
        return list(zip(*columns, _headers(messages), strict=True))

    def _is_record(self, message: Any) -> bool:
        if (error := message.error()) is None:
            return True
        if error.code() != KafkaError._PARTITION_EOF:
            raise self._errors.translate(error)
        self._positions[message.topic(), message.partition()] = message.offset()
        return False

    def progress(self) -> dict[Partition, Progress]:
        progress = {}
        with self._errors.translated():
            for one in self._consumer.position(self._assigned):
                end = self._consumer.get_watermark_offsets(one, cached=True)[1]
                position = max(one.offset, self._positions[one.topic, one.partition])
                self._positions[one.topic, one.partition] = position
                progress[one.topic, one.partition] = Progress(position, end if end >= 0 else None)
        return progress

    def pause(self, partition: Partition, paused: bool) -> None:
        with self._errors.translated():
            (self._consumer.pause if paused else self._consumer.resume)([TopicPartition(*partition)])

    def close(self) -> None:
        with suppress(KafkaException):
            self._consumer.close()


@cache
def _outside_metadata(group: str) -> Any:
    """Group metadata with no member in it. Only a consumer can make it, but that needs no broker."""
    consumer = Consumer({"group.id": group, "log_level": 0})
    try:
        return consumer.consumer_group_metadata()
    finally:
        consumer.close()


class _Writer:
    def __init__(self, settings: KafkaSettings, own: properties.Properties) -> None:
        self._errors = _Errors(settings)
        self._seconds = int(own["transaction.timeout.ms"]) / 1000
        self._marked: int | None = None
        with self._errors.translated():
            self._producer: Any = Producer(WRITER | self._errors.properties() | own)

    def fence(self) -> None:
        with self._errors.translated():
            self._producer.init_transactions(self._seconds)

    def begin(self) -> None:
        self._marked = None
        with self._errors.translated():
            self._producer.begin_transaction()

    def send(
        self, topic: str, value: bytes | None, key: bytes | None, partition: int, headers: Headers
    ) -> None:
        try:
            self._producer.produce(topic, value, key, partition, headers=headers)
        except KafkaException as error:
            if error.args[0].code() == KafkaError.MSG_SIZE_TOO_LARGE:
                raise TooLarge from None
            raise self._errors.translate(error.args[0]) from None

    def send_answers(self, topic: str, answers: Iterator[Answer]) -> Answer | None:
        produce = self._producer.produce
        for value, record in answers:
            if record[6]:
                return value, record
            try:
                produce(topic, value, record[4], record[2])
            except KafkaException:
                return value, record  # `send` will meet the same error.
        return None

    def send_marked(self, topic: str, value: bytes, key: bytes, partition: int) -> None:
        with self._errors.translated():
            self._producer.produce(topic, value, key, partition, on_delivery=self._delivered)

    def _delivered(self, _: KafkaError | None, message: Message) -> None:
        self._marked = message.offset()

    def commit(self, offsets: Mapping[Partition, int], group: str, member: Membership | None) -> int | None:
        with self._errors.translated():
            if offsets:
                positions = [TopicPartition(*where, offset, OFFSET_MARK) for where, offset in offsets.items()]
                metadata = member.metadata if member else _outside_metadata(group)
                self._producer.send_offsets_to_transaction(positions, metadata, self._seconds)
            self._producer.commit_transaction(self._seconds)
        return self._marked

    def close(self) -> None:
        # Not `close`, which waits for the broker. Whoever fences next ends an open transaction.
        with suppress(KafkaException):
            self._producer.purge(in_flight=False, blocking=False)
            self._producer.poll(0)


class _Group:
    def __init__(self, settings: KafkaSettings, name: str, topic: str) -> None:
        self._errors = _Errors(settings)
        self._shards: frozenset[int] | None = None
        with self._errors.translated():
            self._consumer = Consumer(
                self._errors.properties() | properties.for_group(settings, name) | _GROUP
            )
            self._consumer.subscribe([topic], self._assigned, self._revoked, self._lost)

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        consumer.incremental_assign(
            [TopicPartition(one.topic, one.partition, OFFSET_END) for one in partitions]
        )
        consumer.pause(partitions)
        self._shards = (self._shards or frozenset()) | {one.partition for one in partitions}

    def _revoked(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self._shards = (self._shards or frozenset()) - {one.partition for one in partitions}

    def _lost(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self._shards = None

    def poll(self, seconds: float) -> Membership | None:
        with self._errors.translated():
            message = self._consumer.poll(seconds)
            if message is not None and (error := message.error()):
                raise self._errors.translate(error)
            if self._shards is None or not (member_id := self._consumer.memberid()):
                return None
            return Membership(self._shards, member_id, self._consumer.consumer_group_metadata())

    def close(self) -> None:
        with self._errors.translated():
            self._consumer.close()


class ConfluentClient:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings, self._errors = settings, _Errors(settings)
        with self._errors.translated():
            own = properties.for_admin(settings) | {"allow.auto.create.topics": False}
            self._admin: Any = AdminClient(self._errors.properties() | own)
        self._some_topic: str | None = None

    def reader(self, group: str, starts: Mapping[Partition, int]) -> _Reader:
        return _Reader(self._settings, group, starts)

    def writer(self, transactional_id: str, timeout_seconds: float, max_bytes: int) -> _Writer:
        return _Writer(
            self._settings,
            properties.for_writer(self._settings, transactional_id, timeout_seconds, max_bytes),
        )

    def group(self, name: str, topic: str) -> _Group:
        return _Group(self._settings, name, topic)

    def _ask(self, request: Any, subject: Any, *harmless: int, **options: Any) -> dict[Any, Any]:
        """The result of each part of an admin request, but for those that end in a harmless error."""
        results = {}
        with self._errors.translated():
            futures = request(subject, request_timeout=REQUEST_SECONDS, **options)
        for key, future in futures.items():
            while not wait([future], _NUDGE_SECONDS).done:
                self._refresh_metadata()
            self._admin.poll(0)
            with self._errors.translated(*harmless):
                results[key] = future.result()
        return results

    def _refresh_metadata(self) -> None:
        """librdkafka sends admin requests to the broker that it last knew as controller, even if that is gone."""
        if self._some_topic:
            with suppress(KafkaException):
                self._admin.list_topics(self._some_topic, _NUDGE_SECONDS)

    def topics(self, names: Iterable[str]) -> dict[str, Topic]:
        names = list(names)
        self._some_topic = names[0]
        found = self._ask(
            self._admin.describe_topics, TopicCollection(names), KafkaError.UNKNOWN_TOPIC_OR_PART
        )
        return {
            name: Topic(_hex(topic.topic_id), len(topic.partitions), len(topic.partitions[0].replicas))
            for name, topic in found.items()
        }

    def reach(self) -> None:
        self._ask(lambda _, **options: {"": self._admin.describe_cluster(**options)}, None)

    def operations(self, kind: Literal["topic", "group"], name: str) -> set[str] | None:
        request = self._admin.describe_topics if kind == "topic" else self._admin.describe_consumer_groups
        subject = TopicCollection([name]) if kind == "topic" else [name]
        allowed = self._ask(request, subject, include_authorized_operations=True)[name].authorized_operations
        return None if allowed is None else {one.name.replace("_", "") for one in allowed}

    def topic_settings(self, names: Iterable[str]) -> dict[str, dict[str, str]]:
        found = self._ask(
            self._admin.describe_configs, [ConfigResource(ResourceType.TOPIC, n) for n in names]
        )
        return {
            topic.name: {name: one.value for name, one in entries.items()} for topic, entries in found.items()
        }

    def create_topic(
        self, name: str, partitions: int, replicas: int, settings: dict[str, str], validate_only: bool = False
    ) -> None:
        topic = NewTopic(name, partitions, replicas, config=settings)
        self._ask(
            self._admin.create_topics, [topic], KafkaError.TOPIC_ALREADY_EXISTS, validate_only=validate_only
        )

    def grow_topic(self, name: str, partitions: int) -> None:
        self._ask(
            self._admin.create_partitions, [NewPartitions(name, partitions)], KafkaError.INVALID_PARTITIONS
        )

    def log_offsets(
        self, partitions: Iterable[Partition], which: Literal["start", "stable", "end"]
    ) -> dict[Partition, int]:
        spec: Any = OffsetSpec
        wanted = {
            TopicPartition(*one): spec.earliest() if which == "start" else spec.latest() for one in partitions
        }
        isolation = IsolationLevel.READ_COMMITTED if which == "stable" else IsolationLevel.READ_UNCOMMITTED
        found = self._ask(self._admin.list_offsets, wanted, isolation_level=isolation) if wanted else {}
        return {(one.topic, one.partition): result.offset for one, result in found.items()}

    def group_offsets(self, group: str) -> dict[Partition, GroupOffset]:
        found = self._ask(self._admin.list_consumer_group_offsets, [ConsumerGroupTopicPartitions(group)])
        return {
            (one.topic, one.partition): GroupOffset(one.offset, one.metadata == OFFSET_MARK)
            for one in found[group].topic_partitions
            if one.offset >= 0
        }

    def group_members(self, group: str) -> set[str]:
        return {
            one.member_id for one in self._ask(self._admin.describe_consumer_groups, [group])[group].members
        }

    def delete_before(self, partition: Partition, offset: int) -> None:
        self._ask(self._admin.delete_records, [TopicPartition(*partition, offset)])

    def close(self) -> None:
        del self._admin


def _hex(topic_id: Any) -> str:
    halves = [
        half % (1 << 64)
        for half in (topic_id.get_most_significant_bits(), topic_id.get_least_significant_bits())
    ]
    return f"{halves[0]:016x}{halves[1]:016x}" if any(halves) else ""
