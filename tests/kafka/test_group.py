"""Shards, standbys and fencing."""

import multiprocessing
import os
import signal
import time
from contextlib import closing

import psutil
import pytest
from confluent_kafka.admin import NewPartitions

from consumers.kafka import worker
from consumers.kafka.client import KafkaFailure, connect
from consumers.kafka.settings import KafkaSettings
from consumers.kafka.shard import Shard
from consumers.kafka.topics import Names
from consumers.pipeline.pipeline import Pipeline
from consumers.records import Outputs
from tests.harness.pipelines import parsed, records
from tests.harness.topics import wait_for
from tests.harness.workers import events


def test_state_follows_a_shard_and_the_others_keep_running(deploy, client):
    service = deploy(client, partitions=2, shards=2)
    first = service.start()
    service.send(events(0, 100))
    service.predictions(100)
    before = dict(first.status.pipelines)
    second = service.start()
    second.wait_for(lambda: len(second.status.pipelines) == len(first.status.pipelines) == 1, "a shard each")
    ((stayed, pipeline),) = first.status.pipelines.items()
    assert pipeline is before[stayed]
    service.send(events(100, 200))
    service.predictions(200)
    standby = service.start()
    standby.wait_for(lambda: standby.status.ready, "the standby")
    assert standby.metric("shards_active") == 0
    first.stop()
    service.send(events(200, 300))
    predictions = service.predictions(300)
    for shard in (0, 1):
        expected = parsed(
            Pipeline(first.config, shard).process(records(events(0, 300)[shard::2])).predictions
        )
        got = [one for one in predictions if one["shard"] == shard]
        assert [one | {"source": None} for one in got] == [one | {"source": None} for one in expected]


def test_partitions_added_later_are_picked_up(deploy, topics, client, monkeypatch):
    monkeypatch.setattr(worker, "_LAYOUT_SECONDS", 0.2)
    service = deploy(client, input={"start": "latest"})
    running = service.start()
    running.wait_for(lambda: running.status.ready)
    topics.admin.create_partitions([NewPartitions(service.input, 3)])[service.input].result()
    wait_for(lambda: topics.partitions(service.input) == 3)
    service.send(events(0, 9))
    running.wait_for(lambda: topics.partitions(f"{service.name}.predictions") == 3)
    assert sorted(message.partition() for message in service.read("predictions", 9)) == [
        0,
        0,
        0,
        1,
        1,
        1,
        2,
        2,
        2,
    ]


def test_a_fenced_owner_commits_nothing(deploy, topics, client):
    def duel(connection, config, layout):
        with (
            closing(Shard(connection, config, layout, 0)) as old,
            closing(Shard(connection, config, layout, 0)) as new,
        ):
            old.take_over()
            old.recover()
            old.save_change(Outputs())
            new.take_over()
            old.apply(records(events(0, 3)))
            with pytest.raises(KafkaFailure):
                old.finish()
            assert new.recover() and new.pipeline.seq == 0

    service = deploy(client)
    service.maintain(duel)
    assert topics.read(f"{service.name}.predictions") == []


def test_an_expelled_member_cannot_prove_that_it_owns_a_shard(deploy, client):
    service = deploy(client)
    service.maintain(lambda *_: None)
    names = Names(service.name)
    with closing(multiprocessing.get_context("spawn").Pool(1)) as elsewhere:
        sleeper = elsewhere.apply(os.getpid)
        verdict = elsewhere.apply_async(claim_after_a_pause, [service.config["kafka"], names])
        try:
            wait_for(lambda: psutil.Process(sleeper).status() == psutil.STATUS_STOPPED, "its pause")
            owner = service.start()
            owner.wait_for(lambda: owner.status.ready)
        finally:
            os.kill(sleeper, signal.SIGCONT)
        assert verdict.get(60) == ["accepted", "refused"]
    service.send(events(0, 3))
    service.predictions(3)


def claim_after_a_pause(kafka, names):
    verdicts = []
    with (
        closing(connect(KafkaSettings(**kafka))) as connection,
        closing(connection.group(names.workers_group, names.state)) as group,
    ):
        wait_for(lambda: group.poll(0.1))
        for pause in (False, True):
            if pause:
                os.kill(os.getpid(), signal.SIGSTOP)
            try:
                group.commit({(names.state, 0): 0})
                verdicts.append("accepted")
            except KafkaFailure:
                verdicts.append("refused")
    return verdicts


def test_a_stall_past_the_transaction_timeout_learns_each_event_once(deploy, client, monkeypatch):
    process = Pipeline.process

    def stalling(pipeline, batch, failures=None):
        if pipeline.seq <= 6 < pipeline.seq + len(batch):
            time.sleep(2.5)
        return process(pipeline, batch, failures)

    monkeypatch.setattr(Pipeline, "process", stalling)
    service = deploy(client)
    service.config["kafka"]["transaction.timeout.ms"] = 2000
    assert [(one["id"], one["seq"]) for one in service.run_through(events(0, 20), 20)] == [
        (n, n) for n in range(20)
    ]
