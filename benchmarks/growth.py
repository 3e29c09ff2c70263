"""Ten times the input, through the commands that read a file: the CPU and the peak memory of each."""

import argparse
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from multiprocessing import get_context
from pathlib import Path

import yaml

from benchmarks.files import generated, write_lines
from benchmarks.measure import report
from benchmarks.shapes import LEARNERS
from consumers.cli.main import main as stream_nb

LOSS = {"block": {"yes": 0, "no": 1}, "pass": {"yes": 10, "no": 0}}
SECTIONS = {name: {"type": name, **options} for name, (_, options) in LEARNERS.items()} | {
    "decisions": {"type": "naive_bayes", "label": "label", "decision": {"loss": LOSS}},
    "river": {"type": "river", "model": "PriorClassifier", "label": "label"},
}
BASKET = ["--fields", "f2,f5,f8,label"]
DELAY = 500
# A file this short measures start-up. It must outlast the delay, or `evaluate` has nothing to score.
START_EVENTS = DELAY + 20


def commands(folder):
    """Each is followed by the file."""
    for name, section in SECTIONS.items():
        config = folder / f"{name}.yaml"
        config.write_text(yaml.safe_dump({"input": {"id": "id"}, "learners": {"model": section}}))
        yield f"run, {name}", ["run", config, "--output", folder / "out", "--input"]
    yield "evaluate", ["evaluate", "--label", "label"]
    yield f"evaluate --delay {DELAY}", ["evaluate", "--label", "label", "--delay", DELAY]
    yield "mine --window 10000", ["mine", *BASKET, "--window", 10_000]
    yield "mine, which holds every basket", ["mine", *BASKET]


def run(arguments):
    """CPU seconds, and the peak megabytes of this process."""
    sys.argv, started = ["stream-nb", *map(str, arguments)], time.process_time()
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        try:
            stream_nb()
        except SystemExit as ending:
            assert not ending.code, f"failed: {' '.join(sys.argv)}"
    return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def forked(function, *arguments):
    """A fork has a peak of its own, and starts with all that its parent has loaded."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def growth(arguments, files, rounds):
    run([*arguments, files[0]])
    runs = [[forked(run, [*arguments, file]) for file in files] for _ in range(rounds)]
    return [[min(kind) for kind in zip(*size, strict=True)] for size in zip(*runs, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=20_000, help="in the smaller file")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--only", default="", metavar="TEXT", help="the commands with this in their name")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        counts = [START_EVENTS + times * options.events for times in (0, 1, 10)]
        files = [Path(name, f"{count}.jsonl") for count in counts]
        for file, count in zip(files, counts, strict=True):
            write_lines(file, generated(count, 10))
        for what, arguments in commands(Path(name)):
            if options.only in what:
                (start, _), (small, less), (large, more) = growth(arguments, files, options.rounds)
                each = 1e6 * (large - start) / (counts[-1] - START_EVENTS)
                detail = f"{each:.1f} µs an event; {less:.0f} MB, then {more:.0f} MB"
                ratio = (large - start) / (small - start)
                report(f"CPU at ten times the events: {what}", ratio, "x", at_most=12, detail=detail)


if __name__ == "__main__":
    main()
