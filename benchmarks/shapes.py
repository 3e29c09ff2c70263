"""CPU µs an event for each learner, shape of event and interface. Every run starts from an empty model."""

import argparse
import gc
import logging

from benchmarks.classifiers import one_at_a_time
from benchmarks.deployments import event_values
from benchmarks.generated import SHAPES
from benchmarks.measure import cpu_seconds
from stream_nb import BoostedBayes, NaiveBayes, OnlineAdaBoost, WindowAdaBoost
from tests.harness.pipelines import pipeline_of, records

FLOOD = 2000
MOST_SINGLY = 10_000
TRICKLE = 200

LABELLED = {"label": "label"}
LEARNERS = {
    "boosted_bayes": (BoostedBayes, LABELLED),
    "naive_bayes": (NaiveBayes, LABELLED),
    "online_adaboost": (OnlineAdaBoost, LABELLED),
    "window_adaboost": (WindowAdaBoost, LABELLED),
    "bayes_net": (None, LABELLED),
    "apriori": (None, {"fields": "*"}),
}
"""The class that takes the same events from Python, if there is one, and the options in the service."""


def feed(pipeline, stream, batch):
    for start in range(0, len(stream), batch):
        pipeline.process(stream[start : start + batch])


def in_pipeline(name, stream):
    """A flood, and then a trickle into the model that it left."""
    pipeline = pipeline_of({"model": {"type": name, **LEARNERS[name][1]}}, id="id")
    pipeline.warm_up()
    flood, trickle = stream[:-TRICKLE], stream[-TRICKLE:]
    costs = [
        cpu_seconds(lambda: feed(pipeline, flood, FLOOD)) / len(flood),
        cpu_seconds(lambda: feed(pipeline, trickle, 1)) / len(trickle),
    ]
    assert pipeline.events == len(stream), pipeline.activity.recent_dead_letters[0]
    return costs


def in_python(make, events, labels):
    make().warm_up()
    few = min(len(events), MOST_SINGLY)
    return [
        cpu_seconds(one_at_a_time(make, events[:few], labels[:few])) / few,
        cpu_seconds(lambda: make().process_many(events, labels)) / len(events),
    ]


def print_row(head, cells):
    print(f"{head:<36}" + "".join(f"{cell:>18}" for cell in cells), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learner", nargs="+", default=list(LEARNERS), choices=LEARNERS)
    parser.add_argument("--shape", nargs="+", default=list(SHAPES), choices=SHAPES)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of events")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    print_row("CPU µs an event", ["one at a time", "process_many", f"batches of {FLOOD:,}", "batches of 1"])
    for shape in options.shape:
        generate, count = SHAPES[shape]
        events, labels = generate(round(count * options.scale) + TRICKLE)
        stream = records(event_values(events, labels, len(events)))
        gc.freeze()  # so that no side pays for scanning the inputs
        for name in options.learner:
            make = LEARNERS[name][0]
            costs = [*(in_python(make, events, labels) if make else [None, None]), *in_pipeline(name, stream)]
            print_row(f"{shape}, {name}", [f"{1e6 * cost:,.1f}" if cost else "-" for cost in costs])


if __name__ == "__main__":
    main()
