"""How long a standby takes to answer after a kill and after a clean stop, with default settings."""

import argparse
import tempfile
import time
from itertools import pairwise

from benchmarks.deployments import CLIENTS, bench, event_values
from benchmarks.measure import report
from benchmarks.traffic import steady_traffic
from tests.harness import nuisance
from tests.harness.service import Service
from tests.harness.topics import wait_for
from tests.shared_data import read_stream


def active_worker(deployment):
    for worker in deployment.workers:
        worker.wait_until_ready()
    return wait_for(lambda: [one for one in deployment.workers if one.metric("stream_nb_shards_active")])[0]


def hand_over(deployment, values, how):
    """Seconds from the signal to the standby's first prediction."""
    active = active_worker(deployment)
    deployment.work_through(values)  # Leaves a journal to replay.
    with steady_traffic(deployment, values, 1000) as traffic:
        time.sleep(1)
        struck = time.perf_counter()
        how(active)
        gone = time.perf_counter()
        wait_for(lambda: traffic.timings[-1][0] > gone, "the standby")
    active.start()
    return min(seen for sent, seen in traffic.timings if sent > gone) - struck


def snapshot_pause(deployment, values):
    """The longest wait between predictions, under enough load to bring on a snapshot."""
    worker = active_worker(deployment)
    with steady_traffic(deployment, values, 10_000) as traffic:
        since = time.time()
        while worker.metric("stream_nb_snapshot_timestamp_seconds") < since:
            time.sleep(0.5)
    return max(later - earlier for (_, earlier), (_, later) in pairwise(traffic.timings))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=50, help="of state that does not compress")
    parser.add_argument("--client", nargs="+", default=CLIENTS, choices=CLIENTS)
    parser.add_argument("--pause", action="store_true", help="also wait for snapshots, and time their pause")
    options = parser.parse_args()
    learners = {
        "model": {"type": "naive_bayes", "label": "label"},
        "ballast": {"type": "nuisance", "megabytes": options.megabytes},
    }
    values = event_values(*read_stream("weather"), 100_000)
    bars = {"kill -9": 15, "SIGTERM": 3} if options.megabytes <= 50 else {}
    with tempfile.TemporaryDirectory() as folder, bench() as on:
        nuisance.install(folder)
        for client in options.client:
            with on.deploy({"kafka": {"client": client}, "learners": learners}, workers=2) as deployment:
                for name, how in (("kill -9", Service.kill), ("SIGTERM", Service.stop)):
                    what = f"Standby answers after {name}, {options.megabytes} MB, {client}"
                    report(what, hand_over(deployment, values, how), "s", at_most=bars.get(name))
                if options.pause:
                    what = f"Longest pause during snapshots, {options.megabytes} MB, {client}"
                    report(what, snapshot_pause(deployment, values), "s", at_most=1)


if __name__ == "__main__":
    main()
