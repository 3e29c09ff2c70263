import random
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.metrics import mutual_info_score

from stream_nb import BayesNet
from tests.bayes.network.examples import Enumerated, mixed_events, yes


def skeleton(edges):
    return set(map(frozenset, edges))


def test_the_tree_has_the_most_mutual_information():
    rows = Enumerated(1, size=9, zeros=0).network().sample(2000, seed=0)
    net = BayesNet(structure="chow_liu", window=2000)
    net.learn_many(rows)
    columns = {name: [row[name] for row in rows] for name in net.variables}
    weights = np.zeros((9, 9))
    for (i, a), (j, b) in combinations(enumerate(columns.values()), 2):
        weights[i, j] = mutual_info_score(a, b)
    ours = sum(mutual_info_score(columns[a], columns[b]) for a, b in net.edges)
    assert ours == pytest.approx(-minimum_spanning_tree(-weights).sum())
    assert max(Counter(child for _, child in net.edges).values()) == 1


def noisy_copies(count, chance):
    for _ in range(count):
        y, a = chance.random() < 0.5, chance.random() < 0.5
        yield {"y": y, "a": a, "b": (a != y) != (chance.random() < 0.05), "noise": chance.choice("pq")}


def test_a_tree_around_the_label_finds_what_naive_bayes_cannot():
    net = BayesNet(label="y")
    net.learn_many(noisy_copies(1100, random.Random(0)))
    assert set(net.edges) == {("y", "a"), ("y", "b"), ("y", "noise"), ("a", "b")}
    assert net.query("y", {"a": True, "b": False})[True] == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize("present", [1, 0.8])
def test_the_graph_finds_a_common_effect(present):
    effect = {(a, b): yes(0.1 + 0.4 * (a == "yes") + 0.4 * (b == "yes")) for a in yes(0) for b in yes(0)}
    tables = {
        "a": yes(0.5),
        "b": yes(0.4),
        "c": effect,
        "d": {"yes": yes(0.9), "no": yes(0.2)},
        "e": yes(0.5),
    }
    source, chance = BayesNet([("a", "c"), ("b", "c"), ("c", "d")], tables=tables), random.Random(0)
    net = BayesNet(structure="graph", window=4000)
    net.learn_many(
        {k: v for k, v in row.items() if chance.random() < present} for row in source.sample(4000, seed=0)
    )
    assert net.query(list("abcde")) == pytest.approx(source.query(list("abcde")), abs=0.02)
    # With gaps, the causes may be joined instead, which describes the same distribution.
    assert skeleton(net.edges) - {frozenset("ab")} == skeleton(source.edges)
    assert present < 1 or set(net.edges) == set(source.edges)


@pytest.mark.parametrize("most", [1, 2])
def test_the_graph_keeps_to_its_bound_on_parents(most):
    net = BayesNet(structure="graph", window=3000, max_parents=most)
    net.learn_many(Enumerated(2, size=12).network().sample(3000, seed=0))
    assert max(len(net.parents(name)) for name in net.variables) == most


@pytest.mark.parametrize("options", [{}, {"structure": "graph"}], ids=str)
def test_the_structure_and_its_tables_follow_the_stream(options):
    net = BayesNet(window=1000, include=["a", "b", "c"], half_life=1000, **options)
    events = list(mixed_events(9000, flip_at=6000))
    assert not any(change.settled for change in net.learn_many(events[:6000]))
    assert frozenset("ac") in skeleton(net.edges)
    changes = net.learn_many(events[6000:])
    assert frozenset("bc") in skeleton(net.edges)
    assert changes[0].settled
    assert changes[0].gain > 0.01
    assert net.query("c", {"b": True})["hi"] > 0.7


@pytest.mark.parametrize("structure", ["forest", "graph"])
def test_an_edge_that_has_lost_its_worth_is_removed(structure):
    chance, net = random.Random(0), BayesNet(structure=structure, window=1000)
    net.learn_many({"a": (a := chance.randrange(3)), "b": a} for _ in range(2000))
    (change,) = net.learn_many({"a": chance.randrange(3), "b": chance.randrange(3)} for _ in range(3000))
    assert (skeleton(change.removed), net.edges) == ({frozenset("ab")}, [])


def test_a_new_table_is_the_windows_counts_with_their_weights_and_ages():
    learned, rows = (
        BayesNet(structure="chow_liu", window=100, half_life=20),
        list(noisy_copies(30, random.Random(1))),
    )
    weights = [1 + n % 3 for n in range(30)]
    learned.learn_many(rows, weights)
    assert len(learned.refresh_structure().added) == 3
    given = BayesNet(learned.edges, half_life=20)
    given.learn_many(rows, weights)
    assert learned.query(learned.variables) == pytest.approx(given.query(learned.variables))
