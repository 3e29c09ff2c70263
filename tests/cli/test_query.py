import json

import pytest

from stream_nb import BayesNet, NaiveBayes, dumps
from tests.bayes.network.examples import fraud_network, mixed_events


@pytest.fixture
def bif(tmp_path):
    (path := tmp_path / "fraud.bif").write_text(fraud_network().to_bif())
    return path


def chances(result):
    (answer,) = json.loads(result.out)["answers"]
    return {tuple(row["states"]): row["probability"] for row in answer["rows"]}


def test_it_prints_a_posterior_and_the_probability_of_the_evidence(stream_nb, bif):
    assert stream_nb("query", bif, "gas", "--given", "fraud=yes").out.splitlines() == [
        "gas = yes  0.2",
        "gas = no   0.8",
        "The evidence has probability 1e-05.",
    ]


@pytest.mark.parametrize(
    "given",
    [["--given", "gas=yes", "--given", "age=<30"], ["--given", "gas = yes, age=<30"]],
    ids=["twice", "commas"],
)
def test_a_joint_query_with_an_action(stream_nb, bif, given):
    found = stream_nb("query", bif, "fraud", "jewelry", "--joint", *given, "--do", "sex=male", "--json")
    expected = fraud_network().query(["fraud", "jewelry"], {"gas": "yes", "age": "<30"}, {"sex": "male"})
    assert chances(found) == pytest.approx(expected)


def test_without_a_variable_it_answers_for_all_the_rest(stream_nb, bif):
    answers = json.loads(stream_nb("query", bif, "--given", "gas=no", "--json").out)["answers"]
    assert [one["variables"] for one in answers] == [["fraud"], ["jewelry"], ["age"], ["sex"]]
    best = stream_nb("query", bif, "--most-probable", "--given", "jewelry=yes", "--json")
    assert list(chances(best)) == [("no", "no", "30-50", "female")]


def test_a_sampled_answer_says_so(stream_nb, bif):
    out = stream_nb("query", bif, "age", "--given", "jewelry=yes", "--memory-mb", "0.000001").out
    assert out.count("(sampled, standard error") == 4


def test_an_exported_model_takes_numbers_and_booleans(stream_nb, tmp_path):
    net, path = BayesNet(), tmp_path / "model.snb"
    net.learn_many(mixed_events(500))
    path.write_bytes(dumps(net))
    found = stream_nb("query", path, "geo.zone", "--given", "amount=2.5", "--given", "b=true", "--json")
    expected = net.query("geo.zone", {"amount": 2.5, "b": True})
    assert chances(found) == pytest.approx({(str(state),): p for state, p in expected.items()})
    assert stream_nb("query", path, "--export", "bif").out == net.to_bif()
    assert stream_nb("query", path, "--export", "dot").out == net.to_dot()
    path.write_bytes(dumps(NaiveBayes()))
    assert "not a Bayesian network" in stream_nb("query", path, code=1).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["frod"], "no variable 'frod'"),
        (["fraud", "--given", "gas"], "should be NAME=STATE"),
        (["fraud", "--given", "petrol=yes"], "no variable 'petrol'"),
        (["fraud", "--given", "gas=maybe"], "no state 'maybe'"),
        (["fraud", "--given", "gas=yes,gas=no"], "both yes and no"),
    ],
)
def test_a_faulty_question_is_refused(stream_nb, bif, arguments, message):
    assert message in stream_nb("query", bif, *arguments, code=1).err
