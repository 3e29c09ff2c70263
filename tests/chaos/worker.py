"""A real worker, with a trap at each step of commit, snapshot and recovery."""

import faulthandler
import json
import logging
import os
import signal
import threading
import time
import uuid
from contextlib import suppress

from consumers.config.loading import parse_config
from consumers.kafka.adapters import properties
from consumers.kafka.adapters.confluent import client as confluent
from consumers.kafka.adapters.kafka_python import client as kafka_python
from consumers.kafka.service import shard
from consumers.kafka.service import worker as kafka_worker
from consumers.kafka.service.publishing import Publisher
from consumers.kafka.service.topics import Names
from consumers.pipeline.pipeline import Pipeline
from consumers.state import parts
from consumers.status import Status
from tests.harness.nuisance import Nuisance

STEPS = [
    *(
        f"commit.{step}"
        for step in ("applied", "begun", "outputs-sent", "journal-sent", "offsets-sent", "done")
    ),
    *(f"snapshot.{step}" for step in ("taken", "part-sent", "part-committed", "complete", "trimmed")),
    *(
        f"recovery.{step}"
        for step in ("unfenced", "fenced", "barrier-sent", "barred", "loaded", "replayed", "done")
    ),
]
ZOMBIE_STEP = "commit.ready"
"""A shard has outputs to commit, and no transaction open."""
WARM_UP = "STREAM_NB_CHAOS_WARM_UP"
LOG_STACKS = signal.SIGUSR1

# Workers are forked from a process that has imported this module, so that each starts at once.
if WARM_UP in os.environ:
    for warm in json.loads(os.environ[WARM_UP]):
        Pipeline(parse_config(warm)).warm_up()


class Board:
    """Memory shared with the workers of one deployment. It has no lock, which a killed worker would keep."""

    def __init__(self, context, shards):
        self.trap = context.RawArray("c", 64)
        """"ACTION STEP". The first worker to reach the step clears it, and acts."""
        self.armed = context.Semaphore(0)
        """Makes sure that only one of them is the first."""
        self.victim = context.RawValue("i")
        self.committed = context.RawArray("q", shards + 1)
        """The records that each shard has committed. The last one gathers."""
        self.zombie_commits = context.RawValue("i")
        """How many commits have ended, well or badly, after a stop at `ZOMBIE_STEP`."""

    def reach(self, step, prepare=None):
        action, _, where = self.trap.value.decode().partition(" ")
        if threading.current_thread().name == "rehearsal":
            return False  # It takes the steps of a recovery, and owns nothing.
        sprung = where == step and self.armed.acquire(block=False)
        if sprung:
            self.trap.value = b""
            if prepare:
                with suppress(Exception):  # such as being fenced, which the worker's own next call will meet
                    prepare(10)
            self.victim.value = os.getpid()
            if action in ("SIGKILL", "SIGSTOP"):
                # To this thread, which would run on for a while if another took the signal.
                signal.raise_signal(getattr(signal, action))
            else:
                time.sleep(float(action))
        return sprung


class TrappedProducer:
    """Stands in for the producer of either library, whose transaction methods have the same names."""

    def __init__(self, producer, board, transactional):
        self._producer, self._board, self._transactional = producer, board, transactional
        self._recovering = True

    def __getattr__(self, name):
        return getattr(self._producer, name)

    def _call(self, method, arguments, before=None, after=None):
        self._board.reach(before, self._producer.flush)
        if self._transactional:
            getattr(self._producer, method)(*arguments)
        else:
            self._producer.flush(30)
        self._board.reach(after)

    def init_transactions(self, *arguments):
        self._call("init_transactions", arguments, "recovery.unfenced", "recovery.fenced")

    def begin_transaction(self):
        self._call("begin_transaction", (), after=None if self._recovering else "commit.begun")

    def send_offsets_to_transaction(self, *arguments):
        self._call(
            "send_offsets_to_transaction", arguments, None if self._recovering else "commit.journal-sent"
        )

    def commit_transaction(self, *arguments):
        steps = (
            ("recovery.barrier-sent", "recovery.barred")
            if self._recovering
            else ("commit.offsets-sent", "commit.done")
        )
        self._call("commit_transaction", arguments, *steps)
        self._recovering = False


def _around(owner, name, before=None, after=None):
    """`before` gets the call's arguments; `after` its result, and then the arguments."""
    original = getattr(owner, name)

    def wrapped(*arguments):
        if before:
            before(*arguments)
        result = original(*arguments)
        if after:
            after(result, *arguments)
        return result

    setattr(owner, name, wrapped)


def _set_traps(board, without):
    transactional = without != "transactions"

    def would_show(outputs):
        """With a protection off, the trap waits for answers, since a commit of none would double nothing."""
        return any(one.predictions for one in outputs) if without else bool(outputs)

    def outputs_sent(_, publisher, outputs):
        if would_show([outputs]):
            board.reach("commit.outputs-sent", publisher._writer._producer.flush)

    def at(step):
        return lambda *_: board.reach(step)

    def trap_producer(_, writer, *__):
        writer._producer = TrappedProducer(writer._producer, board, transactional)

    def marked_sent(_, writer, topic, value, key, partition, headers):
        board.reach("snapshot.part-sent" if key != b"barrier" else None, writer._producer.flush)

    def committed(marked, writer, offsets, group, member):
        board.reach("snapshot.part-committed" if marked is not None and member is None else None)

    def note_progress(owner, *_):
        """Called only where no commit is under way."""
        board.committed[owner._index] = owner._journalled_seq

    for adapter, client in (
        (confluent, confluent.ConfluentClient),
        (kafka_python, kafka_python.KafkaPythonClient),
    ):
        _around(adapter.Writer, "__init__", after=trap_producer)
        _around(adapter.Writer, "send_marked", after=marked_sent)
        _around(adapter.Writer, "commit", after=committed)
        _around(client, "delete_before", at("snapshot.complete"), at("snapshot.trimmed"))
    _around(Publisher, "send", after=outputs_sent)
    _around(shard.Shard, "apply", after=at("commit.applied"))
    _around(shard.Shard, "recover", after=at("recovery.done"))
    _around(shard.Shard, "settle", after=lambda _, owner: note_progress(owner))
    _around(shard.Shard, "_cover_positions", before=note_progress)
    _around(Pipeline, "to_state", after=at("snapshot.taken"))
    _around(Pipeline, "from_state", after=at("recovery.loaded"))
    _around(
        Pipeline,
        "process",
        after=lambda _, __, ___, *replay: board.reach("recovery.replayed" if replay else None),
    )
    _around(Nuisance, "process", before=at("plugin"))

    def commit(owner, usual=shard.Shard.commit, **how):
        if not (would_show(owner._outputs) and board.reach(ZOMBIE_STEP, lambda _: owner.settle())):
            return usual(owner, **how)
        # Left alone, the commit would race the worker, which closes the producer once it hears from the group.
        try:
            usual(owner, **how)
            return owner.settle()
        finally:
            board.zombie_commits.value += 1

    shard.Shard.commit = commit

    def snapshot_due(owner):
        often = 0 if b" snapshot." in board.trap.value else 30
        return owner._replay_seconds > 0 and time.time() - owner._last_snapshot_time > often

    # Snapshots come every few seconds, and each spans several transactions.
    shard.Shard._snapshot_due, shard._PARTS_PER_COMMIT, parts.PART_BYTES = snapshot_due, 2, 256 << 10


def _switch_off(protection):
    if protection == "fencing":
        Names.transactional_id = lambda names, shard: uuid.uuid4().hex
    if protection == "transactions":
        _around(properties, "for_writer", after=lambda own, *_: own.pop("transactional.id"))


def run(config, board, without, log):
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for stream in (1, 2):
        os.dup2(descriptor, stream)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(process)d %(levelname)s %(message)s")
    logging.getLogger("kafka.coordinator").setLevel(logging.INFO)  # says why a worker is slow to join
    faulthandler.enable()
    faulthandler.register(LOG_STACKS)
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    # Three brokers on starved cores can take longer to restart than a new worker waits for its first answer.
    kafka_worker.START_SECONDS = 120
    _switch_off(without)
    _set_traps(board, without)
    kafka_worker.run_worker(parse_config(config), Status(), stop)
