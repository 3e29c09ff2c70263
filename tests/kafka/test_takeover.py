"""Today's code takes over a deployment of the released code while events wait for their labels."""

import os
import random
import sys
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from consumers.config.loading import parse_config
from consumers.kafka.browsing import read_until
from consumers.kafka.connecting import connect
from consumers.kafka.service.recovery import read_shard
from consumers.state import parts
from stream_nb.storage import FORMAT_VERSION
from tests.harness.command import write_config
from tests.harness.history import unpack_release
from tests.kafka import test_gathering as shop

RELEASED_FORMAT = 1
EVENTS, DELAY, WAIT = 3000, 200, 500
START = 1_700_000_000
_LOSS = {"block": {"fraud": 0, "ok": 1}, "pass": {"fraud": 10, "ok": 0}}
_DECISION = {"loss": _LOSS, "observed": ["block", "pass", "reject"]}
FEW = {"bayes": {"type": "naive_bayes", "label": "y", "decision": _DECISION}}
MANY = {
    **FEW,
    "boosted": {"label": "y", "decision": _DECISION},
    "online": {"type": "online_adaboost", "label": "y"},
    "network": {"type": "bayes_net", "label": "y", "include": ["x"]},
    "baskets": {"type": "apriori", "items": "items", "window": 500, "slide": 100},
}
CARRIED = ("pending_events", "labels_total", "late_labels_total", "late_events_total", "actions_total")

_chance = random.Random(0)
FRAUD = [_chance.random() < 0.1 for _ in range(EVENTS)]
PAYMENTS = [
    {
        "id": n,
        "at": START + n,
        "x": _chance.gauss(4 * fraud, 1),
        "items": ["tea", "milk"] if n % 3 else ["jam"],
    }
    for n, fraud in enumerate(FRAUD)
]
CHARGEBACKS = [{"id": n, "at": START + n + DELAY + 0.5} for n in range(EVENTS - DELAY - 1) if FRAUD[n]]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The options of a `Service`. With -P, the working folder does not come before the release."""
    unpack_release(folder := tmp_path_factory.mktemp("release"))
    return {
        "command": (sys.executable, "-P", "-m", "consumers"),
        "env": {**os.environ, "PYTHONPATH": str(folder), "NUMBA_BOUNDSCHECK": "0"},  # quicker to compile
    }


def stored(config):
    with closing(connect(config.kafka)) as client:
        return parts.join(
            read_until(client, config.name, client.log_offsets([(f"{config.name}.state", 0)], "end"))
        )


def format_of(entry):
    return int.from_bytes(entry.data[4:8], "little")


@pytest.mark.parametrize("ending", ["stop", "kill"])
@pytest.mark.parametrize("learners", [FEW, pytest.param(MANY, marks=pytest.mark.slow)], ids=["few", "many"])
def test_pending_labels_join_and_each_event_is_answered_once(
    learners, ending, released, topics, start_service
):
    name, payments, chargebacks = topics.unique_name(), topics.create(), topics.create()
    late = {"labels": {"topic": chargebacks, "wait": f"{WAIT}s", "assume": "ok", "means": "fraud"}}
    classifiers = {learner: one | late for learner, one in learners.items() if "label" in one}
    settings = {
        "name": name,
        "kafka": {"bootstrap.servers": topics.servers},
        "input": {"topic": payments, "id": "id", "time": "at"},
        "learners": learners | classifiers,
    }
    # The changelog's step for a second learner that decides.
    shadow = {"boosted": classifiers["boosted"] | {"shadow_of": "bayes"}} if "boosted" in learners else {}
    upgraded = settings | {"learners": settings["learners"] | shadow}
    config, sent = parse_config(upgraded), 0

    def send_until(end, service):
        """Labels first, so that no wait ends before its label is there."""
        nonlocal sent
        for topic, values in ((chargebacks, CHARGEBACKS), (payments, PAYMENTS)):
            topics.produce(topic, [value for value in values if sent <= value["at"] - START < end])
            service.wait_for(lambda topic=topic: topics.committed(name, topic) == topics.ends(topic), topic)
        sent = end
        topics.read(f"{name}.predictions", sent * len(classifiers), service.check_running)

    def figures(service):
        return {
            (key, one): service.metric(f"stream_nb_{key}", learner=one)
            for key in CARRIED
            for one in classifiers
        }

    old = start_service(settings, **released).wait_until_ready()
    while sent < EVENTS // 2 or not stored(config).journal:
        send_until(sent + DELAY // 2, old)
    before, rules = figures(old), topics.read_table(f"{name}.rules")
    assert before["pending_events", "bayes"] >= WAIT and before["labels_total", "bayes"] > 0
    assert any(one["id"] < sent <= one["at"] - START for one in CHARGEBACKS)
    getattr(old, ending)()
    left = stored(config)
    assert (format_of(left.snapshot), bool(left.journal)) == (RELEASED_FORMAT, ending == "kill")

    new = start_service(upgraded)
    new.wait_for(lambda: new.metric("stream_nb_shards_active"), "the takeover")
    assert figures(new) == before and topics.read_table(f"{name}.rules") == rules
    while sent < EVENTS:
        send_until(sent + DELAY // 2, new)

    answers = topics.read_json(f"{name}.predictions")
    for learner in classifiers:
        own = [answer for answer in answers if answer["learner"] == learner]
        assert [answer["id"] for answer in own] == list(range(EVENTS))
        assert sum((one["prediction"] == "fraud") == FRAUD[one["id"]] for one in own[-1000:]) > 950
        ended = EVENTS - int(new.metric("stream_nb_pending_events", learner=learner))
        assert new.metric("stream_nb_labels_total", learner=learner) == ended > EVENTS - 1.1 * WAIT
        learned = new.metric("stream_nb_class_labels_total", learner=learner, **{"class": "fraud"})
        assert learned == sum(FRAUD[:ended])
        assert new.metric("stream_nb_late_labels_total", learner=learner, outcome="joined") == len(
            CHARGEBACKS
        )

    # A recovery now may have to follow the release's snapshot with today's journal.
    with closing(connect(config.kafka)) as client:
        recovered = read_shard(client, config, 0)
    assert (recovered.pipeline.events, recovered.fell_back) == (EVENTS, False)
    new.stop()
    assert format_of(stored(config).snapshot) == FORMAT_VERSION and "ERROR" not in new.log()

    # As the changelog says, a rollback stops and changes nothing.
    left = stored(config)
    assert old.start().wait() == 1 and stored(config) == left


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "shards"), [("stop", 2), ("kill", 3)])
def test_two_shards_of_the_release_hand_over_their_windows(
    ending, shards, released, topics, start_service, stream_nb, tmp_path
):
    """With a third shard, format 1 is resharded before any worker of today has run."""
    name, orders = topics.unique_name(), topics.create(shop.PARTITIONS)
    learners = {"baskets": shop.LEARNERS["baskets"], "network": {"type": "bayes_net", "include": ["till"]}}
    settings = {
        "name": name,
        "kafka": {"bootstrap.servers": topics.servers},
        "input": {"topic": orders, "time": "at"},
        "shards": 2,
        "learners": learners,
    }

    def send(some):
        """Each has a timestamp of its own, so that the release's windows are exact to begin with."""
        first = int(time.time() * 1000)
        topics.produce(orders, some, lambda n: {"partition": some[n]["store"], "timestamp": first + n})

    send(first := shop.ORDERS[: 46 * shop.PER_MINUTE])
    old = start_service(settings, **released)
    old.wait_for(lambda: topics.committed(name, orders) == topics.ends(orders), "the orders")
    getattr(old, ending)()
    assert {rule["shard"] for rule in topics.read_table(f"{name}.rules").values()} == {0, 1}
    told = len(topics.read(f"{name}.alerts"))
    settings["shards"] = shards
    if shards != 2:
        stream_nb("state", "reshard", write_config(tmp_path, settings), "--yes")
    send(shop.ORDERS[len(first) :])
    new, deployment = start_service(settings), SimpleNamespace(name=name, topics=topics)
    new.wait_for(lambda: shop.published(deployment) == shop.recount(shop.MINUTES), "the recount")
    new.stop()
    assert {rule["shard"] for rule in topics.read_table(f"{name}.rules").values()} == {0}
    assert len(topics.read(f"{name}.alerts")) == told and "ERROR" not in new.log()
