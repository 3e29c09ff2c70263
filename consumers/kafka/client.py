"""All that the service asks of a Kafka client library.

Adapters raise `UserError` for what an operator must fix, and `KafkaFailure` for every other error.
"""

import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from consumers.config.kafka import KafkaSettings
from consumers.records import Headers, Partition, Record

REQUEST_SECONDS = 10.0
RETRY_SECONDS = 0.1
BATCH_FRAMING = 1 << 10
"""The bytes of `max.message.bytes` that are left for the batch around a record."""
BY_KEY = -1
"""In place of a partition: the key chooses one."""
COMMIT_HEADER = "stream-nb.commit"
"""On the last state record of a transaction. The transaction's offsets bear the same id."""
# The first release wrote other words after the name. They read as an id that no record has.
_OFFSET_MARK = re.compile(r"stream-nb (\w*)")
_FOR_THE_OPERATOR = re.compile(
    "AUTHORIZATION|AUTHENTICATION|SASL|POLICYVIOLATION|KafkaConfiguration|UnsupportedCodec"
    "|INVALID(ARG|CONFIG|TOPIC|SESSIONTIMEOUT|TRANSACTIONTIMEOUT)|INCONSISTENTGROUP",
    re.IGNORECASE,
)
_REFUSED_LOGIN = re.compile("AUTHENTICATION", re.IGNORECASE)
_REFUSED_CERTIFICATE = re.compile(
    "certificate.(verify.failed|required)|alert.(bad.certificate|unknown.ca)", re.IGNORECASE
)

T = TypeVar("T")
Answer = tuple[bytes, Record]
"""A prediction and its event."""


class KafkaFailure(Exception):
    """An error that may pass. A writer that raised it must not be used again."""


class TooLarge(Exception):
    """The record was not sent, and the transaction can go on."""


class Topic(NamedTuple):
    id: str
    """In hexadecimal; empty on a broker that has no topic ids."""
    partitions: int
    replicas: int


class GroupOffset(NamedTuple):
    offset: int
    commit_id: str | None = ""
    """None if we did not commit it, as after a tool's reset."""

    @classmethod
    def read(cls, offset: int, metadata: str | None) -> "GroupOffset":
        # Not `fullmatch`: confluent-kafka writes a NUL after the text.
        mark = _OFFSET_MARK.match(metadata or "")
        return cls(offset, mark[1] if mark else None)

    @property
    def metadata(self) -> str:
        return f"stream-nb {self.commit_id}"


class Progress(NamedTuple):
    position: int
    """Every committed record before this offset has been returned."""
    end: int | None
    """The high watermark in the last fetch; None before the first."""


class Membership(NamedTuple):
    shards: frozenset[int]
    member_id: str
    metadata: Any
    """The client's own proof of this generation of the group."""


class Reader(Protocol):
    """Reads the committed records of fixed partitions, from explicit offsets."""

    def poll(self, limit: int, seconds: float) -> list[Record]:
        """Returns as soon as there is a record, and with fewer than `limit` if they are large."""

    def progress(self) -> dict[Partition, Progress]: ...

    def pause(self, partition: Partition, paused: bool) -> None: ...

    def close(self) -> None: ...


class Writer(Protocol):
    """A transactional producer."""

    def fence(self) -> None:
        """End the transactions of every earlier producer with this id, and bar them from writing."""

    def begin(self) -> None: ...

    def send(
        self, topic: str, value: bytes | None, key: bytes | None, partition: int, headers: Headers
    ) -> None: ...

    def send_answers(self, topic: str, answers: Iterator[Answer]) -> Answer | None:
        """Send each value under its record's key and partition number, as fast as the library can.

        Stops at one whose record has headers, or which is too large, and returns it unsent.
        """

    def send_marked(self, topic: str, value: bytes, key: bytes, partition: int, headers: Headers) -> None:
        """Send the record whose offset `commit` returns."""

    def commit(
        self, offsets: Mapping[Partition, GroupOffset], group: str, member: Membership | None
    ) -> int | None:
        """Commit the records and the group's offsets. With `member`, only while that generation lasts.

        The records are in their logs before the offsets are sent.
        """

    def close(self) -> None: ...


class Group(Protocol):
    """A member of a consumer group. It fetches nothing: its partitions stand for shards."""

    def poll(self, seconds: float) -> Membership | None:
        """None while it is not in the group."""

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        """Outside any transaction. The broker refuses those of a member that it has expelled."""

    def close(self) -> None: ...


OffsetsOf = Callable[[Collection[Partition]], dict[Partition, GroupOffset]]


class Client(Protocol):
    """Makes readers, writers and group members, and administers topics. Any thread may call it."""

    def reader(self, group: str, starts: Mapping[Partition, int], aborted: bool = False) -> Reader:
        """With `aborted`, it also gives the records that were not committed."""

    def writer(self, transactional_id: str, timeout_seconds: float, max_bytes: int) -> Writer: ...

    def group(self, name: str, topics: list[str]) -> Group: ...

    def topics(self, names: Iterable[str]) -> dict[str, Topic]:
        """Those that exist."""

    def reach(self) -> None:
        """Raises unless a broker answers and lets us in."""

    def operations(self, kind: Literal["topic", "group"], name: str) -> set[str] | None:
        """What this user may do to it, such as READ or DESCRIBECONFIGS; None if the broker does not say."""

    def topic_settings(self, names: Iterable[str]) -> dict[str, dict[str, str]]: ...

    def create_topic(
        self, name: str, partitions: int, replicas: int, settings: dict[str, str], validate_only: bool = False
    ) -> None:
        """Does nothing if it exists."""

    def grow_topic(self, name: str, partitions: int) -> None: ...

    def log_offsets(
        self, partitions: Collection[Partition], which: Literal["start", "stable", "end"]
    ) -> dict[Partition, int]:
        """The first offset, the end of what is committed, or the end of all that is written.

        It waits for a partition that is new, or is changing its leader.
        """

    def group_offsets(
        self, group: str, partitions: Collection[Partition]
    ) -> dict[Partition, GroupOffset]: ...

    def watching(self, group: str) -> AbstractContextManager[OffsetsOf]:
        """`group_offsets` for many calls, over one connection."""

    def group_size(self, group: str) -> int: ...

    def delete_before(self, partition: Partition, offset: int) -> None: ...

    def close(self) -> None: ...


def insist(request: Callable[[], T], passing: type[KafkaFailure] = KafkaFailure) -> T:
    """Repeat a harmless request through a change of leader, which is no reason to recover a shard."""
    deadline = time.monotonic() + REQUEST_SECONDS
    while time.monotonic() < deadline:
        with suppress(passing):
            return request()
        time.sleep(RETRY_SECONDS)
    return request()


def known_offsets(asked: Collection[Partition], ask: Callable[[], dict[Any, Any]]) -> dict[Partition, int]:
    """Ask until every partition has a leader. Without one, an answer can also leave it out or give -1."""

    def once() -> dict[Partition, int]:
        found = {(at.topic, at.partition): one.offset for at, one in ask().items()}
        for topic, number in asked:
            if found.get((topic, number), -1) < 0:
                raise KafkaFailure(f"Kafka: {topic} partition {number} has no leader")
        return found

    return insist(once) if asked else {}


def is_for_the_operator(error_name: str, settings: KafkaSettings) -> bool:
    """Whether trying again cannot help. The libraries spell Kafka's error names differently."""
    if settings.logs_in_by_token and _REFUSED_LOGIN.search(error_name):
        return False  # The token may only have expired while its issuer is down.
    return bool(_FOR_THE_OPERATOR.search(error_name.replace("_", "")))


def is_refused_certificate(message: str) -> bool:
    """Other TLS errors may pass: a broker that restarts cuts a handshake short."""
    return bool(_REFUSED_CERTIFICATE.search(message))
