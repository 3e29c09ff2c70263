"""A seeded run of faults against real workers and brokers, and a check that nothing was lost, doubled or leaked.

Each fault strikes every deployment: one for each client and layout. The seed fixes the events and the faults;
where a fault lands in the stream depends on the scheduler.
SIGTERM skips the remaining faults; a second skips the check.
"""

import argparse
import json
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from itertools import islice, product
from pathlib import Path

from tests.chaos import checker, worker
from tests.chaos.brokers import relayed_cluster
from tests.chaos.feed import ALL_LEARNERS, FEW_LEARNERS, SHARDS, Feed
from tests.chaos.fleet import FORK, Fleet
from tests.harness import nuisance
from tests.harness.broker import any_broker
from tests.harness.topics import Topics

WORKER_FAULTS = [
    *(f"kill:{step}" for step in worker.STEPS),
    *(f"freeze:{step}" for step in worker.STEPS[::2]),
    *["kill", "join_or_leave"] * 6,
    *["freeze", "fence", "slow_plugin"] * 2,
    "zombie",
]
BROKER_FAULTS = ["cut_connections"] * 4 + ["restart_one", "lose_leader", "restart_all"]


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200, help="how many to draw")
    parser.add_argument(
        "--only", nargs="+", metavar="FAULT", help="these, in order, such as kill:commit.done"
    )
    parser.add_argument(
        "--recoveries", type=int, default=20, help="of one worker at the end, to show leaks; 0 skips that"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--client", nargs="+", default=["confluent", "kafka-python"])
    parser.add_argument("--layout", nargs="+", default=["inline", "late"], choices=["inline", "late"])
    parser.add_argument("--without", choices=["transactions", "fencing"], help="to see the check fail")
    parser.add_argument(
        "--light", action="store_true", help="few learners, the tests' broker, no broker faults"
    )
    return parser.parse_args()


def drawn(faults, chance):
    """Every fault once, in a random order, and again."""
    while True:
        yield from chance.sample(faults, len(faults))


class Run:
    def __init__(self, options, folder, stack):
        self.chance = random.Random(options.seed)
        self.brokers = None if options.light else stack.enter_context(relayed_cluster())
        if self.brokers:
            stack.callback(self.brokers.keep_logs, folder)
        self.topics = Topics(
            self.brokers.cluster.servers if self.brokers else stack.enter_context(any_broker())
        )
        stack.callback(self.topics.delete_all)
        self.feed, self.fleets, self.broken = Feed(self.topics, options.seed), [], set()
        kafka = {"bootstrap.servers": self.topics.servers, "session.timeout.ms": 6000}
        if self.brokers:
            kafka = {
                "bootstrap.servers": self.brokers.relayed_servers,
                "session.timeout.ms": 1500,
                "heartbeat.interval.ms": 200,
            }
        for client, layout in product(options.client, options.layout):
            config = self.feed.config(layout, FEW_LEARNERS if options.light else ALL_LEARNERS)
            config |= {"name": self.topics.unique_name(), "kafka": {"client": client, **kafka}}
            self.fleets.append(
                Fleet(f"{client} {layout}", config, self.topics, folder, options.seed, options.without)
            )
            stack.callback(self.fleets[-1].kill_all)
        os.environ[worker.WARM_UP] = json.dumps([fleet.config for fleet in self.fleets[:2]])
        FORK.set_forkserver_preload([worker.__name__])
        for fleet in self.fleets * SHARDS:
            fleet.join()
        self.feed.start()
        self.on_each(Fleet.wait_for_progress)

    def on_each(self, action, *arguments):
        def guarded(fleet):
            try:
                action(fleet, *arguments)
            except Exception as reason:
                self.broken.add(fleet.title)
                print(f"{fleet.title} broke: {reason!r}. See {fleet.log}", flush=True)

        sound = [fleet for fleet in self.fleets if fleet.title not in self.broken]
        threads = [threading.Thread(target=guarded, args=[fleet], daemon=True) for fleet in sound]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def strike(self, fault):
        """Returns the seconds from the fault's end until every deployment commits again."""
        if fault == "cut_connections":
            self.brokers.cut_connections(self.chance)
        elif fault == "restart_one":
            self.brokers.restart_one(self.chance, self.topics)
        elif fault == "restart_all":
            self.brokers.restart_all(self.topics)
        elif fault == "lose_leader":
            state = f"{self.chance.choice(self.fleets).config['name']}.state"
            self.brokers.lose_leader(state, self.topics, lambda: self.on_each(Fleet.wait_for_progress))
        else:
            action, *step = fault.split(":")
            self.on_each(getattr(Fleet, action), *step)
        over = time.time()
        self.on_each(Fleet.wait_for_progress)
        recovery = time.time() - over
        self.on_each(Fleet.note_usage)
        return recovery

    def check(self):
        self.feed.end()
        inputs = {fleet.title: checker.input_by_shard(self.topics, fleet.config) for fleet in self.fleets}
        self.on_each(lambda fleet: fleet.wait_until_done(list(map(len, inputs[fleet.title]))))
        # Killed, so that the stored state is checked as a recovery would find it.
        for fleet in self.fleets:
            fleet.kill_all()
        passed = not self.broken
        for fleet in self.fleets:
            verdict = checker.check(self.topics, fleet.config, inputs[fleet.title], "inline" in fleet.title)
            print(
                f"{fleet.title}: {verdict.outputs} outputs, {verdict.lost} lost, {verdict.duplicated} duplicated"
            )
            for difference in verdict.differences:
                print(f"  differs from an undisturbed run: {difference}")
            passed &= verdict.passed
        return passed


def main():
    options, folder, count = parse_options(), Path(tempfile.mkdtemp(prefix="stream-nb-chaos-")), 0
    print(f"The logs go to {folder}", flush=True)
    nuisance.install(folder)
    enough = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped.") if enough.is_set() else enough.set())
    with ExitStack() as stack:
        run = Run(options, folder, stack)
        kinds = WORKER_FAULTS if options.light else WORKER_FAULTS * 2 + BROKER_FAULTS
        for fault in options.only or islice(drawn(kinds, random.Random(options.seed)), options.faults):
            if run.broken or enough.is_set():
                break
            started, count = time.time(), count + 1
            recovery = run.strike(fault)
            took = f"{time.time() - started:5.1f} s, of which {recovery:5.1f} to recover"
            print(f"{time.strftime('%T')} {count:3} {fault:<32} {took}", flush=True)
        if options.recoveries and not run.broken:
            run.on_each(Fleet.check_usage, options.recoveries)
        passed = run.check()
    print(
        f"{'Passed' if passed else 'FAILED'} after {count} faults on each of {len(run.fleets)} deployments."
    )
    if not passed:
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
