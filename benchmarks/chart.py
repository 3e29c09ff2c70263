"""Draws docs/accuracy-cost.png: mean accuracy against CPU an event, over the peers' fourteen runs.

Our classifiers are scored on whole runs. They and river's ARF are timed here, in turn, one event at a time.
ARF is timed on the first rows of each stream only, where its trees are smallest. Its accuracy, and both
figures of the other peers, were measured earlier on other hardware.
"""

import csv
from collections import defaultdict
from pathlib import Path
from statistics import fmean, geometric_mean

from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from benchmarks.boosted_bayes import forest
from benchmarks.classifiers import one_at_a_time
from benchmarks.measure import cpu_seconds, report
from stream_nb import BoostedBayes, NaiveBayes, OnlineAdaBoost, WindowAdaBoost
from tests.boosting.streams import BEST_PEER, accuracy_and_brier
from tests.shared_data import data_file, read_stream

PICTURE = Path(__file__).parents[1] / "docs" / "accuracy-cost.png"
OURS = (BoostedBayes, OnlineAdaBoost, WindowAdaBoost, NaiveBayes)
ROWS, FOREST_ROWS = 30_000, 3000
FOREST = "river ARF"
PEERS = {
    "moa_nb": "MOA naive Bayes",
    "moa_ozaboost_nb": "MOA OzaBoost",
    "moa_arf100": "MOA ARF, 100 trees",
    "moa_srp100": "MOA SRP, 100 trees",
    "river_arf10": FOREST,
    "vw": "Vowpal Wabbit",
}
"""Those that finished every run."""


def earlier_runs():
    """For each peer, the accuracy and the µs of each run."""
    with data_file("../peers.csv").open(newline="") as file:
        rows = {(row["peer"], row["stream"], int(row["delay"])): row for row in csv.DictReader(file)}
    return {
        name: [tuple(float(rows[peer, *run][column]) for column in ("accuracy", "us")) for run in BEST_PEER]
        for peer, name in PEERS.items()
    }


def microseconds(make, events, labels):
    return 1e6 * cpu_seconds(one_at_a_time(make, events, labels)) / len(events)


def forest_microseconds(events, labels):
    model = forest(events)
    return microseconds(lambda: model, events, labels)


def present_runs(forest_accuracies):
    """Both runs of a stream get its cost without a delay."""
    runs, last = defaultdict(list), None
    for make in OURS:
        make().warm_up()
    for (stream, delay), accuracy in zip(BEST_PEER, forest_accuracies, strict=True):
        if stream != last:
            last, (events, labels) = stream, read_stream(stream, ROWS)
            cost = {make: microseconds(make, events, labels) for make in OURS}
            cost[FOREST] = forest_microseconds(events[:FOREST_ROWS], labels[:FOREST_ROWS])
        runs[FOREST].append((accuracy, cost[FOREST]))
        for make in OURS:
            runs[make.__name__].append((accuracy_and_brier(make(), events, labels, delay)[0], cost[make]))
    return runs


def point(runs):
    accuracies, costs = zip(*runs, strict=True)
    return geometric_mean(costs), fmean(accuracies)


def draw(points):
    figure = Figure(figsize=(7.2, 4.2), dpi=100, layout="constrained")
    axes = figure.subplots()
    ours = [make.__name__ for make in OURS]
    for label, names, edge, face in (
        ("stream-nb", ours, "#0b62c4", "#0b62c4"),
        ("timed in the same run, accuracy from earlier", [FOREST], "#c2570c", "#c2570c"),
        ("measured earlier, on other hardware", points.keys() - {*ours, FOREST}, "#666666", "white"),
    ):
        axes.scatter(
            *zip(*map(points.get, names), strict=True), 45, face, edgecolors=edge, label=label, zorder=2
        )
        for name in names:
            shift, side = (-6, "right") if name == NaiveBayes.__name__ else (6, "left")
            style = {"ha": side, "va": "center", "size": 9, "color": edge}
            axes.annotate(name, points[name], (shift, 0), textcoords="offset points", **style)
    axes.set(
        xscale="log",
        xlim=(1, 20_000),
        xlabel="CPU µs to predict and learn an event (geometric mean)",
        ylabel=f"Mean accuracy over {len(BEST_PEER)} runs, %",
    )
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8e8e8")
    axes.legend(loc="lower right", fontsize=9)
    figure.savefig(PICTURE)


def main():
    runs = earlier_runs()
    present = present_runs([accuracy for accuracy, _ in runs[FOREST]])
    points = {name: point(own) for name, own in (runs | present).items()}
    for name, (cost, accuracy) in points.items():
        when = "" if name in present else ", measured earlier"
        report(f"Mean accuracy of {name}", accuracy, "%", detail=f"{cost:,.1f} µs an event{when}")
    draw(points)


if __name__ == "__main__":
    main()
