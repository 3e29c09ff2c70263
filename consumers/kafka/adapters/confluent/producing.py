"""Writing in transactions."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from consumers.config.kafka import KafkaSettings
from consumers.kafka.adapters import properties
from consumers.kafka.adapters.confluent.errors import Errors
from consumers.kafka.client import Answer, GroupOffset, KafkaFailure, Membership, TooLarge
from consumers.records import HEADERS, KEY, PARTITION, Headers, Partition

WRITER = {
    "partitioner": "murmur2_random",  # as Java's
    "queue.buffering.max.messages": 0,  # no limit, since transactions are small
    # Starting over from the bootstrap servers, librdkafka keeps its dead group coordinator, which is the usual
    # cause of a hang in sending offsets (its issues 5456 and 5511). A writer that fails is replaced anyway.
    "metadata.recovery.strategy": "none",
}


@cache
def _outside_metadata(group: str) -> Any:
    """Group metadata with no member in it. Only a consumer can make it, but that needs no broker."""
    consumer = Consumer({"group.id": group, "log_level": 0})
    try:
        return consumer.consumer_group_metadata()
    finally:
        consumer.close()


@contextmanager
def _raised_among_callbacks() -> Iterator[None]:
    """After a fatal error, such as being fenced, the library still calls back, and its exception gets wrapped."""
    try:
        yield
    except SystemError as wrapped:
        cause: BaseException = wrapped
        while isinstance(cause, SystemError) and cause.__cause__:
            # The library never frees a wrapped exception, so it must lead to no frame, or the models would stay.
            cause = cause.__cause__
            cause.__traceback__ = cause.__context__ = None
        if isinstance(cause, KafkaException):
            raise KafkaException(*cause.args) from None
        raise KafkaFailure(f"Kafka: {wrapped}") from None


class Writer:
    def __init__(self, settings: KafkaSettings, own: properties.Properties) -> None:
        self._errors = Errors(settings)
        self._seconds = int(own["transaction.timeout.ms"]) / 1000
        self._marked: list[int | None] = []
        with self._errors.translated():
            self._producer: Any = Producer(WRITER | self._errors.properties() | own)

    def fence(self) -> None:
        with self._errors.translated():
            self._producer.init_transactions(self._seconds)

    def begin(self) -> None:
        self._marked = []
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
            if record[HEADERS]:
                return value, record
            try:
                produce(topic, value, record[KEY], record[PARTITION])
            except KafkaException:
                return value, record  # `send` will meet the same error.
        return None

    def send_marked(self, topic: str, value: bytes, key: bytes, partition: int, headers: Headers) -> None:
        marked = self._marked

        # Not a method: the library keeps the callback for ever if its report is never served.
        def delivered(_: KafkaError | None, message: Message) -> None:
            marked.append(message.offset())

        with self._errors.translated():
            self._producer.produce(topic, value, key, partition, headers=headers, on_delivery=delivered)

    def commit(
        self, offsets: Mapping[Partition, GroupOffset], group: str, member: Membership | None
    ) -> int | None:
        with self._errors.translated(), _raised_among_callbacks():
            if offsets:
                self._flush()
                positions = [TopicPartition(*at, one.offset, one.metadata) for at, one in offsets.items()]
                metadata = member.metadata if member else _outside_metadata(group)
                self._producer.send_offsets_to_transaction(positions, metadata, self._seconds)
            self._producer.commit_transaction(self._seconds)
        return self._marked[-1] if self._marked else None

    def _flush(self) -> None:
        if self._producer.flush(self._seconds):
            raise KafkaFailure(f"Kafka: records were not delivered in {self._seconds:.0f} s")

    def close(self) -> None:
        # Not `close`, which waits for the broker. Whoever fences next ends an open transaction.
        # Nor `poll`, whose callbacks would raise an exception that the library never frees.
        with suppress(KafkaException):
            self._producer.purge(in_flight=False, blocking=False)
        # The library frees its threads and sockets with the last reference, and a traceback may hold this writer.
        self._producer = None
