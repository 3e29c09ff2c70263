"""kafka-python, which is pure Python."""

import logging
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Literal

import kafka
from kafka import errors
from kafka.admin import ConfigResource, OffsetSpec
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.serializer import Serializer
from kafka.structs import MemberState, OffsetAndMetadata, TopicPartition

from consumers.errors import UserError
from consumers.kafka.adapters import properties
from consumers.kafka.adapters.kafka_python_login import check_login, explaining_bootstrap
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
)
from consumers.kafka.settings import KafkaSettings
from consumers.records import Headers, Record
from consumers.state.entries import Partition

_REQUEST_MS = int(REQUEST_SECONDS * 1000)
_UNSETTLED_SECONDS = 30.0
_NULL = object()


class _NullValues(Serializer):  # type: ignore[misc]
    """`send` refuses a record with neither key nor value, but not one that is serialized to that."""

    def serialize(self, topic: str, headers: Any, data: Any) -> Any:
        return None if data is _NULL else data


def _translate(settings: KafkaSettings, error: Exception) -> Exception:
    if "UnicodeDecodeError" in str(error):
        return UserError(
            "kafka-python cannot read a header whose name is not UTF-8. Use `client: confluent`."
        )
    kind = UserError if is_for_the_operator(type(error).__name__) else KafkaFailure
    return kind(f"Kafka: {settings.redact(str(error) or type(error).__name__)}")


@contextmanager
def _translated(settings: KafkaSettings) -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as error:
        raise _translate(settings, error) from None


def _open(settings: KafkaSettings, role: str, own: properties.Properties, **more: Any) -> Any:
    arguments = {"bootstrap_timeout_ms": _REQUEST_MS, **more, **properties.in_kafka_python(own, role)}
    check_login(arguments)
    with _translated(settings), explaining_bootstrap(settings):
        return getattr(kafka, role)(**arguments)


class _Reader:
    def __init__(self, settings: KafkaSettings, starts: Mapping[Partition, int]) -> None:
        self._settings = settings
        self._assigned = [TopicPartition(*partition) for partition in starts]
        self._consumer = _open(settings, "KafkaConsumer", properties.for_reader(settings, len(starts)))
        self._consumer.assign(self._assigned)
        for partition in self._assigned:
            self._consumer.seek(partition, starts[partition])

    def poll(self, limit: int, seconds: float) -> list[Record]:
        with _translated(self._settings):
            fetched = self._consumer.poll(seconds * 1000, limit)
        return [
            (one.timestamp, one.topic, one.partition, one.offset, one.key, one.value, one.headers or None)
            for records in fetched.values()
            for one in records
        ]

    def progress(self) -> dict[Partition, Progress]:
        with _translated(self._settings):
            return {
                (one.topic, one.partition): Progress(
                    self._consumer.position(one, 0), self._consumer.highwater(one)
                )
                for one in self._assigned
            }

    def pause(self, partition: Partition, paused: bool) -> None:
        (self._consumer.pause if paused else self._consumer.resume)(TopicPartition(*partition))

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._consumer.close()


class _Writer:
    def __init__(self, settings: KafkaSettings, own: properties.Properties) -> None:
        self._settings = settings
        self._seconds = int(own["transaction.timeout.ms"]) / 1000
        self._sent: list[Any] = []
        self._marked: Any = None
        more = {"max_block_ms": self._seconds * 1000, "allow_auto_create_topics": False}
        self._producer = _open(settings, "KafkaProducer", own, value_serializer=_NullValues(), **more)

    def fence(self) -> None:
        with _translated(self._settings):
            self._producer.init_transactions()

    def begin(self) -> None:
        self._sent, self._marked = [], None
        with _translated(self._settings):
            self._producer.begin_transaction()

    def send(
        self, topic: str, value: bytes | None, key: bytes | None, partition: int, headers: Headers
    ) -> None:
        # kafka-python cannot send a header without a value.
        headers = headers and [(name, text or b"") for name, text in headers]
        try:
            number = None if partition < 0 else partition
            self._sent.append(
                self._producer.send(topic, _NULL if value is None else value, key, headers, number)
            )
        except errors.MessageSizeTooLargeError:
            raise TooLarge from None
        except errors.KafkaError as error:
            raise _translate(self._settings, error) from None

    def send_answers(self, topic: str, answers: Iterator[Answer]) -> Answer | None:
        send = self._producer.send
        for value, record in answers:
            if record[6]:
                return value, record
            try:
                self._sent.append(send(topic, value, record[4], None, record[2]))
            except errors.KafkaError:
                return value, record  # `send` will meet the same error.
        return None

    def send_marked(self, topic: str, value: bytes, key: bytes, partition: int) -> None:
        self.send(topic, value, key, partition, None)
        self._marked = self._sent[-1]

    def commit(self, offsets: Mapping[Partition, int], group: str, member: Membership | None) -> int | None:
        with _translated(self._settings):
            if offsets:
                positions = {
                    TopicPartition(*at): OffsetAndMetadata(n, OFFSET_MARK) for at, n in offsets.items()
                }
                self._producer.send_offsets_to_transaction(positions, member.metadata if member else group)
            # `commit_transaction` can return normally although a batch was lost.
            self._producer.flush(self._seconds)
            for future in self._sent:
                if not future.succeeded():
                    future.get(self._seconds)
            self._producer.commit_transaction()
        return int(self._marked.get().offset) if self._marked else None

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._producer.close(0)


class _Group:
    """kafka-python forgets a join that ends between two polls, if a change of metadata began it.

    So the metadata is fetched before the first join, and a member that stays unsettled is replaced.
    """

    def __init__(self, settings: KafkaSettings, name: str, topic: str) -> None:
        self._settings, self._name, self._topic = settings, name, topic
        self._membership: Membership | None = None
        self._consumer = self._join()

    def _join(self) -> Any:
        own = properties.for_group(self._settings, self._name)
        consumer = _open(
            self._settings, "KafkaConsumer", own, partition_assignment_strategy=[CooperativeStickyAssignor]
        )
        with _translated(self._settings):
            consumer.subscribe([self._topic])
            consumer.partitions_for_topic(self._topic)
        self._settled = time.monotonic()
        return consumer

    def poll(self, seconds: float) -> Membership | None:
        if self._consumer is None:
            self._consumer = self._join()
        with _translated(self._settings):
            self._consumer.poll(seconds * 1000)
            partitions, metadata = self._consumer.assignment(), self._consumer.group_metadata()
            self._consumer.pause(*partitions)
        if metadata.state == MemberState.STABLE:
            shards = frozenset(one.partition for one in partitions)
            self._membership, self._settled = (
                Membership(shards, metadata.member_id, metadata),
                time.monotonic(),
            )
        elif time.monotonic() - self._settled > _UNSETTLED_SECONDS:
            self.close()
        elif self._membership and metadata.member_id != self._membership.member_id:
            self._membership = None
        return self._membership

    def close(self) -> None:
        consumer, self._consumer, self._membership = self._consumer, None, None
        if consumer is not None:
            with _translated(self._settings):
                consumer.close(timeout_ms=_REQUEST_MS)


class KafkaPythonClient:
    def __init__(self, settings: KafkaSettings) -> None:
        # It logs every retry as an error. What lasts reaches us as an exception.
        logging.getLogger("kafka").setLevel(logging.CRITICAL)
        self._settings = settings
        self._admin = _open(
            settings, "KafkaAdminClient", properties.for_admin(settings), request_timeout_ms=_REQUEST_MS
        )

    def reader(self, group: str, starts: Mapping[Partition, int]) -> _Reader:
        return _Reader(self._settings, starts)

    def writer(self, transactional_id: str, timeout_seconds: float, max_bytes: int) -> _Writer:
        return _Writer(
            self._settings,
            properties.for_writer(self._settings, transactional_id, timeout_seconds, max_bytes),
        )

    def group(self, name: str, topic: str) -> _Group:
        return _Group(self._settings, name, topic)

    def topics(self, names: Iterable[str]) -> dict[str, Topic]:
        found = {}
        with _translated(self._settings):
            for topic in self._admin.describe_topics(list(names)):
                if not topic["error_code"]:
                    topic_id, partitions = (
                        uuid.UUID(str(topic.get("topic_id") or uuid.UUID(int=0))),
                        topic["partitions"],
                    )
                    replicas = len(partitions[0]["replica_nodes"])
                    found[topic["name"]] = Topic(
                        topic_id.hex if topic_id.int else "", len(partitions), replicas
                    )
                elif topic["error_code"] != errors.UnknownTopicOrPartitionError.errno:
                    raise errors.for_code(topic["error_code"])(topic["name"])
        return found

    def reach(self) -> None:
        with _translated(self._settings):
            self._admin.describe_cluster()

    def operations(self, kind: Literal["topic", "group"], name: str) -> set[str] | None:
        with _translated(self._settings):
            admin = self._admin
            found = (
                admin.describe_topics([name])[0] if kind == "topic" else admin.describe_groups([name])[name]
            )
        allowed = found.get("authorized_operations")
        return None if allowed is None else {one.replace("_", "") for one in allowed}

    def topic_settings(self, names: Iterable[str]) -> dict[str, dict[str, str]]:
        with _translated(self._settings):
            found = self._admin.describe_configs(
                [ConfigResource("TOPIC", n) for n in names], config_filter="all"
            )
        # It hides errors, and gives no settings instead.
        if unknown := [topic for topic, entries in found["topic"].items() if not entries]:
            raise KafkaFailure(f"Kafka: cannot read the settings of {unknown[0]}; that needs DescribeConfigs")
        return {
            topic: {name: one["value"] for name, one in entries.items()}
            for topic, entries in found["topic"].items()
        }

    def create_topic(
        self, name: str, partitions: int, replicas: int, settings: dict[str, str], validate_only: bool = False
    ) -> None:
        topic = {"num_partitions": partitions, "replication_factor": replicas, "configs": settings}
        with _translated(self._settings), suppress(errors.TopicAlreadyExistsError):
            self._admin.create_topics({name: topic}, validate_only=validate_only)

    def grow_topic(self, name: str, partitions: int) -> None:
        with _translated(self._settings), suppress(errors.InvalidPartitionsError):
            self._admin.create_partitions({name: partitions})

    def log_offsets(
        self, partitions: Iterable[Partition], which: Literal["start", "stable", "end"]
    ) -> dict[Partition, int]:
        wanted = {
            TopicPartition(*one): OffsetSpec.EARLIEST if which == "start" else OffsetSpec.LATEST
            for one in partitions
        }
        with _translated(self._settings):
            found = self._admin.list_partition_offsets(
                wanted, "read_committed" if which == "stable" else "read_uncommitted"
            )
        return {(one.topic, one.partition): result.offset for one, result in found.items()}

    def group_offsets(self, group: str) -> dict[Partition, GroupOffset]:
        with _translated(self._settings):
            found = self._admin.list_group_offsets(group)[group]
        return {
            (one.topic, one.partition): GroupOffset(result.offset, result.metadata == OFFSET_MARK)
            for one, result in found.items()
            if result.offset >= 0
        }

    def group_members(self, group: str) -> set[str]:
        with _translated(self._settings):
            return {one["member_id"] for one in self._admin.describe_groups([group])[group]["members"]}

    def delete_before(self, partition: Partition, offset: int) -> None:
        with _translated(self._settings):
            self._admin.delete_records({TopicPartition(*partition): offset})

    def close(self) -> None:
        self._admin.close()
