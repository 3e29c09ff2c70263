"""Administering topics, and making readers, writers and group members."""

import logging
import threading
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any, Literal

from kafka import errors
from kafka.admin import ConfigResource, OffsetSpec
from kafka.structs import TopicPartition

from consumers.kafka.adapters import properties
from consumers.kafka.adapters.kafka_python.consuming import Group, Reader
from consumers.kafka.adapters.kafka_python.opening import REQUEST_MS, open_as, translated
from consumers.kafka.adapters.kafka_python.producing import Writer
from consumers.kafka.client import OFFSET_MARK, GroupOffset, KafkaFailure, Topic
from consumers.kafka.settings import KafkaSettings
from consumers.state.entries import Partition


class KafkaPythonClient:
    def __init__(self, settings: KafkaSettings) -> None:
        # It logs every retry as an error. What lasts reaches us as an exception.
        logging.getLogger("kafka").setLevel(logging.CRITICAL)
        self._settings = settings
        self._admin = self._new_admin()
        self._renewing = threading.Lock()

    def _new_admin(self) -> Any:
        own = properties.for_admin(self._settings)
        return open_as(self._settings, "KafkaAdminClient", own, request_timeout_ms=REQUEST_MS)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """An admin client goes on with brokers as it last knew them, so one that fails is replaced."""
        admin = self._admin
        try:
            with translated(self._settings):
                yield
        except KafkaFailure as failure:
            lost = any(
                cause in str(failure)
                for cause in ("Connection", "Coordinator", "UnknownBroker", "TimedOut", "Timeout")
            )
            with self._renewing:
                if lost and admin is self._admin:
                    self._admin = self._new_admin()
                    # Later, since other threads may be waiting on it.
                    closer = threading.Timer(2 * REQUEST_MS / 1000, admin.close)
                    closer.daemon = True
                    closer.start()
            raise

    def reader(self, group: str, starts: Mapping[Partition, int]) -> Reader:
        return Reader(self._settings, starts)

    def writer(self, transactional_id: str, timeout_seconds: float, max_bytes: int) -> Writer:
        return Writer(
            self._settings,
            properties.for_writer(self._settings, transactional_id, timeout_seconds, max_bytes),
        )

    def group(self, name: str, topic: str) -> Group:
        return Group(self._settings, name, topic)

    def topics(self, names: Iterable[str]) -> dict[str, Topic]:
        found = {}
        with translated(self._settings):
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
        with translated(self._settings):
            self._admin.describe_cluster()

    def operations(self, kind: Literal["topic", "group"], name: str) -> set[str] | None:
        with translated(self._settings):
            admin = self._admin
            found = (
                admin.describe_topics([name])[0] if kind == "topic" else admin.describe_groups([name])[name]
            )
        allowed = found.get("authorized_operations")
        return None if allowed is None else {one.replace("_", "") for one in allowed}

    def topic_settings(self, names: Iterable[str]) -> dict[str, dict[str, str]]:
        with translated(self._settings):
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
        with translated(self._settings), suppress(errors.TopicAlreadyExistsError):
            self._admin.create_topics({name: topic}, validate_only=validate_only)

    def grow_topic(self, name: str, partitions: int) -> None:
        with translated(self._settings), suppress(errors.InvalidPartitionsError):
            self._admin.create_partitions({name: partitions})

    def log_offsets(
        self, partitions: Iterable[Partition], which: Literal["start", "stable", "end"]
    ) -> dict[Partition, int]:
        wanted = {
            TopicPartition(*one): OffsetSpec.EARLIEST if which == "start" else OffsetSpec.LATEST
            for one in partitions
        }
        with self._asking():
            found = self._admin.list_partition_offsets(
                wanted, "read_committed" if which == "stable" else "read_uncommitted"
            )
        return {(one.topic, one.partition): result.offset for one, result in found.items()}

    def group_offsets(self, group: str, partitions: Collection[Partition]) -> dict[Partition, GroupOffset]:
        with self._asking():
            found = self._admin.list_group_offsets(group)[group]
        return {
            (one.topic, one.partition): GroupOffset(result.offset, result.metadata == OFFSET_MARK)
            for one, result in found.items()
            if result.offset >= 0 and (one.topic, one.partition) in partitions
        }

    def group_members(self, group: str) -> set[str]:
        # Through a new client: a former coordinator's refusal would read as an empty group.
        with translated(self._settings), closing(self._new_admin()) as admin:
            return {one["member_id"] for one in admin.describe_groups([group])[group]["members"]}

    def delete_before(self, partition: Partition, offset: int) -> None:
        with translated(self._settings):
            self._admin.delete_records({TopicPartition(*partition): offset})

    def close(self) -> None:
        self._admin.close()
