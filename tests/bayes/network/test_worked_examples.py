import math
from itertools import product

import pytest

from stream_nb import BayesNet
from tests.bayes.network.examples import FRAUD_TABLES, fraud_network

DENTIST = dict(
    zip(
        product([True, False], repeat=3),
        [0.03, 0.01, 0.045, 0.015, 0.0025, 0.0075, 0.2225, 0.6675],
        strict=True,
    )
)


def dentist(edges):
    net = BayesNet(edges, alpha=0)
    for states, p in DENTIST.items():
        net.learn_one(dict(zip(("cavity", "ache", "probe"), states, strict=True)), w=p)
    return net


def test_the_joint_table():
    net = dentist([("cavity", "ache"), ("cavity", "probe"), ("ache", "probe")])
    assert net.query(["cavity", "ache", "probe"]) == pytest.approx(DENTIST)
    assert net.query("cavity", evidence={"ache": True, "probe": True})[True] == pytest.approx(12 / 13)
    assert [net.query(name)[True] for name in ("cavity", "ache", "probe")] == pytest.approx([0.1, 0.05, 0.3])


def test_ache_and_probe_are_independent_given_cavity():
    net = dentist([("cavity", "ache"), ("cavity", "probe")])
    assert net.query(["cavity", "ache", "probe"]) == pytest.approx(DENTIST)
    assert net.d_separated("ache", "probe", given="cavity")
    assert not net.d_separated("ache", "probe")


def test_the_fraud_networks_joint_is_the_product_of_its_tables():
    names, t = ["fraud", "age", "sex", "gas", "jewelry"], FRAUD_TABLES
    joint = fraud_network().query(names)
    assert len(joint) == 48
    for (f, a, s, g, j), p in joint.items():
        expected = t["fraud"][f] * t["age"][a] * t["sex"][s] * t["gas"][f][g] * t["jewelry"][f, a, s][j]
        assert p == pytest.approx(expected, rel=1e-12)


def test_the_fraud_network_reasons_in_every_direction():
    net = fraud_network()
    fraud, honest = 0.00001 * 0.2 * 0.05, 0.99999 * 0.01 * 0.0004
    evidence = {"gas": "yes", "jewelry": "yes", "age": "30-50", "sex": "male"}
    assert net.query("fraud", evidence)["yes"] == pytest.approx(fraud / (fraud + honest))
    assert net.probability(evidence) == pytest.approx((fraud + honest) * 0.4 * 0.5)
    assert net.query("gas", {"fraud": "yes"})["yes"] == pytest.approx(0.2)
    assert net.query("fraud", do={"gas": "yes"})["yes"] == pytest.approx(0.00001)
    assert net.d_separated("fraud", ["age", "sex"], given="gas")
    assert not net.d_separated("fraud", "age", given="jewelry")


CONCEPTS = {
    "even": [n for n in range(1, 101) if n % 2 == 0],
    "square": [n * n for n in range(1, 11)],
    "power of 2": [2**n for n in range(1, 7)],
}


def test_concept_learning_makes_each_posterior_the_next_prior():
    prior, data = {"even": 0.6, "square": 0.3, "power of 2": 0.1}, [16, 4, 64, 8]
    draws = {concept: dict.fromkeys(members, 1 / len(members)) for concept, members in CONCEPTS.items()}
    odds = {c: prior[c] * math.prod(draws[c].get(d, 0) for d in data) for c in CONCEPTS}
    expected = pytest.approx({c: odd / sum(odds.values()) for c, odd in odds.items()})

    stepwise = BayesNet([("concept", "d")], tables={"concept": prior, "d": draws})
    for d in data:
        stepwise.set_table("concept", stepwise.query("concept", {"d": d}))
    assert stepwise.query("concept") == expected

    evidence = {f"d{n}": d for n, d in enumerate(data)}
    tables = {"concept": prior, **dict.fromkeys(evidence, draws)}
    assert (
        BayesNet([("concept", name) for name in evidence], tables=tables).query("concept", evidence)
        == expected
    )
