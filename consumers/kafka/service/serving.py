"""The thread that serves one shard for as long as this worker owns it."""

import gc
import logging
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import count

from consumers.config.service import ServiceConfig, Stage
from consumers.errors import UserError
from consumers.kafka.client import RETRY_SECONDS, Client, KafkaFailure, insist
from consumers.kafka.service.checkpointing import Checkpointing
from consumers.kafka.service.gathering import GatheredInput
from consumers.kafka.service.membership import Member
from consumers.kafka.service.ordering import OrderedInput
from consumers.kafka.service.pace import Pace, Turn
from consumers.kafka.service.positions import starting_positions
from consumers.kafka.service.rollout import adopt_config
from consumers.kafka.service.shard import Shard
from consumers.kafka.service.topics import Layout, Names
from consumers.kafka.service.transactions import TIMEOUT_SECONDS
from consumers.metrics.loop import LoopMetrics
from consumers.pipeline.merging import merge_slack
from consumers.records import Partition, Record
from consumers.registry.errors import RegistryUnavailable
from consumers.status import Status

COMMIT_SECONDS = 0.1
"""In a backlog, for each shard of the worker. They take turns, so a commit carries as much as with one."""
_LONGEST_COMMIT_SECONDS = 1.0
_GATHER_SECONDS = 0.01  # so that the batches during a commit are worth their fixed cost
_STUCK_SECONDS = 10.0
_STEADY_SECONDS = 60.0
_REBALANCE_SECONDS = 5.0
_IDLE_POLL_SECONDS = 0.1
_REPORT_SECONDS = 0.25
_MOST_TIMEOUT_DOUBLINGS = 4
_LONGEST_RETRY_SECONDS = 2.0
_log = logging.getLogger(__name__)


@dataclass
class Context:
    """What the shards of a worker share."""

    client: Client
    config: ServiceConfig
    status: Status
    metrics: LoopMetrics
    member: Member
    turn: Turn = field(default_factory=Turn)
    commands_end: int = 0
    """Where the commands to the models ended when the worker last looked."""


class _Released(Exception):
    pass


class ShardThread(threading.Thread):
    """Every error takes one path: drop the models and the producer, prove ownership again, and recover."""

    def __init__(self, context: Context, layout: Layout, index: int) -> None:
        super().__init__(name=f"shard-{index}", daemon=True)
        self.layout, self.index = layout, index
        self.last_beat = time.monotonic()
        self.error: BaseException | None = None
        """What ended the thread, and must end the worker."""
        self.failing: tuple[float, str] | None = None
        """Since when errors have kept the shard from committing, and the last of them."""
        self._shared = context  # Not `_context`, which Thread itself has since Python 3.14.
        self._leaving = threading.Event()
        self._owned, self._taken_over = True, False

    def finish(self) -> None:
        """Commit, write a snapshot and end."""
        self._leaving.set()

    def release(self) -> None:
        """End now. The next owner does again what was not committed."""
        self._owned = False
        self._leaving.set()

    @property
    def died(self) -> bool:
        """Whether it has ended although nobody asked it to."""
        return not self.is_alive() and not self._leaving.is_set()

    def run(self) -> None:
        overruns = 0
        while not self._leaving.is_set():
            started, self._taken_over = time.monotonic(), False
            # Longer each time, in case it is the size of a transaction that makes it fail.
            timeout_seconds = TIMEOUT_SECONDS * 2 ** min(max(overruns - 1, 0), _MOST_TIMEOUT_DOUBLINGS)
            try:
                self._serve(timeout_seconds)
            except _Released:
                return
            except (KafkaFailure, RegistryUnavailable) as failure:
                # A quicker failure was no timeout, and a longer one would only draw out the next call that hangs.
                if self._taken_over and (lasted := time.monotonic() - started) > timeout_seconds:
                    overruns = 1 if lasted > timeout_seconds + _STEADY_SECONDS else overruns + 1
                failing_seconds = self._note(failure)
                # Each rebalance refuses the take-overs that are under way, which is no fault.
                if self._owned and (self._taken_over or failing_seconds > _REBALANCE_SECONDS):
                    self._shared.metrics.failures.inc()
                    _log.warning("Shard %d goes back to its last commit. %s", self.index, str(failure))
                self._leaving.wait(min(RETRY_SECONDS + failing_seconds / 10, _LONGEST_RETRY_SECONDS))
            except BaseException as error:
                self.error = error
                return
            finally:
                # A failed commit leaves the models in a cycle with its traceback, and the next are about to load.
                gc.collect()

    def _note(self, failure: Exception) -> float:
        """Gives the seconds for which the shard has been failing."""
        now = time.monotonic()
        self.failing = (self.failing[0] if self.failing else now, str(failure))
        return now - self.failing[0]

    def _beat(self) -> None:
        self.last_beat = time.monotonic()
        if not self._owned:
            raise _Released

    def _beat_while_starting(self) -> None:
        self._beat()
        if self._leaving.is_set():
            raise _Released

    def _serve(self, timeout_seconds: float) -> None:
        client, config, metrics = self._shared.client, self._shared.config, self._shared.metrics
        partitions = [*self.layout.partitions(self.index), *self.layout.heard_by(self.index)]
        started = time.monotonic()
        with ExitStack() as stack:
            stack.callback(metrics.forget, self.index)
            shard = Shard(client, config, self.layout, self.index, metrics, timeout_seconds)
            stack.callback(shard.close)
            self._recover(shard)
            starts = {partition: shard.positions.offsets[partition] for partition in partitions}
            source = self._input(shard, starts, stack)
            metrics.recovery.observe(seconds := time.monotonic() - started)
            _log.info(
                "Serving shard %d from record %d, after %.1f s", self.index, shard.pipeline.seq, seconds
            )
            self._shared.status.pipelines[self.index] = shard.pipeline
            stack.callback(self._shared.status.pipelines.pop, self.index)
            self._consume(shard, source)
            shard.finish(self._beat)

    def _input(
        self, shard: Shard, starts: dict[Partition, int], stack: ExitStack
    ) -> OrderedInput | GatheredInput:
        client, config = self._shared.client, shard.config
        reader = stack.enter_context(closing(client.reader(config.name, starts)))
        if config.stage is Stage.gathering:
            committed = stack.enter_context(client.watching(Names(config.name).offsets_group))
            return GatheredInput(client, committed, config.name, self.layout, reader, starts)
        return OrderedInput(
            reader,
            starts,
            lambda some: client.log_offsets(some, "stable"),
            shard.pipeline.order_times,
            merge_slack(config),
            self.layout.shared_labels,
        )

    def _recover(self, shard: Shard) -> None:
        client, config = self._shared.client, self._shared.config
        self._beat_while_starting()
        shard.take_over(lambda offsets: self._shared.member.prove(offsets, self._beat_while_starting))
        self._taken_over = True
        try:
            ran_before = shard.recover(self._beat_while_starting)
            stored = shard.positions
            changed = shard.pipeline.config != shard.config
            outputs = adopt_config(client, config, self.layout, shard.pipeline, stored)
            shard.positions = insist(
                lambda: starting_positions(
                    client, config, self.layout, self.index, stored, tick=self._beat_while_starting
                )
            )
            changed |= shard.pipeline.go_live(lambda: self._backlog(shard))
            if shard.config.stage is not Stage.gathering:
                shard.checkpointing = Checkpointing(client, config.name, shard.pipeline, self._beat)
                outputs.add(shard.checkpointing.obey(shard.positions))
        except UserError:
            # If this worker was paused meanwhile, what looks like damage is the work of the next owner.
            shard.confirm_ownership()
            raise
        if changed or shard.positions != stored or not ran_before or shard.rules_lost:
            shard.save_change(outputs, self._beat)

    def _backlog(self, shard: Shard) -> dict[Partition, int]:
        """Where the unread events end, in each partition that has any."""
        events = [
            at for at in self.layout.partitions(self.index) if at[0] in self._shared.config.input.topics
        ]
        ends = self._shared.client.log_offsets(events, "end")
        return {at: end for at, end in ends.items() if end > shard.positions.offsets[at]}

    def _consume(self, shard: Shard, source: OrderedInput | GatheredInput) -> None:
        status = self._shared.status
        pace, uncommitted = Pace(status.callers), False
        committed = reported = probed = time.monotonic()
        while not self._leaving.is_set():
            records, waited = [], source.dry
            if waited:
                # What arrives during a commit is applied meanwhile, and goes into the very next one.
                shard.settles_within(_GATHER_SECONDS)
                records = source.take(pace.limit, 0 if uncommitted or shard.writing else _IDLE_POLL_SECONDS)
            if records or not waited:
                with self._shared.turn.taken():
                    records = records or source.take(pace.limit, 0)
                    with pace.batch(len(records)):
                        if records and not self._apply(shard, records):
                            break
            uncommitted |= bool(records)
            shard.positions.offsets.update(source.offsets)
            now = self.last_beat = time.monotonic()
            overdue = now - committed > min(COMMIT_SECONDS * len(status.pipelines), _LONGEST_COMMIT_SECONDS)
            if shard.full or overdue or (source.dry and shard.settles_within(0)):
                shard.commit(caught_up=source.dry)
                committed, uncommitted = time.monotonic(), False
            if now - reported > _REPORT_SECONDS:
                self._shared.metrics.lag(self.index, source.lag())
                reported = now
                self._obey(shard)
            if now - probed > _STUCK_SECONDS:
                # A reader that loses its leader can go on polling nothing, without an error.
                if stuck := source.stuck():
                    raise KafkaFailure(f"{stuck[0]} partition {stuck[1]} has records that do not arrive")
                self.failing, probed = None, time.monotonic()
        self._beat()

    def _obey(self, shard: Shard) -> None:
        """A command takes effect between two batches, in one transaction with its alert."""
        if shard.checkpointing and shard.checkpointing.commands_wait(
            shard.positions, self._shared.commands_end
        ):
            shard.commit()
            shard.settle()
            before = shard.positions.copy()
            outputs = shard.checkpointing.obey(shard.positions)
            if shard.positions != before:
                shard.save_change(outputs, self._beat)

    def _apply(self, shard: Shard, records: list[Record]) -> bool:
        """Wait out an outage of the schema registry. False if the shard must leave before it ends."""
        for attempt in count():
            try:
                shard.apply(records)
                break
            except RegistryUnavailable as outage:
                if attempt == 0:
                    _log.error("Shard %d waits for the schema registry. %s", self.index, outage)
                self._note(outage)
            shard.commit()
            shard.settle()
            if self._leaving.wait(1):
                return False
            self._beat()
        if attempt:
            self.failing = None
        return True
