"""Administering topics, and making readers, writers and group members."""

import struct
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, closing, suppress
from typing import Any, Literal

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewPartitions, NewTopic

from consumers.config.kafka import KafkaSettings
from consumers.kafka.adapters import properties
from consumers.kafka.adapters.confluent.consuming import Group, Reader
from consumers.kafka.adapters.confluent.errors import Errors
from consumers.kafka.adapters.confluent.offsets import GroupOffsets
from consumers.kafka.adapters.confluent.producing import Writer
from consumers.kafka.adapters.renewing import RenewedAdmin
from consumers.kafka.client import REQUEST_SECONDS, GroupOffset, OffsetsOf, Topic, known_offsets
from consumers.records import Partition

_NUDGE_SECONDS = 0.5


class ConfluentClient:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings, self._errors = settings, Errors(settings)
        # The library closes an admin client when the last reference to it goes.
        self._admin = RenewedAdmin(self._new_admin, lambda _: None)
        self._some_topic: str | None = None

    def _new_admin(self) -> Any:
        with self._errors.translated():
            return AdminClient(self._errors.properties() | properties.for_admin(self._settings))

    def reader(self, group: str, starts: Mapping[Partition, int], aborted: bool = False) -> Reader:
        return Reader(self._settings, group, starts, aborted)

    def writer(self, transactional_id: str, timeout_seconds: float, max_bytes: int) -> Writer:
        own = properties.for_writer(self._settings, transactional_id, timeout_seconds, max_bytes)
        return Writer(self._settings, own)

    def group(self, name: str, topics: list[str]) -> Group:
        return Group(self._settings, name, topics)

    def _ask(self, request: str, subject: Any, *harmless: int, **options: Any) -> dict[Any, Any]:
        """The result of each part of an admin request, but for those that end in a harmless error."""
        with self._admin.borrowed() as admin:
            with self._errors.translated():
                futures = getattr(admin, request)(subject, request_timeout=REQUEST_SECONDS, **options)
            return self._results(admin, futures, *harmless)

    def _results(self, admin: Any, futures: Mapping[Any, Future[Any]], *harmless: int) -> dict[Any, Any]:
        while wait(futures.values(), _NUDGE_SECONDS).not_done:
            # Requests go to the broker that librdkafka last knew as controller, even if that is gone.
            if self._some_topic:
                with suppress(KafkaException):
                    admin.list_topics(self._some_topic, _NUDGE_SECONDS)
        admin.poll(0)
        results = {}
        for key, future in futures.items():
            with self._errors.translated(*harmless):
                results[key] = future.result()
        return results

    def topics(self, names: Iterable[str]) -> dict[str, Topic]:
        names = list(names)
        self._some_topic = names[0]
        found = self._ask("describe_topics", TopicCollection(names), KafkaError.UNKNOWN_TOPIC_OR_PART)
        return {
            name: Topic(_hex(topic.topic_id), len(topic.partitions), len(topic.partitions[0].replicas))
            for name, topic in found.items()
        }

    def reach(self) -> None:
        with self._admin.borrowed() as admin:
            self._results(admin, {"": admin.describe_cluster(request_timeout=REQUEST_SECONDS)})

    def operations(self, kind: Literal["topic", "group"], name: str) -> set[str] | None:
        if kind == "topic":
            topics = TopicCollection([name])
            found = self._ask("describe_topics", topics, include_authorized_operations=True)[name]
        else:
            found = self._describe_group(name)
        allowed = found.authorized_operations
        return None if allowed is None else {one.name.replace("_", "") for one in allowed}

    def topic_settings(self, names: Iterable[str]) -> dict[str, dict[str, str]]:
        found = self._ask("describe_configs", [ConfigResource(ResourceType.TOPIC, n) for n in names])
        return {
            topic.name: {name: one.value for name, one in entries.items()} for topic, entries in found.items()
        }

    def create_topic(
        self, name: str, partitions: int, replicas: int, settings: dict[str, str], validate_only: bool = False
    ) -> None:
        topic = NewTopic(name, partitions, replicas, config=settings)
        self._ask("create_topics", [topic], KafkaError.TOPIC_ALREADY_EXISTS, validate_only=validate_only)

    def grow_topic(self, name: str, partitions: int) -> None:
        self._ask("create_partitions", [NewPartitions(name, partitions)], KafkaError.INVALID_PARTITIONS)

    def log_offsets(
        self, partitions: Collection[Partition], which: Literal["start", "stable", "end"]
    ) -> dict[Partition, int]:
        spec: Any = OffsetSpec
        wanted = {
            TopicPartition(*one): spec.earliest() if which == "start" else spec.latest() for one in partitions
        }
        isolation = IsolationLevel.READ_COMMITTED if which == "stable" else IsolationLevel.READ_UNCOMMITTED
        return known_offsets(partitions, lambda: self._ask("list_offsets", wanted, isolation_level=isolation))

    def watching(self, group: str) -> AbstractContextManager[OffsetsOf]:
        return closing(GroupOffsets(self._settings, group))

    def group_offsets(self, group: str, partitions: Collection[Partition]) -> dict[Partition, GroupOffset]:
        with self.watching(group) as offsets_of:
            return offsets_of(partitions)

    def _describe_group(self, group: str) -> Any:
        # Asking a dead coordinator aborts the process (librdkafka 4605), so wait for a live one.
        with closing(GroupOffsets(self._settings, group)) as offsets:
            offsets.ask([(group, 0)])
        return self._ask("describe_consumer_groups", [group], include_authorized_operations=True)[group]

    def group_size(self, group: str) -> int:
        return len(self._describe_group(group).members)

    def delete_before(self, partition: Partition, offset: int) -> None:
        self._ask("delete_records", [TopicPartition(*partition, offset)])

    def close(self) -> None:
        self._admin.close()


def _hex(topic_id: Any) -> str:
    halves = topic_id.get_most_significant_bits(), topic_id.get_least_significant_bits()
    return struct.pack(">qq", *halves).hex() if any(halves) else ""
