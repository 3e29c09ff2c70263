import random

import pytest

from stream_nb import NaiveBayes
from stream_nb.storage import pack
from tests.harness.pipelines import metric, parsed, pipeline_of, records, run_in_pieces


def stream(count, noise, seed=0):
    chance = random.Random(seed)
    for n in range(count):
        sign = chance.choice("ab")
        wrong = chance.random() < noise(n)
        yield {"sign": sign, "other": chance.random(), "y": (sign == "a") != wrong}


def test_reasons_name_the_telling_field_and_change_no_prediction():
    events = records(stream(300, lambda n: 0.1))
    plain, explained = (
        parsed(pipeline_of({"risk": {"label": "y", "reasons": count}}).process(events).predictions)
        for count in (0, 1)
    )
    reasons = [answer.pop("reasons") for answer in explained]
    assert explained == plain
    assert reasons[0] == []
    ((field, toward, push),) = (reason.values() for reason in reasons[-1])
    assert (field, toward) == ("sign", plain[-1]["prediction"]) and push > 0


def test_a_lasting_rise_in_the_error_alerts_once():
    events = records(stream(12_000, lambda n: 0.05 if n < 6000 else 0.3))
    pipeline, outputs = run_in_pieces(pipeline_of({"risk": {"label": "y"}}), events, seed=0, longest=900)
    (alert,) = parsed(message.value for message in outputs.alerts)
    assert alert["kind"] == "error_rise" and 6000 < alert["seq"] < 7000
    assert (alert["before"]["error"], alert["after"]["error"]) == pytest.approx((0.05, 0.3), abs=0.07)
    assert metric(pipeline, "error_alerts") == 1


def test_a_steady_stream_raises_no_alert():
    assert pipeline_of({"risk": {"label": "y"}}).process(records(stream(30_000, lambda n: 0.2))).alerts == []


def test_trying_an_event_learns_nothing():
    pipeline = pipeline_of({"risk": {"label": "y", "calibrate": True}})
    pipeline.process(records(stream(300, lambda n: 0.1)))
    before, event = pack(pipeline.to_state()), {"sign": "a", "new": 1, "y": False}
    answer = pipeline.try_event(event)["risk"]
    assert pack(pipeline.to_state()) == before
    assert answer["reasons"][0]["field"] == "sign"
    assert (
        answer["probabilities"] == parsed(pipeline.process(records([event])).predictions)[0]["probabilities"]
    )


def test_a_model_trained_elsewhere_keeps_its_classes():
    model, pipeline = NaiveBayes(), pipeline_of({"risk": {"type": "naive_bayes", "label": "y"}})
    model.process_many([{"sign": "a"}, {"sign": "b"}], [True, False])
    pipeline.learners["risk"].adopt(model)
    last = parsed(pipeline.process(records(stream(50, lambda n: 0))).predictions)[-1]
    assert (list(last["probabilities"]), model.classes) == (["true", "false"], [True, False])


def test_a_value_that_is_no_number_is_counted_by_field():
    pipeline = pipeline_of({"risk": {"label": "y"}})
    pipeline.process(records([*stream(100, lambda n: 0), {"other": "n/a", "y": True}]))
    assert metric(pipeline, "unreadable_values", field="other") == 1
