import random

import numpy as np
import pytest

from consumers.config.loading import parse_config
from tests.harness.pipelines import metric, parsed, pipeline_of, records, restarted

LOSS = {"block": {True: 0, False: 1}, "pass": {True: 10, False: 0}}


def learners(kind="naive_bayes", **decision):
    return {"risk": {"type": kind, "label": "fraud", "decision": {"loss": LOSS, **decision}}}


def copies_of_a_flag(count, seed=0):
    """Fraud is 6% likely with the flag and 1% without, so approving everything is best."""
    chance = random.Random(seed)
    for _ in range(count):
        flag = chance.random() < 0.2
        fraud = chance.random() < (0.06 if flag else 0.01)
        yield {**dict.fromkeys("abcde", flag), "amount": chance.randint(1, 40), "fraud": fraud}


@pytest.mark.parametrize("kind", ["naive_bayes", "online_adaboost"])
def test_decisions_use_calibrated_probabilities(kind):
    events, pipeline = list(copies_of_a_flag(20_000)), pipeline_of(learners(kind))
    answers = parsed(pipeline.process(records(events)).predictions)
    scores = np.array([answer["probabilities"]["true"] for answer in answers[5000:]])
    frauds = np.array([event["fraud"] for event in events[5000:]])
    for group in (scores > 0.03, scores <= 0.03):
        assert scores[group].mean() == pytest.approx(frauds[group].mean(), rel=0.25)
    assert metric(pipeline, "realised_cost") < 1.05 * metric(pipeline, "fixed_action_cost", action="pass")


def test_raw_naive_bayes_would_cost_more_than_approving_everything():
    pipeline = pipeline_of({"risk": {**learners()["risk"], "calibrate": False}})
    pipeline.process(records(copies_of_a_flag(20_000)))
    assert metric(pipeline, "realised_cost") > 1.2 * metric(pipeline, "fixed_action_cost", action="pass")


def test_the_calibrator_handles_many_classes():
    chance = random.Random(0)
    events = []
    for _ in range(10_000):
        hint = chance.randrange(4)
        events.append(
            {
                **dict.fromkeys("abcdef", str(hint)),
                "y": hint if chance.random() < 0.6 else chance.randrange(4),
            }
        )
    pipeline = pipeline_of({"risk": {"type": "naive_bayes", "label": "y", "calibrate": True}})
    last = parsed(pipeline.process(records(events)).predictions)[-1]
    assert sorted(last["probabilities"].values()) == pytest.approx([0.1, 0.1, 0.1, 0.7], abs=0.04)


def test_records_and_costs_follow_the_loss_matrix():
    loss = {**LOSS, "pass": {True: "amount", False: 0}}
    events, pipeline = list(copies_of_a_flag(3000)), pipeline_of(learners(loss=loss, reject_cost=0.7))
    answers = parsed(pipeline.process(records(events)).predictions)
    cost = 0
    for event, answer in zip(events, answers, strict=True):
        cost += {"block": not event["fraud"], "pass": event["fraud"] * event["amount"], "reject": 0.7}[
            answer["action"]
        ]
        if answer["note"] is None:
            p = answer["probabilities"]["true"]
            assert answer["risks"] == pytest.approx(
                {"block": 1 - p, "pass": p * event["amount"], "reject": 0.7}
            )
            assert answer["action"] == min(answer["risks"], key=answer["risks"].get)
    assert {(a["action"], a["note"]) for a in answers[:100]} == {("reject", "warming_up")}
    assert answers[-1]["note"] is None
    assert metric(pipeline, "realised_cost") == pytest.approx(cost)
    assert metric(pipeline, "fixed_action_cost", action="pass") == sum(
        e["fraud"] * e["amount"] for e in events
    )
    assert metric(pipeline, "actions", action="pass") == sum(a["action"] == "pass" for a in answers)


def test_a_missing_amount_and_an_unpriced_class_are_visible():
    pipeline = pipeline_of(learners(loss={**LOSS, "pass": {True: "amount", False: 0}}, fallback="block"))
    pipeline.process(records(copies_of_a_flag(1000)))
    odd = [{"a": False}, {"a": False, "amount": 1, "fraud": "maybe"}, {"a": False, "amount": 1}]
    missing, _, unpriced = parsed(pipeline.process(records(odd)).predictions)
    assert (missing["action"], missing["note"], missing["risks"]["pass"]) == ("block", "missing_amount", None)
    assert (unpriced["action"], unpriced["note"]) == ("pass", "unpriced_class")
    assert metric(pipeline, "decision_notes", note="missing_amount") == 1


def test_new_losses_keep_what_was_learned():
    pipeline = pipeline_of(learners())
    pipeline.process(records(copies_of_a_flag(3000)))
    event = dict.fromkeys("abcde", True)
    before = pipeline.try_event(event)["risk"]
    pipeline = restarted(pipeline)
    pipeline.reconfigure(parse_config({"learners": learners(loss={**LOSS, "pass": {True: 100, False: 0}})}))
    (after,) = parsed(pipeline.process(records([event])).predictions)
    assert after["probabilities"] == before["probabilities"]
    assert (before["action"], after["action"]) == ("pass", "block")
