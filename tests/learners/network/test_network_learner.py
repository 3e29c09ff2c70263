import math
from itertools import islice

import pytest

from consumers.config.loading import ConfigError
from consumers.errors import UserError
from stream_nb import BayesNet, NaiveBayes
from stream_nb.storage import pack
from tests.bayes.network.examples import fraud_network, mixed_events, yes
from tests.harness.pipelines import metric, parsed, pipeline_of, record, records, restarted, run_in_pieces


def network(**options):
    return pipeline_of({"net": {"type": "bayes_net", **options}}, id="id")


def answers(pipeline, events):
    return parsed(pipeline.process(records(events)).predictions)


@pytest.fixture
def bif(tmp_path):
    (path := tmp_path / "fraud.bif").write_text(fraud_network().to_bif())
    return path


def test_a_record_has_each_posterior_given_the_other_fields_and_the_surprise(bif):
    event, net = {"fraud": "no", "gas": "yes", "jewelry": "yes"}, fraud_network()
    (answer,) = answers(network(network=str(bif), query=["fraud", "age"]), [{"id": 7, **event}])
    assert answer["posteriors"] == {
        "fraud": pytest.approx(net.query("fraud", {"gas": "yes", "jewelry": "yes"})),
        "age": pytest.approx(net.query("age", event)),
    }
    assert answer["surprise"] == pytest.approx(-math.log(net.probability(event)))
    assert (answer["id"], answer["sampled"]) == (7, None)


def test_an_event_is_answered_before_it_is_learned():
    found = answers(
        network(edges=["a -> b"], query="b", alpha=0), [{"a": 1, "b": "u"}, {"a": 1, "b": "v"}, {"a": 1}]
    )
    assert [one["posteriors"]["b"] for one in found] == [{}, {"u": 1}, {"u": 0.5, "v": 0.5}]


def test_an_unseen_state_is_more_surprising_than_a_rare_one():
    events = (
        [{"a": "common"}] * 200 + [{"a": "rare"}] + [{"a": "common"}] * 200 + [{"a": "rare"}, {"a": "new"}]
    )
    *_, common, rare, new = (one["surprise"] for one in answers(network(), events))
    assert common < 0.01 < 5 < rare < new


def test_an_impossible_event_is_answered_with_nulls_and_counted():
    options = {
        "edges": [["a", "b"]],
        "tables": {"a": yes(1), "b": {"yes": yes(1), "no": yes(0)}},
        "learn": False,
    }
    pipeline = network(**options, query="a")
    (answer,) = answers(pipeline, [{"b": "no"}])
    assert (answer["posteriors"], answer["surprise"]) == ({"a": {"yes": None, "no": None}}, None)
    assert metric(pipeline, "network_answers", result="impossible") == 1
    (answer,) = answers(network(**options, label="a"), [{"b": "no"}])
    assert answer["prediction"] is None
    assert "probability zero" in answer["error"]


def test_a_sampled_answer_says_so(bif):
    event = {"gas": "yes", "jewelry": "yes"}
    (answer,) = answers(network(network=str(bif), query="age", memory_mb=1e-6, samples=5000), [event])
    error, net = answer["sampled"], fraud_network()
    assert 0 < error["posteriors"]["age"] < 0.1
    assert answer["posteriors"]["age"] == pytest.approx(
        net.query("age", event), abs=4 * error["posteriors"]["age"]
    )
    assert answer["surprise"] == pytest.approx(-net.log_probability(event), abs=4 * error["surprise"])


def late_stream(events):
    stream = []
    for n, event in enumerate(events):
        stream.append(record({"id": n, **{k: v for k, v in event.items() if k != "c"}}))
        if n >= 20 and "c" in events[n - 20]:
            stream.append(record({"id": n - 20, "c": events[n - 20]["c"]}, topic="labels"))
    return stream


LATE = {"labels": {"topic": "labels", "wait": 50, "assume": "none"}}
DECIDING = {"decision": {"loss": {"act": {"hi": 0, "lo": 1}, "wait": {"hi": 3, "lo": 0}}}}


@pytest.mark.parametrize(
    "options",
    [
        {"query": ["c", "amount"], "window": 300},
        {"query": "geo.zone", "window": 300, "structure": "graph", "half_life": 200},
        {"query": "b", "edges": ["a -> c", "b -> c", "b -> amount"], "memory_mb": 1e-6, "samples": 100},
        {"label": "c", "query": "b", "window": 300},
        {"label": "c", "window": 300, "reasons": 2, **LATE, **DECIDING},
    ],
    ids=["tree", "graph", "sampled", "label", "late"],
)
def test_nothing_depends_on_batch_cuts_or_restarts(options):
    events = list(mixed_events(900, flip_at=400))
    stream = late_stream(events) if "labels" in options else records(events)
    whole = network(**options)
    expected = whole.process(stream)
    pieces, outputs = run_in_pieces(network(**options), stream, seed=1, restart=0.3)
    assert len(expected.predictions) == len(events)
    assert (outputs.predictions, outputs.alerts) == (expected.predictions, expected.alerts)
    assert pack(pieces.to_state()) == pack(whole.to_state())


@pytest.mark.parametrize(
    "options", [{}, {"structure": "chow_liu"}, {"structure": "graph"}, {"label": "b"}], ids=str
)
def test_a_change_of_structure_is_an_alert_and_a_steady_stream_raises_none(options):
    pipeline = network(window=2000, exclude=["key"], **options)
    events = mixed_events(40_000, flip_at=10_000)
    steady, changed = (
        parsed(a[2] for a in pipeline.process(records(islice(events, n))).alerts) for n in (10_000, 6000)
    )
    assert {alert["kind"] for alert in steady} == {"structure_learned"}
    changes = [alert for alert in changed if alert["kind"] == "structure_changed"]
    assert any("c" in edge for alert in changes for edge in alert["added"] + alert["removed"])
    assert metric(pipeline, "structure_changes") == len(changes)


def test_with_a_label_it_classifies_decides_and_explains():
    events = list(mixed_events(2000))
    pipeline = network(label="c", reasons=1, **LATE, **DECIDING)
    found = parsed(pipeline.process(late_stream(events)).predictions)
    clear = [(a, e) for a, e in zip(found[1200:], events[1200:], strict=True) if "a" in e and "c" in e]
    assert sum(a["prediction"] == e["c"] for a, e in clear) / len(clear) > 0.85
    assert {a["reasons"][0]["field"] for a, _ in clear} == {"a"}
    assert {a["action"] for a, e in clear if e["a"] == "x"} == {"act"}
    view = pipeline.learners["net"].view()
    assert view["kind"] == "classifier"
    assert ["c", "a"] in view["network"]["edges"]
    assert pipeline.try_event({"a": "x"})["net"]["prediction"] == "hi"


def test_a_queried_field_is_a_variable_however_many_others_there_are():
    found = answers(network(query="z", max_variables=3), [dict.fromkeys("abcdz", "x")] * 2)
    assert found[1]["posteriors"] == {"z": {"x": 1}}


@pytest.mark.parametrize("options", [{}, {"label": "c"}])
def test_what_is_not_a_number_in_a_numeric_field_is_counted(options):
    pipeline = network(**options)
    answers(pipeline, [{"c": 1, "amount": value} for value in (0.5, "n/a", "310", "", None, "n/a")])
    assert metric(pipeline, "unreadable_values", field="amount") == 2


def test_the_label_is_never_evidence(bif):
    told, untold = (
        answers(network(network=str(bif), label="fraud", query="age"), [{"jewelry": "yes", **label}])
        for label in ({"fraud": "yes"}, {})
    )
    assert told == untold
    assert told[0]["probabilities"] == pytest.approx(fraud_network().query("fraud", {"jewelry": "yes"}))


def test_a_file_may_spell_true_its_own_way(tmp_path):
    (path := tmp_path / "n.bif").write_text(BayesNet(tables={"y": {"TRUE": 0.5, "FALSE": 0.5}}).to_bif())
    found = answers(network(network=str(path), label="y", strength=2), [{"y": True}, {"y": "TRUE"}, {}])
    assert found[-1]["probabilities"] == {"true": 0.75, "false": 0.25}


def test_another_learners_label_can_be_a_variable():
    learners = {
        "nb": {"type": "naive_bayes", "label": "c"},
        "net": {"type": "bayes_net", "edges": ["c -> a"]},
    }
    pipeline = pipeline_of(learners)
    pipeline.process(records(mixed_events(50)))
    assert set(pipeline.learners["net"].model.states("c")) == {"hi", "lo"}


@pytest.mark.parametrize("options", [{"query": "fraud"}, {"label": "fraud"}])
def test_a_snapshot_outlives_the_file(bif, options):
    pipeline, events = network(network=str(bif), **options), fraud_network().sample(20, seed=0)
    answers(pipeline, events)
    bif.unlink()
    fresh = network(network=str(bif), **options)
    fresh.warm_up()
    assert answers(restarted(pipeline), events) == answers(pipeline, events)
    with pytest.raises(UserError, match=r"fraud\.bif cannot be read"):
        answers(fresh, events)


@pytest.mark.parametrize("options", [{"query": "fraud"}, {"label": "fraud"}])
def test_a_model_from_elsewhere_is_adopted(options):
    pipeline = network(**options)
    with pytest.raises(UserError, match="not a NaiveBayes"):
        pipeline.learners["net"].adopt(NaiveBayes())
    pipeline.learners["net"].adopt(fraud_network())
    (answer,) = answers(restarted(pipeline), [{"gas": "yes"}])
    found = answer.get("probabilities") or answer["posteriors"]["fraud"]
    assert found == pytest.approx(fraud_network().query("fraud", {"gas": "yes"}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edges": ["a -> b", "b -> a"]}, "cycle: . -> . -> ."),
        ({"edges": ["a -> b"], "structure": "graph"}, "one of"),
        ({"edges": ["a -> b"], "query": "c"}, "no variable 'c'"),
        ({"edges": ["a -> b"], "label": "c"}, "no variable 'c'"),
        ({"structure": "tan"}, "needs a `label`"),
        ({"tables": {"a": {"x": 0.5, "y": 0.4}}}, "sums to 0.9"),
        ({"learn": False}, "nothing to answer from"),
    ],
)
def test_a_faulty_section_is_refused(options, message):
    with pytest.raises((ConfigError, UserError), match=message):
        network(**options)
