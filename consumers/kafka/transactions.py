"""The one place where a shard writes to Kafka."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

from consumers.kafka.client import REQUEST_SECONDS, Client, KafkaFailure, Membership
from consumers.kafka.publishing import Publisher
from consumers.kafka.topics import Layout, Names
from consumers.records import Outputs
from consumers.state.entries import Partition
from consumers.state.parts import Part

TIMEOUT_SECONDS = 10.0
"""How long the transaction of a worker that died holds up the readers of its outputs."""


@dataclass
class Transaction:
    outputs: list[Outputs] = field(default_factory=list)
    state: list[Part] = field(default_factory=list)
    marked: Part | None = None
    """The part of `state` whose offset is wanted."""
    offsets: dict[Partition, int] = field(default_factory=dict)


class Committer:
    """Commits a shard's transactions one at a time, while the shard works on the next.

    A transaction opens only when all of it is known, so a slow learner cannot make it time out. Each runs on
    a thread of its own, which is abandoned if it overruns: both clients have calls that can hang.
    """

    def __init__(
        self, client: Client, names: Names, layout: Layout, shard: int, timeout_seconds: float
    ) -> None:
        self._client, self._names, self._inputs, self._shard = client, names, layout.inputs, shard
        self._patience = 2 * timeout_seconds + REQUEST_SECONDS
        self._writer = client.writer(names.transactional_id(shard), timeout_seconds, layout.max_bytes)
        self._publisher = Publisher(self._writer, names, shard, layout.max_bytes)
        self._running: Future[None] | None = None

    def take_over(self, member: Membership | None, state_end: int) -> int:
        """Fence earlier owners, and give an offset of the state topic that is past all of their commits.

        The barrier commits only if `member` is in the present generation of the workers' group.
        """
        found: list[int | None] = []

        def fence_and_bar() -> None:
            self._writer.fence()
            self._writer.begin()
            self._writer.send_marked(self._names.state, b"", b"barrier", self._shard)
            offsets = {(self._names.state, self._shard): state_end} if member else {}
            found.append(self._writer.commit(offsets, self._names.workers_group, member))

        self._start(fence_and_bar)
        self.wait()
        assert found[0] is not None
        return found[0] + 1

    def commit(self, transaction: Transaction, then: Callable[[int | None, float], None]) -> None:
        """Start the commit. `then` gets the offset of the marked part and the seconds taken."""

        def write() -> None:
            started = time.perf_counter()
            if transaction.outputs:
                self._check_inputs()
            self._writer.begin()
            for outputs in transaction.outputs:
                self._publisher.send(outputs)
            for part in transaction.state:
                if part is transaction.marked:
                    self._writer.send_marked(self._names.state, part[1], part[0], self._shard)
                else:
                    self._writer.send(self._names.state, part[1], part[0], self._shard, None)
            marked = self._writer.commit(transaction.offsets, self._names.offsets_group, None)
            then(marked, time.perf_counter() - started)

        self._start(write)

    def _check_inputs(self) -> None:
        """A reader goes on at its old offset in a topic that was created again, and says nothing."""
        found = self._client.topics(self._inputs)
        for name, topic in self._inputs.items():
            if name not in found or found[name].id != topic.id:
                raise KafkaFailure(f"the input topic {name} was deleted")

    def wait(self) -> None:
        """Wait for the commit under way, and raise its error. After one, every call raises."""
        if self._running is not None:
            try:
                self._running.result(self._patience)
            except TimeoutError:
                raise KafkaFailure(f"a commit did not end in {self._patience:.0f} s") from None
            self._running = None

    def _start(self, work: Callable[[], None]) -> None:
        self.wait()
        running = self._running = Future()

        def run() -> None:
            try:
                work()
            except BaseException as error:
                running.set_exception(error)
            else:
                running.set_result(None)

        threading.Thread(target=run, name=f"commit-{self._shard}", daemon=True).start()

    def close(self) -> None:
        self._writer.close()
