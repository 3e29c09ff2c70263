"""Administering topics, and making readers, writers and group members."""

import logging
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Literal

from kafka import errors
from kafka.admin import ConfigResource, OffsetSpec
from kafka.structs import TopicPartition

from consumers.config.kafka import KafkaSettings
from consumers.kafka.adapters import properties
from consumers.kafka.adapters.kafka_python.consuming import Group, Reader
from consumers.kafka.adapters.kafka_python.headers import tolerate_header_names
from consumers.kafka.adapters.kafka_python.opening import open_as, translated
from consumers.kafka.adapters.kafka_python.producing import Writer
from consumers.kafka.adapters.renewing import RenewedAdmin
from consumers.kafka.client import GroupOffset, KafkaFailure, OffsetsOf, Topic, known_offsets
from consumers.records import Partition


class KafkaPythonClient:
    def __init__(self, settings: KafkaSettings) -> None:
        # It logs every retry as an error. What lasts reaches us as an exception.
        logging.getLogger("kafka").setLevel(logging.CRITICAL)
        tolerate_header_names()
        self._settings = settings
        self._admin = RenewedAdmin(self._new_admin, lambda admin: admin.close())

    def _new_admin(self) -> Any:
        own = properties.for_admin(self._settings)
        return open_as(self._settings, "KafkaAdminClient", own)

    @contextmanager
    def _asking(self) -> Iterator[Any]:
        with self._admin.borrowed() as admin, translated(self._settings):
            yield admin

    def reader(self, group: str, starts: Mapping[Partition, int], aborted: bool = False) -> Reader:
        return Reader(self._settings, starts, aborted)

    def writer(self, transactional_id: str, timeout_seconds: float, max_bytes: int) -> Writer:
        own = properties.for_writer(self._settings, transactional_id, timeout_seconds, max_bytes)
        return Writer(self._settings, own)

    def group(self, name: str, topics: list[str]) -> Group:
        return Group(self._settings, name, topics)

    def topics(self, names: Iterable[str]) -> dict[str, Topic]:
        found = {}
        with self._asking() as admin:
            for topic in admin.describe_topics(list(names)):
                if not topic["error_code"]:
                    topic_id = uuid.UUID(str(topic.get("topic_id") or uuid.UUID(int=0)))
                    sizes = len(topic["partitions"]), len(topic["partitions"][0]["replica_nodes"])
                    found[topic["name"]] = Topic(topic_id.hex if topic_id.int else "", *sizes)
                elif topic["error_code"] != errors.UnknownTopicOrPartitionError.errno:
                    raise errors.for_code(topic["error_code"])(topic["name"])
        return found

    def reach(self) -> None:
        with self._asking() as admin:
            admin.describe_cluster()

    def operations(self, kind: Literal["topic", "group"], name: str) -> set[str] | None:
        with self._asking() as admin:
            found = admin.describe_topics([name])[0] if kind == "topic" else _describe_group(admin, name)
        allowed = found.get("authorized_operations")
        return None if allowed is None else {one.replace("_", "") for one in allowed}

    def topic_settings(self, names: Iterable[str]) -> dict[str, dict[str, str]]:
        with self._asking() as admin:
            found = admin.describe_configs([ConfigResource("TOPIC", n) for n in names], config_filter="all")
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
        with self._asking() as admin, suppress(errors.TopicAlreadyExistsError):
            admin.create_topics({name: topic}, validate_only=validate_only)

    def grow_topic(self, name: str, partitions: int) -> None:
        with self._asking() as admin, suppress(errors.InvalidPartitionsError):
            admin.create_partitions({name: partitions})

    def log_offsets(
        self, partitions: Collection[Partition], which: Literal["start", "stable", "end"]
    ) -> dict[Partition, int]:
        wanted = {
            TopicPartition(*one): OffsetSpec.EARLIEST if which == "start" else OffsetSpec.LATEST
            for one in partitions
        }
        isolation = "read_committed" if which == "stable" else "read_uncommitted"

        def ask() -> Any:
            with self._asking() as admin:
                return admin.list_partition_offsets(wanted, isolation)

        return known_offsets(partitions, ask)

    def group_offsets(self, group: str, partitions: Collection[Partition]) -> dict[Partition, GroupOffset]:
        with self._asking() as admin:
            found = admin.list_group_offsets(group)[group]
        return {
            (one.topic, one.partition): GroupOffset.read(result.offset, result.metadata)
            for one, result in found.items()
            if result.offset >= 0 and (one.topic, one.partition) in partitions
        }

    @contextmanager
    def watching(self, group: str) -> Iterator[OffsetsOf]:
        yield lambda partitions: self.group_offsets(group, partitions)

    def group_size(self, group: str) -> int:
        with self._asking() as admin:
            return len(_describe_group(admin, group)["members"])

    def delete_before(self, partition: Partition, offset: int) -> None:
        with self._asking() as admin:
            admin.delete_records({TopicPartition(*partition): offset})

    def close(self) -> None:
        self._admin.close()


def _describe_group(admin: Any, name: str) -> Any:
    found = admin.describe_groups([name])[name]
    # It hides errors, so the refusal of a former coordinator would read as an empty group.
    if found["error"] and "GroupIdNotFound" not in found["error"]:
        raise KafkaFailure(f"Kafka: {found['error']}")
    return found
