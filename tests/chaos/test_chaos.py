"""Short fault runs. `make chaos` is the long one."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.chaos.checker import without_repeats
from tests.chaos.usage import Usage, excesses
from tests.harness.broker import GIVEN_BROKER

RUNS = {
    "sound": "--only freeze:commit.journal-sent zombie fence kill:snapshot.part-committed",
    "transactions": "--client confluent --without transactions --only kill:commit.outputs-sent",
    "fencing": "--client confluent --without fencing --only zombie",
}


@pytest.fixture(scope="module")
def runs(broker, tmp_path_factory):
    """All at once, because they spend their time waiting for sessions to expire."""
    command = [sys.executable, "-m", "tests.chaos", "--light", "--layout", "inline", "--recoveries", "0"]
    env = {**os.environ, GIVEN_BROKER: broker, "TMPDIR": str(tmp_path_factory.mktemp("chaos"))}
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


def test_a_rule_may_come_back_within_a_partial_but_no_record_may_be_written_again():
    first, gone, later = (b"k", b'{"seq": 4}'), (b"k", None), (b"k", b'{"seq": 9}')
    sound = [first, gone, first, later, gone]
    assert list(without_repeats(sound)) == sound
    for doubled in (
        [first, first],
        [first, gone, gone],
        [first, later, first, later],
        [first, later, gone, first],
    ):
        assert len(list(without_repeats(doubled))) < len(doubled)


def test_faults_lose_and_double_nothing(runs):
    report, code = runs["sound"]
    assert code == 0 and report.count(" 0 lost, 0 duplicated") == 2, report


@pytest.mark.parametrize("protection", ["transactions", "fencing"])
def test_the_checker_finds_the_duplicates_when_a_protection_is_off(runs, protection):
    report, code = runs[protection]
    assert code == 1 and re.search(r" [1-9]\d* duplicated", report), report
