"""What the error monitor and WindowAdaBoost cost, and `stream-nb evaluate` beside river's own evaluation."""

import resource
import subprocess
import sys

import numpy as np
from river import drift, evaluate, metrics
from river.forest import ARFClassifier

from benchmarks.measure import report, side_by_side
from stream_nb import WindowAdaBoost
from stream_nb.quality.error_monitor import ErrorMonitor
from tests.classifier.examples import hits
from tests.quality.test_error_monitor import bursts
from tests.shared_data import data_file, read_stream


def error_monitor():
    missed = bursts(1_000_000, calm=0.02, upset=0.6, run=30)
    report(
        "False alerts in a million steady labels with runs of errors",
        len(ErrorMonitor().update(missed)),
        at_most=0,
    )
    adwin = drift.ADWIN()
    report("  river's ADWIN", sum(adwin.update(miss) or adwin.drift_detected for miss in missed.tolist()))
    batches = np.split(missed, 1000)
    [seconds] = side_by_side(lambda: list(map(ErrorMonitor().update, batches)))
    report("ErrorMonitor, a label, in batches of 1,000", seconds, "µs", at_most=0.1)


def window_adaboost():
    WindowAdaBoost().warm_up()
    for name in ("weather", "adult"):
        stream = read_stream(name, 30_000)
        [seconds] = side_by_side(lambda stream=stream: WindowAdaBoost().process_many(*stream))
        detail = f"accuracy {hits(WindowAdaBoost(), *stream).mean():.2%}"
        report(f"WindowAdaBoost, an event of {name}", 1e6 * seconds / len(stream[0]), "µs", detail=detail)


def command_seconds(*arguments):
    command = [sys.executable, "-m", "consumers", "evaluate", "--label", "label", *map(str, arguments)]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def command():
    file, rows = data_file("streams/weather.csv.gz"), list(zip(*read_stream("weather"), strict=True))
    start = min(command_seconds(file, "--rows", 10) for _ in range(2))
    report("evaluate, starting up", start, "s")
    [theirs] = side_by_side(
        lambda: evaluate.progressive_val_score(rows, ARFClassifier(seed=0), metrics.Accuracy()), rounds=1
    )
    for delay in (0, 500):
        ours = min(command_seconds(file, "--delay", delay) for _ in range(2)) - start
        detail = f"river's ARF, rows in memory, no delay: {1e6 * theirs / len(rows):.0f} µs"
        report(f"evaluate, a row of weather, delay {delay}", 1e6 * ours / len(rows), "µs", detail=detail)


def main():
    error_monitor()
    window_adaboost()
    command()


if __name__ == "__main__":
    main()
