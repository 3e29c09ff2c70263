import copy
import random
from collections import Counter
from datetime import date
from decimal import Decimal

import numpy as np
import pytest

from stream_nb import BayesNet, StateError, dumps, loads
from tests.bayes.network.examples import Enumerated, fraud_network, mixed_events, yes


def test_a_partial_row_counts_only_in_the_tables_that_it_covers():
    net = BayesNet(edges=[("a", "b")], alpha=0)
    net.learn_many([{"a": "x", "b": "u"}, {"a": "y", "b": "v"}] * 500)
    before = net.table("b")
    net.learn_one({"a": "x"})
    assert net.query("a")["x"] == pytest.approx(501 / 1001, rel=1e-15)
    assert net.table("b") == before == {("x",): {"u": 1, "v": 0}, ("y",): {"u": 0, "v": 1}}


def test_a_late_state_with_any_name_is_accepted():
    net = BayesNet(edges=[("a", "b")])
    net.learn_many([{"a": "x", "b": "u"}] * 1000)
    net.learn_one({"a": "Asy/Patch", "b": "<5"})
    assert net.query("a") == pytest.approx({"x": 1001 / 1003, "Asy/Patch": 2 / 1003})
    assert net.query("b", {"a": "Asy/Patch"}) == pytest.approx({"u": 1 / 3, "<5": 2 / 3})


@pytest.mark.parametrize("half_life", [None, 3, 100])
def test_tables_equal_weighted_batch_counts(half_life):
    source, chance = Enumerated(5).network(), random.Random(0)
    rows = [{k: v for k, v in row.items() if chance.random() < 0.9} for row in source.sample(1500, seed=0)]
    weights = [chance.choice([0.5, 1, 3]) for _ in rows]
    net = BayesNet(source.edges, alpha=0.5, half_life=half_life)
    for row, w in zip(rows, weights, strict=True):
        net.learn_one(row, w=w)
    for name in net.variables:
        counts = Counter()
        for age, (row, w) in enumerate(zip(rows[::-1], weights[::-1], strict=True)):
            counts[tuple(map(row.get, net.parents(name))), row.get(name)] += w * 0.5 ** (
                age / (half_life or np.inf)
            )
        for key, row in net.table(name).items():
            total = sum(counts[key, state] + 0.5 for state in row)
            assert row == pytest.approx({state: (counts[key, state] + 0.5) / total for state in row})


def test_a_given_table_is_a_prior_of_its_strength():
    net = BayesNet(tables={"a": yes(0.2)}, strength=10)
    net.learn_one({"a": "yes"}, w=5)
    assert net.query("a") == pytest.approx(yes(7 / 15))
    net.learn_one({"a": "maybe"})
    assert net.query("a") == pytest.approx({"yes": 7 / 17, "no": 8 / 17, "maybe": 2 / 17})


def test_a_refused_table_changes_nothing():
    net = fraud_network()
    before = dumps(net)
    for table in ({"yes": {"new": 1}, "no": {"yes": 0.5}}, yes(0.5), {"yes": {"yes": -1, "no": 2}}):
        with pytest.raises(ValueError, match="the table of 'gas'"):
            net.set_table("gas", table)
    assert dumps(net) == before


def test_spellings_of_a_value_are_one_state_and_blanks_are_missing():
    net = BayesNet([("n", "flag"), ("n", "zip")], alpha=0)
    net.learn_many({"n": n} for n in (1, 1.0, "1", "1.0", np.int64(1), None, "", " ", np.nan, [1], {}))
    net.learn_many({"n": 2, "flag": flag, "zip": code} for flag, code in ((True, "02139"), ("true", 2139)))
    assert net.query("n") == pytest.approx({1: 5 / 7, 2: 2 / 7})
    assert (net.states("flag"), net.states("zip")) == ([True], ["02139", 2139])


def amounts(count, transform=lambda x: x):
    chance = random.Random(0)
    return [{"y": n % 2, "x": transform(chance.gauss(2 * (n % 2), 1))} for n in range(count)]


@pytest.mark.parametrize("transform", [lambda x: x * 1e-9, lambda x: x * 1e9, lambda x: x + 1e9])
def test_numbers_are_binned_whatever_their_scale(transform):
    plain, scaled = BayesNet([("y", "x")]), BayesNet([("y", "x")])
    plain.learn_many(amounts(3000)), scaled.learn_many(amounts(3000, transform))
    assert list(plain.query("x").values()) == pytest.approx([1 / 8] * 8, abs=0.05)
    assert plain.query("y", {"x": -1})[1] < 0.05 < 0.95 < plain.query("y", {"x": "3.5"})[1]
    for x in (-1, 0.7, 1.4, 3):
        assert scaled.query("y", {"x": transform(x)}) == pytest.approx(plain.query("y", {"x": x}))
    assert len(set(scaled.states("x"))) == 8


def test_whole_numbers_are_binned_once_they_are_many_and_keep_their_counts():
    net = BayesNet([("n", "y")], alpha=0)
    net.learn_many([{"n": "n/a"}] + [{"n": n % 4, "y": "low"} for n in range(400)])
    assert net.states("n") == ["n/a", 0, 1, 2, 3]
    net.learn_many({"n": n, "y": "high"} for n in range(100, 200))
    assert len(net.states("n")) <= 8
    assert net.query("y")["low"] == pytest.approx(0.8)
    assert net.query("y", {"n": 2})["low"] > 0.9 > 0.1 > net.query("y", {"n": 150})["low"]


def test_a_bin_can_be_named_as_evidence():
    net = BayesNet([("x", "y")])
    net.learn_many({"x": 0 if n % 3 else n / 7, "y": n % 2} for n in range(600))
    assert "=0" in net.states("x")
    for name in net.states("x"):
        assert net.query("x", {"x": name})[name] == 1


def test_bins_follow_a_drifting_number():
    net = BayesNet([("y", "x")], half_life=2000)
    net.learn_many(amounts(5000) + amounts(40_000, lambda x: x + 100))
    assert net.query("y", {"x": 99})[1] < 0.1 < 0.9 < net.query("y", {"x": 103})[1]


def test_memory_is_bounded_whatever_arrives():
    net = BayesNet(window=500, max_variables=12, max_states=20)
    sizes = []
    for start in (0, 3000):
        net.learn_many(
            {"a": n % 2, "id": f"k{n}", "t": n, f"key{n}": "x" * n} for n in range(start, start + 3000)
        )
        sizes.append(len(dumps(net)))
    assert (len(net.variables), net.states("id")[-1]) == (12, "(other)")
    assert sizes[1] < 1.1 * sizes[0]


def test_states_stop_growing_where_the_tables_would_pass_their_memory():
    net = BayesNet([(parent, "y") for parent in "abcdef"], memory_mb=1)
    net.learn_many(dict.fromkeys("abcdefy", f"s{n}") for n in range(100))
    assert len(dumps(net)) < 9 * 2**20
    assert sum(net.query("y", {"a": "s1"}).values()) == pytest.approx(1)


def test_tags_and_vectors_are_variables_and_leave_room_for_fields():
    net = BayesNet(label="y", max_variables=10)
    net.learn_many(
        {"y": n % 2, "tags": ["gift"] * (n % 2) + [f"t{n}"] * (n > 5), "v": [n % 2 + 0.5]} for n in range(400)
    )
    net.learn_one({"y": 1, "late": "x"})
    assert net.variables == ["y", "v[0]", "tags[gift]", "tags[t6]", "tags[t7]", "tags[t8]", "late"]
    assert net.query("y", {"tags[gift]": True})[1] > 0.99 > 0.01 > net.query("y", {"tags": []})[1]
    assert net.query("y", {"v": [1.5]})[1] > 0.9


def test_an_identifier_is_dropped():
    net = BayesNet()
    net.learn_many(mixed_events(400))
    assert net.states("key") == ["(other)"]


@pytest.mark.parametrize("options", [{}, {"structure": "graph", "half_life": 50}, {"label": "c"}], ids=str)
def test_nothing_depends_on_batches_field_order_or_saving(options):
    events, chance = list(mixed_events(700)), random.Random(0)
    whole, single = BayesNet(window=200, **options), BayesNet(window=200, **options)
    changes, found = whole.learn_many(events), []
    for event in events:
        found.append(single.learn_one(dict(chance.sample(list(event.items()), len(event)))))
        if chance.random() < 0.05:
            single = loads(dumps(single))
    assert dumps(single) == dumps(whole) == dumps(copy.deepcopy(whole))
    assert list(filter(None, found)) == changes != []


ODD_VALUES = [
    *(
        0,
        -0.0,
        1,
        1.5,
        1e200,
        -1.7e308,
        1.7e308,
        5e-324,
        2**70,
        10**400,
        np.inf,
        np.nan,
        np.float32(2.5),
        Decimal("1.5"),
    ),
    *(
        "",
        "1",
        "1e999",
        "007",
        "(other)",
        "TRUE",
        "x" * 999,
        "\ud800",
        b"raw",
        True,
        False,
        None,
        date(2020, 1, 1),
    ),
    *([], [1, "a", None], [0.5, [1]], {"b": 1}, {"b": {"c": "x"}}, (1, 2), {1: 2}, np.zeros(2)),
]


@pytest.mark.parametrize("seed", range(12))
def test_any_values_leave_a_network_that_answers_and_is_saved(seed):
    chance = random.Random(seed)
    options = [
        {},
        {"structure": "graph"},
        {"label": "a"},
        {"edges": [("a", "b"), ("a.b", "b"), ("c[1]", "a")]},
    ][seed % 4]
    options |= {
        "window": 40,
        "alpha": seed % 3,
        "max_states": chance.choice([2, 5, 256]),
        "bins": chance.choice([2, 33]),
    }
    pools = {name: chance.sample(ODD_VALUES, 12) for name in ("a", "b", "c", "a.b", 7, "")}
    events = [
        {name: chance.choice([*pool, chance.randrange(40)]) for name, pool in pools.items()}
        for _ in range(200)
    ]
    whole, single = BayesNet(**options), BayesNet(**options)
    whole.process_many(events, ["a", "b"])
    for event in events:
        single.learn_one(dict(reversed(event.items())))
    assert dumps(whole) == dumps(loads(dumps(single)))
    for name in filter(whole.states, whole.variables):
        assert sum(whole.query(name).values()) == pytest.approx(1)


def test_a_network_that_has_learned_nothing_answers_and_is_saved():
    for net in (BayesNet(), BayesNet([("a", "b")])):
        net.learn_one({})
        assert loads(dumps(net)).sample(1) == [{}]
    assert net.query("a") == {}


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model["tables"]["parents"][0].append(99),
        lambda model: model["tables"]["counts"].pop(),
        lambda model: model["variables"][0]["states"].pop(),
        lambda model: model["window"].fill(50),
        lambda model: model["edges"].fill(1),
        lambda model: model["variables"][0].update(stranger=7.0),
    ],
)
def test_damaged_state_is_refused(damage, monkeypatch):
    net = BayesNet()
    net.learn_many(mixed_events(100))
    state = net.to_state()
    damage(state["model"])
    monkeypatch.setattr(net, "to_state", lambda: state)
    with pytest.raises(StateError):
        loads(dumps(net))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edges": [("a", "b"), ("b", "c"), ("c", "a"), ("c", "d")]}, "cycle: a -> b -> c -> a"),
        ({"edges": [("a", "a")]}, "cycle: a -> a"),
        ({"edges": ["ab"]}, "an edge is a pair"),
        ({"edges": [], "structure": "tan"}, "not both"),
        ({"structure": "tree"}, "one of"),
        ({"alpha": -1}, "alpha must be"),
        ({"window": 2.5}, "window must be a whole number"),
    ],
)
def test_faulty_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        BayesNet(**options)


@pytest.mark.parametrize("w", [-1, np.nan, np.inf])
def test_a_faulty_weight_is_refused(w):
    with pytest.raises(ValueError, match="w must be"):
        BayesNet().learn_one({"a": 1}, w=w)
