import math
import random
import tracemalloc
from collections import Counter
from itertools import combinations, pairwise

import pytest

from stream_nb import BayesNet, dumps
from tests.bayes.network.examples import Enumerated, fraud_network, random_queries, yes
from tests.shared_data import data_file


@pytest.mark.parametrize("seed", range(30))
def test_every_answer_equals_enumeration(seed):
    truth, chance = Enumerated(seed), random.Random(seed)
    net = truth.network()
    for _ in range(12):
        targets, evidence, do = truth.question(chance)
        joint = truth.joint(targets, evidence, do)
        mass = sum(joint.values())
        assert net.probability(evidence, do) == pytest.approx(mass, rel=1e-10, abs=0)
        if mass == 0:
            with pytest.raises(ValueError, match="probability zero"):
                net.query(targets, evidence, do)
            with pytest.raises(ValueError, match="probability zero"):
                net.most_probable(evidence, do)
            continue
        answer = net.query(targets, evidence, do)
        assert answer.exact
        assert answer == pytest.approx({states: p / mass for states, p in joint.items()}, abs=1e-12)
        best, worlds = net.most_probable(evidence, do), list(truth.worlds(evidence, do))
        (found,) = (p for world, p in worlds if world == {**best, **evidence, **do})
        assert found == pytest.approx(max(p for _, p in worlds)) == best.probability * mass


@pytest.mark.parametrize("memory_mb", [256, 1e-6])
@pytest.mark.parametrize("seed", range(6))
def test_samples_follow_the_posterior(seed, memory_mb):
    truth = Enumerated(seed, zeros=0)
    targets, evidence, do = truth.question(random.Random(seed))
    net, joint = truth.network(memory_mb=memory_mb), truth.joint(targets, evidence, do)
    rows = net.sample(4000, evidence, do, seed=1)
    counts = Counter(tuple(map(row.get, targets)) for row in rows)
    for states, p in joint.items():
        assert counts[states] / 4000 == pytest.approx(p / sum(joint.values()), abs=max(0.032, 4 * rows.error))
    assert rows == net.sample(4000, evidence, do, seed=1)


def test_past_the_memory_limit_answers_are_sampled_and_their_errors_are_honest():
    scores, chance = [], random.Random(0)
    for seed in range(25):
        truth = Enumerated(seed, size=12)
        exact, sampling = truth.network(), truth.network(memory_mb=5e-5, samples=2000)
        for target, evidence in random_queries(exact, 4, chance.randrange(99), share=0.3):
            answer, log = sampling.query(target, evidence), sampling.log_probability(evidence)
            assert answer.exact == (answer.error == 0)
            if not answer.exact:
                scores.append(
                    max(abs(answer[s] - p) for s, p in exact.query(target, evidence).items()) / answer.error
                )
            if not log.exact:
                scores.append(abs(log - exact.log_probability(evidence)) / log.error)
            best = sampling.most_probable(evidence)
            assert exact.probability(best | evidence) > 0.5 * exact.probability(
                exact.most_probable(evidence) | evidence
            )
    assert len(scores) > 60
    assert max(scores) < 4.5
    assert 0.3 < sum(scores) / len(scores) < 1.3


def test_a_grid_too_dense_for_any_memory_is_sampled():
    side, tables = 30, {}
    edges = [
        ((r, c), to)
        for r in range(side)
        for c in range(side)
        for to in ((r + 1, c), (r, c + 1))
        if max(to) < side
    ]
    net = BayesNet([(str(a), str(b)) for a, b in edges], memory_mb=1, samples=400)
    for name in net.variables:
        tables[name] = yes(0.3)
        for _ in net.parents(name):
            tables[name] = {"yes": tables[name], "no": tables[name]}
        net.set_table(name, tables[name])
    answer = net.query("(20, 20)", {"(29, 29)": "yes"})
    assert not answer.exact
    assert answer["yes"] == pytest.approx(0.3, abs=4 * answer.error)


def test_munin1_is_answered_within_the_memory_limit():
    path = data_file("networks/munin1.bif.gz")
    roomy, tight = BayesNet.from_bif(path), BayesNet.from_bif(path, memory_mb=0.25, samples=2000)
    queries = list(random_queries(roomy, 12, share=0.1))
    BayesNet.warm_up()
    tight.query(*queries[0])
    tracemalloc.start()
    answers = [tight.query(*query) for query in queries]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 2**20  # with the tables' probabilities and the cached plans
    assert not all(answer.exact for answer in answers)
    for answer, query in zip(answers, queries, strict=True):
        assert (exact := roomy.query(*query)).exact
        assert answer == pytest.approx(exact, abs=1e-9 + 5 * answer.error)


def test_evidence_of_probability_zero_is_an_error_even_far_from_the_target():
    tables = {"a": yes(0.5), "b": {"yes": yes(1), "no": yes(0)}, "far": yes(0.5)}
    net, evidence = BayesNet([("a", "b")], tables=tables), {"a": "yes", "b": "no"}
    for ask in (
        lambda: net.query("far", evidence),
        lambda: net.query("a", evidence),
        lambda: net.sample(1, evidence),
    ):
        with pytest.raises(ValueError, match="probability zero"):
            ask()
    assert net.probability(evidence) == 0


def test_two_thousand_observations_do_not_underflow():
    names = [f"f{n}" for n in range(2001)]
    tables = {"y": yes(0.5), **{name: {"yes": yes(0.9), "no": yes(0.1)} for name in names}}
    net = BayesNet([("y", name) for name in names], tables=tables)
    for states in (["yes", "no"] * 1000 + ["yes"], ["yes"] * 1001 + ["no"] * 1000):
        evidence = dict(zip(names, states, strict=True))
        assert net.query("y", evidence) == pytest.approx(yes(0.9))
        assert net.log_probability(evidence) == pytest.approx(1000 * math.log(0.09) + math.log(0.5))
        best, rows = net.most_probable(evidence), net.sample(200, evidence, seed=0)
        assert (best, best.probability) == ({"y": "yes"}, pytest.approx(0.9))
        assert 165 < sum(row["y"] == "yes" for row in rows) < 195


def test_answers_stay_right_when_the_plans_outgrow_their_cache():
    names = [f"v{n}" for n in range(70)]
    tables = {**{name: {"yes": yes(0.99), "no": yes(0.01)} for name in names}, "v0": yes(0.5)}
    net = BayesNet(pairwise(names), tables=tables)
    for first, second in combinations(range(70), 2):
        assert net.query(names[first], {names[second]: "yes"})["yes"] == pytest.approx(
            (1 + 0.98 ** (second - first)) / 2
        )


@pytest.mark.parametrize("seed", range(8))
def test_d_separation_is_independence(seed):
    truth, chance = Enumerated(seed, zeros=0, sizes=(2, 3)), random.Random(seed)
    net = truth.network()
    for a, b in combinations(truth.states, 2):
        given = {name: "s0" for name in truth.states if name not in (a, b) and chance.random() < 0.3}
        one, other = (net.query(a, {**given, b: state}) for state in ("s0", "s1"))
        assert net.d_separated(a, b, given) == (one == pytest.approx(other, abs=1e-12))


def test_asking_changes_nothing():
    net = fraud_network()
    before = dumps(net)
    net.query("fraud", {"gas": "yes"}), net.most_probable(), net.sample(5)
    net.process_many([{"gas": "never seen", "stranger": 1}], "fraud", w=0)
    assert dumps(net) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("frod",), "no variable 'frod'; it has 'fraud'"),
        (("fraud", {"petrol": "yes"}), "no variable 'petrol'"),
        (("fraud", {"gas": "yse"}), "no state 'yse'.*'yes', 'no'"),
        (("fraud", {"gas": ["yes"]}), "no variable"),
        ((["gas", "gas"],), "each once"),
        (("fraud", {"gas": "yes"}, {"gas": "no"}), "probability zero"),
    ],
)
def test_a_faulty_question_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        fraud_network().query(*arguments)
