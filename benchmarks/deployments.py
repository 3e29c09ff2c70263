"""Services and bare loops on a real broker, each on topics of its own, for benchmarks to feed and measure."""

import operator
import os
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle, islice

import orjson
import psutil

from tests.harness.broker import any_broker
from tests.harness.service import STREAM_NB, Service
from tests.harness.topics import Topics

BARE_LOOP = (sys.executable, "-m", "benchmarks.peer_loops.bare_loop")
CLIENTS = ("confluent", "kafka-python")


def event_values(events, labels, count):
    """`count` events as JSON with an `id` and a `label`, going round the data as often as needed."""
    rows = islice(cycle(zip(events, labels, strict=True)), count)
    return [orjson.dumps({"id": index, **event, "label": label}) for index, (event, label) in enumerate(rows)]


class Deployment:
    def __init__(self, topics, folder, config, partitions, command, workers):
        self.topics, self.partitions = topics, partitions
        self.name, self.input = topics.unique_name(), topics.create(partitions)
        kafka = {"bootstrap.servers": topics.servers, **config.get("kafka", {})}
        source = {"topic": self.input, "id": "id", **config.get("input", {})}
        config = {**config, "name": self.name, "kafka": kafka, "input": source}
        env = {**os.environ, "NUMBA_BOUNDSCHECK": "0"}
        self._new_worker = partial(Service, config, folder, command, env)
        self.workers = [self._new_worker() for _ in range(workers)]
        self._feeder = topics.producer(**{"transactional.id": self.input, "transaction.timeout.ms": 600_000})
        self._feeder.init_transactions()

    def add_worker(self):
        self.workers.append(self._new_worker())
        return self.workers[-1]

    def feed(self, values, also=(), key=None):
        """Send the values in one transaction, so that they appear as a backlog, all at once.

        `also` has pairs of another topic and a value. Returns the CPU seconds that the workers had used by then.
        """
        self._feeder.begin_transaction()
        for topic, value in also:
            self._feeder.produce(topic, value)
        for index, value in enumerate(values):
            self._feeder.produce(self.input, value, key or b"%d" % index, index % self.partitions)
            if index % 50_000 == 49_999:
                self._feeder.flush()
        self._feeder.flush()
        self._ends = self.topics.ends(self.input)
        before = self.cpu_seconds()
        self._feeder.commit_transaction()
        return before

    def peak_megabytes_until_caught_up(self):
        sizes = []

        def caught_up():
            sizes.append(self.megabytes())
            committed = self.topics.committed(self.name, self.input)
            return all(map(operator.ge, committed, self._ends))

        self.workers[0].wait_for(caught_up, "the backlog")
        return max(sizes)

    def work_through(self, values, **how):
        """The workers' CPU seconds and the wall seconds for this backlog."""
        before, started = self.feed(values, **how), time.perf_counter()
        self.peak_megabytes_until_caught_up()
        return self.cpu_seconds() - before, time.perf_counter() - started

    def cpu_seconds(self):
        return sum(sum(psutil.Process(worker.process.pid).cpu_times()[:2]) for worker in self.workers)

    def megabytes(self):
        return max(psutil.Process(worker.process.pid).memory_info().rss for worker in self.workers) / 1e6

    def close(self):
        for worker in self.workers:
            if worker.process:
                worker.kill()


class Bench:
    def __init__(self, topics, folder):
        self.topics, self._folder = topics, folder

    @contextmanager
    def deploy(self, config, partitions=4, command=STREAM_NB, workers=1):
        """`config` needs only `learners`. `command` is given the arguments `run CONFIG`."""
        deployment = Deployment(self.topics, self._folder, config, partitions, command, workers)
        try:
            for worker in deployment.workers:
                worker.start()
            yield deployment
        finally:
            deployment.close()

    def cost_side_by_side(self, values, *sides, rounds=3):
        """For each side (arguments of `deploy`), the least CPU and wall microseconds an event. They take turns."""
        with ExitStack() as stack:
            deployments = [stack.enter_context(self.deploy(**side)) for side in sides]
            for deployment in deployments:
                deployment.work_through(values[:5000])
            runs = [[deployment.work_through(values) for deployment in deployments] for _ in range(rounds)]
        return [
            [min(kind) / len(values) * 1e6 for kind in zip(*side, strict=True)]
            for side in zip(*runs, strict=True)
        ]


@contextmanager
def bench():
    with any_broker() as servers, tempfile.TemporaryDirectory() as folder:
        topics = Topics(servers)
        try:
            yield Bench(topics, folder)
        finally:
            topics.delete_all()
