"""The workers of one deployment, and the faults that strike them."""

import multiprocessing
import os
import random
import signal
import time

from consumers.kafka.service.topics import Names
from tests.chaos import usage, worker
from tests.chaos.checker import heard_by_shard
from tests.chaos.feed import SHARDS

FORK = multiprocessing.get_context("forkserver")
PATIENCE_SECONDS = 120


class Broken(Exception):
    """The service stalled, or a worker ended by itself."""


class Fleet:
    def __init__(self, title, config, topics, folder, seed, without):
        self.title, self.config, self.log = title, config, folder / f"{title.replace(' ', '-')}.log"
        self._topics, self._without, self._chance = topics, without, random.Random(f"{seed} {title}")
        self._board, self._workers = worker.Board(FORK, SHARDS), []
        self._usage = usage.UsageLog()

    def wait_for(self, condition, what, meanwhile=None):
        started = prodded = time.monotonic()
        while not condition():
            for process in self._workers:
                if process.exitcode is not None and process.pid != self._board.victim.value:
                    raise Broken(f"a worker ended by itself, with the code {process.exitcode}")
            if time.monotonic() - started > PATIENCE_SECONDS:
                for process in self._workers:
                    os.kill(process.pid, worker.LOG_STACKS)
                raise Broken(f"waited {PATIENCE_SECONDS} s for {what}")
            if meanwhile and time.monotonic() - prodded > 1.5:
                meanwhile()
                prodded = time.monotonic()
            time.sleep(0.05)

    def wait_for_progress(self):
        """Twice, because one commit may have been under way before the fault."""
        for _ in range(2):
            before = list(self._board.committed)
            self.wait_for(
                lambda before=before: all(map(int.__gt__, self._board.committed, before)), "commits"
            )

    def wait_until_done(self, totals):
        shared, heard = Names(self.config["name"]).shared_labels, None
        while heard != (heard := [len(one) for one in heard_by_shard(self._topics, shared)]):
            ends = list(map(int.__add__, totals, heard))
            self.wait_for(
                lambda ends=ends: all(map(int.__ge__, self._board.committed, ends)), "the end of the input"
            )
        if self._without == "transactions":
            return  # No offsets are committed then, so the gathering shard holds the last partials for ever.
        partials = len(self._topics.read(Names(self.config["name"]).partials))
        self.wait_for(lambda: self._board.committed[-1] >= partials, "the end of the partials")

    def join(self):
        arguments = (self.config, self._board, self._without, self.log)
        self._workers.append(FORK.Process(target=worker.run, args=arguments, daemon=True))
        self._workers[-1].start()

    def leave(self):
        process = self._chance.choice(self._workers)
        # A worker that was forked this instant has no signal handler yet.
        self.wait_for(lambda: f" {process.pid} " in self.log.read_text(), "the worker to start")
        self._workers.remove(process)
        process.terminate()
        process.join(PATIENCE_SECONDS)
        if (code := process.exitcode) != 0:
            process.kill()
            raise Broken(f"SIGTERM ended a worker with the code {code}")

    def join_or_leave(self):
        if len(self._workers) > self._chance.choice([1, SHARDS]):
            self.leave()
        else:
            self.join()

    def kill(self, step=None):
        process = self._strike(signal.SIGKILL, step)
        process.join()
        self._workers.remove(process)
        self.join()

    def freeze(self, step=None):
        """SIGSTOP until another worker has taken the shards and moved on; then SIGCONT."""
        if len(self._workers) == 1:
            self.join()
        process = self._strike(signal.SIGSTOP, step)
        time.sleep(self.config["kafka"]["session.timeout.ms"] / 1000 + 0.5)
        self.wait_for_progress()
        os.kill(process.pid, signal.SIGCONT)
        self._board.victim.value = 0
        time.sleep(0.5)

    def zombie(self):
        """A worker wakes and commits outputs that the next owner has published too. Only fencing stops it."""
        before = self._board.zombie_commits.value
        self.freeze(worker.ZOMBIE_STEP)
        self.wait_for(lambda: self._board.zombie_commits.value > before, "the zombie's commit")

    def slow_plugin(self):
        """Up to beyond the timeouts of sessions and transactions."""
        self._spring(f"{self._chance.choice([1, 4, 12])}", "plugin")

    def fence(self):
        """What a zombie does if it wakes just before it fences."""
        shard = self._chance.randrange(SHARDS + 1)
        intruder = self._topics.producer(
            **{"transactional.id": Names(self.config["name"]).transactional_id(shard)}
        )
        intruder.init_transactions(PATIENCE_SECONDS)

    def note_usage(self):
        self._usage.note(process.pid for process in self._workers)

    def check_usage(self, recoveries):
        while len(self._workers) > 1:
            self.leave()
        first, last = map(self._usage_after, (usage.WARM_UP_RECOVERIES, recoveries))
        print(
            f"{self.title}: {first}; after {recoveries} recoveries {last}; in the run at most {self._usage.peak}",
            flush=True,
        )
        if excesses := usage.excesses(first, last, self._usage.peak):
            raise Broken(f"{' and '.join(excesses)} grew")

    def _usage_after(self, recoveries):
        self.wait_for_progress()
        for _ in range(recoveries):
            self.fence()
            self.wait_for_progress()
        return usage.settled(self._workers[0].pid)

    def _strike(self, how, step):
        if step:
            return self._spring(how.name, step)
        time.sleep(self._chance.random() / 2)
        process = self._chance.choice(self._workers)
        self._board.victim.value = process.pid
        os.kill(process.pid, how)
        return process

    def _spring(self, action, step):
        self._board.victim.value = 0
        self._board.trap.value = f"{action} {step}".encode()
        self._board.armed.release()
        provoke = self.fence if step.startswith("recovery") else None
        self.wait_for(lambda: self._board.victim.value, f"a worker to reach {step}", provoke)
        return next(process for process in self._workers if process.pid == self._board.victim.value)

    def kill_all(self):
        for process in self._workers:
            process.kill()
            process.join()
