"""Queries beside pyAgrum, and learning beside pgmpy."""

import logging
import statistics
import tempfile
import warnings
from functools import partial

import pandas as pd
import pyagrum

from benchmarks.measure import report, side_by_side
from stream_nb import BayesNet
from tests.bayes.network.examples import random_queries
from tests.bayes.network.references import bif_text, in_pgmpy, in_pyagrum, network_file

NETWORKS = ("alarm", "hailfinder", "win95pts", "andes")
SHAPES, QUERIES_PER_SHAPE = 8, 25


def ask_ours(net, groups):
    for group in groups:
        for target, evidence in group:
            net.query(target, evidence)


def ask_pyagrum(engine, groups, same_shape):
    """One engine serves throughout, and keeps its junction tree while only the evidence's values change."""
    for group in groups:
        for place, (target, evidence) in enumerate(group):
            if same_shape and place:
                engine.updateEvidence(evidence)
            else:
                engine.setEvidence(evidence)
                engine.setTargets({target})
            engine.posterior(target)


def query_ratio(name, same_shape):
    net = BayesNet.from_bif(network_file(name))
    with tempfile.TemporaryDirectory() as folder:
        theirs = in_pyagrum(bif_text(name), folder)
    rows, count = net.sample(QUERIES_PER_SHAPE, seed=1), SHAPES * QUERIES_PER_SHAPE
    groups = [list(random_queries(net, count))]
    if same_shape:
        shapes = groups[0][:SHAPES]
        groups = [[(target, {name: row[name] for name in seen}) for row in rows] for target, seen in shapes]
    # Each round gets a network that has cached no plan.
    fresh = [BayesNet.from_state(net.to_state()) for _ in range(3)]
    engines = [kind(theirs) for kind in (pyagrum.LazyPropagation, pyagrum.VariableElimination)]
    for engine in engines:
        engine.setNumberOfThreads(1)  # more only add CPU time
    ours, *peers = side_by_side(
        lambda: ask_ours(fresh.pop(), groups),
        *(partial(ask_pyagrum, one, groups, same_shape) for one in engines),
    )
    detail = f"{ours / count * 1e6:.1f} µs against {min(peers) / count * 1e6:,.0f} µs"
    report(f"  {name}", min(peers) / ours, "x", detail=detail)
    return min(peers) / ours


def learning():
    source, theirs = BayesNet.from_bif(network_file("alarm")), in_pgmpy(bif_text("alarm"))
    rows, net = source.sample(20_000, seed=0), BayesNet(source.edges)
    frames = [pd.DataFrame([row]) for row in rows[:20]]
    ours, peer = side_by_side(
        lambda: [net.learn_one(row) for row in rows],
        lambda: [theirs.fit_update(frame, n_prev_samples=1000) for frame in frames],
    )
    ours, peer = ours / len(rows), peer / len(frames)
    detail = f"{ours * 1e6:.1f} µs against {peer * 1e6:,.0f} µs"
    report("learn_one on alarm, over pgmpy's one-row update", peer / ours, "x", at_least=200, detail=detail)


def main():
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    BayesNet.warm_up()
    for same_shape, what, bar in ((True, "the same variables", 10), (False, "other variables each time", 1)):
        ratio = statistics.geometric_mean([query_ratio(name, same_shape) for name in NETWORKS])
        report(f"query over pyAgrum's best, observing {what}", ratio, "x", at_least=bar)
    learning()


if __name__ == "__main__":
    main()
