"""How many records a shard takes at a time, and when. No result depends on it."""

import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from consumers.kafka.service.ordering import POLL_RECORDS
from consumers.status import Callers

_FIRST_RECORDS = 16
# With a much lower bound, a starved process would shrink its batches until their fixed cost was all that it paid.
_BATCH_SECONDS = 1.0

ASKED_SECONDS = 5.0
"""For how long a call of `/api/predict` makes the shards expect another."""
_ASKED_CPU_SECONDS, _ASKED_FEWEST_RECORDS = 0.001, 32
_GIVE_WAY_SECONDS = 0.003  # locks are not fair, so the next batch could overtake a caller again and again
# A request must win the GIL a dozen times, and each time waits out this interval.
_ASKED_SWITCH_SECONDS, _USUAL_SWITCH_SECONDS = 0.0002, sys.getswitchinterval()

_TURN_SECONDS = 0.25


class Turn:
    """A worker's shards work one at a time. Side by side, they spend much CPU on passing the GIL to and fro.

    A turn lapses, so that a shard which waits for a broker, a registry or a plugin holds up the others only once.
    """

    def __init__(self) -> None:
        self._line, self._ended = threading.Lock(), threading.Event()
        self._lapses = -math.inf

    @contextmanager
    def taken(self) -> Iterator[None]:
        with self._line:  # the shard whose turn has just ended must queue behind those that wait
            self._ended.wait(max(self._lapses - time.monotonic(), 0))
            ended = self._ended = threading.Event()
            self._lapses = time.monotonic() + _TURN_SECONDS
        try:
            yield
        finally:
            ended.set()


class Pace:
    """Batches shrink for a slow learner, so that commits and stops stay prompt.

    They also do while callers ask for predictions, since those are answered between two batches.
    """

    def __init__(self, callers: Callers) -> None:
        self.limit, self._callers = _FIRST_RECORDS, callers

    @contextmanager
    def batch(self, count: int) -> Iterator[None]:
        """Around the work on `count` records."""
        self._callers.answered.wait(_GIVE_WAY_SECONDS)
        started, cpu = time.monotonic(), time.thread_time()
        asked = started - self._callers.last_call < ASKED_SECONDS
        sys.setswitchinterval(_ASKED_SWITCH_SECONDS if asked else _USUAL_SWITCH_SECONDS)
        yield
        seconds, cpu = time.monotonic() - started, time.thread_time() - cpu
        if seconds > _BATCH_SECONDS:
            self.limit = max(self.limit // 2, 1)
        elif count == self.limit and seconds < _BATCH_SECONDS / 2:
            self.limit = min(self.limit * 2, POLL_RECORDS)
        if asked and count:
            fitting = int(count * _ASKED_CPU_SECONDS / max(cpu, _ASKED_CPU_SECONDS / POLL_RECORDS))
            self.limit = min(self.limit, max(fitting, _ASKED_FEWEST_RECORDS))
