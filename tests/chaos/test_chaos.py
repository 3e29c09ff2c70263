"""Short fault runs. `make chaos` is the long one."""

import os
import random
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from consumers.config.kafka import KafkaSettings
from consumers.kafka.client import GroupOffset
from consumers.kafka.connecting import connect
from tests.chaos.brokers import relayed_cluster
from tests.chaos.usage import Usage, excesses
from tests.harness.topics import Topics

RUNS = {
    "sound": "--only freeze:commit.journal-sent zombie fence kill:snapshot.part-committed",
    "transactions": "--client confluent --without transactions --only kill:commit.outputs-sent",
    "fencing": "--client confluent --without fencing --only zombie",
}


@pytest.fixture(scope="module")
def runs(broker, tmp_path_factory):
    """All at once, because they spend their time waiting for sessions to expire."""
    command = [sys.executable, "-m", "tests.chaos", "--light", "--layout", "inline", "--recoveries", "0"]
    env = {**os.environ, "STREAM_NB_TEST_KAFKA": broker, "TMPDIR": str(tmp_path_factory.mktemp("chaos"))}
    options = {"env": env, "cwd": Path(__file__).parents[2], "stdout": subprocess.PIPE, "text": True}
    started = {
        name: subprocess.Popen([*command, *arguments.split()], **options) for name, arguments in RUNS.items()
    }
    return {name: (process.communicate()[0], process.returncode) for name, process in started.items()}


def test_the_usage_check_finds_a_producer_left_at_each_recovery_and_a_worker_that_swelled():
    first = Usage(300, 40, 70)
    assert excesses(first, Usage(310, 41, 73), peak=Usage(330, 40, 72)) == []
    assert excesses(first, Usage(310, 120, 230), peak=first) == ["threads", "descriptors"]
    assert excesses(first, first, peak=Usage(600, 40, 70)) == ["megabytes"]


def test_faults_lose_and_double_nothing(runs):
    report, code = runs["sound"]
    assert code == 0 and report.count(" 0 lost, 0 duplicated") == 2, report


@pytest.mark.parametrize("protection", ["transactions", "fencing"])
def test_the_checker_finds_the_duplicates_when_a_protection_is_off(runs, protection):
    report, code = runs[protection]
    assert code == 1 and re.search(r" [1-9]\d* duplicated", report), report


@pytest.mark.slow
@pytest.mark.timeout(240, method="thread")  # a signal does not end the call that hung
def test_writers_go_on_after_losing_every_connection():
    with relayed_cluster() as brokers:
        topic = Topics(brokers.cluster.servers).create()
        settings = KafkaSettings.model_validate({"bootstrap.servers": brokers.relayed_servers})
        with closing(connect(settings)) as client:
            writers = [client.writer(f"writer-{number}", 60, 1 << 20) for number in range(6)]
            for writer in writers:
                writer.fence()
            offsets, chance = [], random.Random(0)
            for _ in range(4):
                for writer in writers:
                    writer.begin()
                    writer.send_marked(topic, b"", b"", 0, None)
                    offsets.append(writer.commit({(topic, 0): GroupOffset(len(offsets))}, "readers", None))
                brokers.cut_connections(chance)
    assert offsets == sorted(set(offsets))
