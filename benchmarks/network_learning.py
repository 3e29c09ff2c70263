"""What is learned from 100,000 samples of alarm, beside batch counting and pgmpy."""

import logging
import time
import warnings

import pandas as pd
from pgmpy.estimators import HillClimbSearch, TreeSearch
from sklearn.metrics import mutual_info_score

from benchmarks.measure import report
from stream_nb import BayesNet
from tests.bayes.network.references import network_file

SAMPLES = 100_000


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def learned(rows, **options):
    net = BayesNet(**options)
    net.learn_many(rows)
    return net


def table_gap(source, rows, frame):
    """The largest difference from the unsmoothed shares that pandas counts."""
    net, gap = learned(rows, edges=source.edges, alpha=0), 0.0
    for name in net.variables:
        parents, table = net.parents(name), net.table(name)
        shares = (frame.groupby(parents) if parents else frame)[name].value_counts(normalize=True)
        for key, share in shares.items():
            *given, state = key if parents else [key]
            gap = max(gap, abs(table[tuple(given)][state] - share))
    return gap


def tree_weights(rows, frame):
    """The total mutual information of our tree and of pgmpy's."""
    codes = frame.apply(lambda column: column.cat.codes)
    theirs = TreeSearch(codes, root_node=codes.columns[0], n_jobs=1).estimate("chow-liu", show_progress=False)
    ours = learned(rows, structure="chow_liu", window=len(rows))
    return [
        sum(mutual_info_score(codes[a], codes[b]) for a, b in edges) for edges in (ours.edges, theirs.edges())
    ]


def held_out(edges, rows, unseen):
    """Mean log likelihood, with the tables of every structure counted and smoothed alike."""
    net = learned(
        rows,
        edges=edges,
        tables={
            name: {state: 1} for name, state in rows[0].items() if not any(name in edge for edge in edges)
        },
        strength=1,
    )
    return sum(map(net.log_probability, unseen)) / len(unseen)


def graph_likelihoods(rows, frame, unseen):
    """For our graph and pgmpy's: the held-out log likelihood, the edges and the CPU seconds."""
    ours = timed(lambda: learned(rows, structure="graph", window=len(rows)).edges)
    theirs = timed(
        lambda: list(HillClimbSearch(frame).estimate("bic-d", max_indegree=4, show_progress=False).edges())
    )
    return [(held_out(edges, rows, unseen), len(edges), seconds) for edges, seconds in (ours, theirs)]


def alarm_samples(seed=0):
    source = BayesNet.from_bif(network_file("alarm"))
    rows = source.sample(SAMPLES, seed=seed)
    return source, rows, pd.DataFrame(rows).astype("category"), source.sample(20_000, seed=seed + 1)


def main():
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    BayesNet.warm_up()
    source, rows, frame, unseen = alarm_samples()
    report("largest gap between the tables and batch counting", table_gap(source, rows, frame), at_most=1e-12)
    ours, theirs = tree_weights(rows, frame)
    report(
        "gap in the tree's weight from pgmpy's",
        abs(ours - theirs),
        "nats",
        at_most=1e-9,
        detail=f"of {theirs:.6f}",
    )
    ours, theirs = graph_likelihoods(rows, frame, unseen)
    detail = "{:.4f} ({} edges, {:.1f} s) against {:.4f} ({} edges, {:.1f} s)".format(*ours, *theirs)
    report(
        "the graph's held-out log likelihood over pgmpy's",
        ours[0] - theirs[0],
        "nats",
        at_least=0,
        detail=detail,
    )
    report("  and over that of alarm's own edges", ours[0] - held_out(source.edges, rows, unseen), "nats")


if __name__ == "__main__":
    main()
