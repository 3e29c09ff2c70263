"""Administering topics, and making readers, writers and group members."""

import threading
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import wait
from contextlib import suppress
from typing import Any, Literal

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewPartitions, NewTopic

from consumers.kafka.adapters import properties
from consumers.kafka.adapters.confluent.consuming import Group, Reader
from consumers.kafka.adapters.confluent.errors import Errors
from consumers.kafka.adapters.confluent.producing import Writer
from consumers.kafka.client import OFFSET_MARK, REQUEST_SECONDS, GroupOffset, Topic
from consumers.kafka.settings import KafkaSettings
from consumers.state.entries import Partition

_NUDGE_SECONDS = 0.5


class ConfluentClient:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings, self._errors = settings, Errors(settings)
        self._admin = self._new_admin()
        self._some_topic: str | None = None
        self._offset_readers: dict[str, Consumer] = {}
        self._offset_readers_lock = threading.Lock()

    def _new_admin(self) -> Any:
        own = properties.for_admin(self._settings) | {"allow.auto.create.topics": False}
        with self._errors.translated():
            return AdminClient(self._errors.properties() | own)

    def reader(self, group: str, starts: Mapping[Partition, int]) -> Reader:
        return Reader(self._settings, group, starts)

    def writer(self, transactional_id: str, timeout_seconds: float, max_bytes: int) -> Writer:
        return Writer(
            self._settings,
            properties.for_writer(self._settings, transactional_id, timeout_seconds, max_bytes),
        )

    def group(self, name: str, topic: str) -> Group:
        return Group(self._settings, name, topic)

    def _ask(self, request: Any, subject: Any, *harmless: int, **options: Any) -> dict[Any, Any]:
        """The result of each part of an admin request, but for those that end in a harmless error."""
        results = {}
        with self._errors.translated():
            futures = request(subject, request_timeout=REQUEST_SECONDS, **options)
        for key, future in futures.items():
            while not wait([future], _NUDGE_SECONDS).done:
                self._refresh_metadata()
            self._admin.poll(0)
            if _timed_out(future.exception()):
                # After a cut connection, one client has been seen to time out for ever.
                self._admin = self._new_admin()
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

    def group_offsets(self, group: str, partitions: Collection[Partition]) -> dict[Partition, GroupOffset]:
        # Not through the admin client, which crashes the process if the group's coordinator has just moved.
        with self._errors.translated(), self._offset_readers_lock:
            if group not in self._offset_readers:
                own = properties.for_offsets(self._settings, group)
                self._offset_readers[group] = Consumer(self._errors.properties() | own)
            reader = self._offset_readers[group]
        with self._errors.translated():
            reader.poll(0)
            found = reader.committed([TopicPartition(*one) for one in partitions], REQUEST_SECONDS)
        for error in filter(None, (one.error for one in found)):
            if error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise self._errors.translate(error)
        return {
            (one.topic, one.partition): GroupOffset(one.offset, one.metadata == OFFSET_MARK)
            for one in found
            if one.offset >= 0
        }

    def group_members(self, group: str) -> set[str]:
        # Asking a dead coordinator aborts the process (librdkafka 4605). So wait for a live one, and ask
        # through a new client, which remembers no other.
        if self._some_topic:
            self.group_offsets(group, [(self._some_topic, 0)])
        admin = self._new_admin()
        return {one.member_id for one in self._ask(admin.describe_consumer_groups, [group])[group].members}

    def delete_before(self, partition: Partition, offset: int) -> None:
        self._ask(self._admin.delete_records, [TopicPartition(*partition, offset)])

    def close(self) -> None:
        del self._admin
        for reader in self._offset_readers.values():
            with suppress(KafkaException):
                reader.close()


def _timed_out(error: BaseException | None) -> bool:
    return isinstance(error, KafkaException) and error.args[0].code() == KafkaError._TIMED_OUT


def _hex(topic_id: Any) -> str:
    halves = [
        half % (1 << 64)
        for half in (topic_id.get_most_significant_bits(), topic_id.get_least_significant_bits())
    ]
    return f"{halves[0]:016x}{halves[1]:016x}" if any(halves) else ""
