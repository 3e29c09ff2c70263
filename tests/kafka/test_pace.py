import math
import sys
import threading
from types import SimpleNamespace

import pytest

from consumers.kafka.service import pace
from consumers.kafka.service.ordering import POLL_RECORDS
from consumers.status import Callers


@pytest.fixture
def work(monkeypatch):
    """Runs full batches at so many seconds a record, and gives the next one's size."""
    callers = Callers()
    clock, paced, usual = SimpleNamespace(now=0.0), pace.Pace(callers), sys.getswitchinterval()
    monkeypatch.setattr(
        pace, "time", SimpleNamespace(monotonic=lambda: clock.now, thread_time=lambda: clock.now)
    )

    def run(seconds, batches=20, asked_ago=math.inf):
        for _ in range(batches):
            callers.last_call = clock.now - asked_ago
            with paced.batch(paced.limit):
                clock.now += paced.limit * seconds
        return paced.limit

    yield run
    sys.setswitchinterval(usual)


def test_batches_grow_for_a_quick_learner_and_shrink_for_a_slow_one(work):
    assert work(1e-5) == POLL_RECORDS
    assert 5 <= work(0.1) <= 10
    assert work(3) == 1


def test_batches_are_short_only_while_callers_ask(work):
    usual = sys.getswitchinterval()
    work(1e-5)
    assert 90 <= work(1e-5, batches=1, asked_ago=0) <= 100 and 90 <= work(1e-5, asked_ago=1) <= 100
    assert sys.getswitchinterval() < usual
    assert work(1e-5, asked_ago=pace.ASKED_SECONDS + 1) == POLL_RECORDS
    assert sys.getswitchinterval() == pytest.approx(usual, rel=0.01)


def test_callers_neither_starve_a_learner_nor_lengthen_a_slow_ones_batches(work):
    assert work(1e-3, asked_ago=0) == 32
    assert work(3, asked_ago=0) == 1


def test_a_batch_gives_way_to_a_call_but_not_for_ever(monkeypatch):
    monkeypatch.setattr(sys, "setswitchinterval", lambda _: None)
    callers, waits = Callers(), []
    wait = callers.answered.wait
    callers.answered.wait = lambda seconds: waits.append(wait(seconds))
    with callers.call(), pace.Pace(callers).batch(1):
        pass
    with pace.Pace(callers).batch(1):
        assert waits == [False, True]


def test_a_shard_that_waits_has_its_turn_before_a_busy_one_has_another(monkeypatch):
    monkeypatch.setattr(pace, "_TURN_SECONDS", 600)
    turn, order = pace.Turn(), []

    def work(name):
        with turn.taken():
            order.append(name)

    waiting = threading.Thread(target=work, args=["waiting"])
    with turn.taken():
        waiting.start()
        while not turn._line.locked():
            waiting.join(0.001)
        order.append("busy")
    work("busy again")
    assert order == ["busy", "waiting", "busy again"]


def test_a_shard_that_hangs_in_its_turn_holds_up_the_others_only_once(monkeypatch):
    turn, wait, in_vain = pace.Turn(), threading.Event.wait, []
    with turn.taken():
        monkeypatch.setattr(threading.Event, "wait", lambda *given: in_vain.append(not wait(*given)))
        for _ in range(3):
            with turn.taken():
                pass
    assert in_vain == [True, False, False]
