"""Looking up a group's offsets."""

from collections.abc import Collection
from contextlib import suppress

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from consumers.config.kafka import KafkaSettings
from consumers.kafka.adapters import properties
from consumers.kafka.adapters.confluent.errors import Errors
from consumers.kafka.adapters.renewing import RenewedAdmin
from consumers.kafka.client import REQUEST_SECONDS, GroupOffset
from consumers.records import Partition


class GroupOffsets:
    """Asks through a consumer, since the admin client crashes the process if the coordinator has just moved."""

    def __init__(self, settings: KafkaSettings, group: str) -> None:
        errors = self._errors = Errors(settings)

        def new_consumer() -> Consumer:
            with errors.translated():
                return Consumer(errors.properties() | properties.for_offsets(settings, group))

        self._consumer = RenewedAdmin(new_consumer, _close)

    def ask(self, partitions: Collection[Partition]) -> list[TopicPartition]:
        """The coordinator's answer, in which a partition may have an error."""
        with self._consumer.borrowed() as consumer, self._errors.translated():
            try:
                return list(consumer.committed([TopicPartition(*one) for one in partitions], REQUEST_SECONDS))
            finally:
                # A refusal comes this way, while the request itself only times out.
                if (message := consumer.poll(0)) is not None and (error := message.error()):
                    raise self._errors.translate(error)

    def __call__(self, partitions: Collection[Partition]) -> dict[Partition, GroupOffset]:
        found = self.ask(partitions)
        for error in filter(None, (one.error for one in found)):
            if error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise self._errors.translate(error)
        return {
            (one.topic, one.partition): GroupOffset.read(one.offset, one.metadata)
            for one in found
            if one.offset >= 0
        }

    def close(self) -> None:
        self._consumer.close()


def _close(consumer: Consumer) -> None:
    with suppress(KafkaException):
        consumer.close()
