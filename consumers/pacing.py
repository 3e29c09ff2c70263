"""Handing out events at a chosen rate."""

import threading
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")

BATCHES_PER_SECOND = 20
LARGEST_BATCH = 1000


def paced(items: Iterable[Item], rate: float, stop: threading.Event) -> Iterator[list[Item]]:
    """Small batches at `rate` items a second (0: no limit), until the items end or `stop` is set."""
    size = min(max(int(rate / BATCHES_PER_SECOND), 1), LARGEST_BATCH) if rate else LARGEST_BATCH
    remaining, due = iter(items), time.monotonic()
    while (batch := list(islice(remaining, size))) and not stop.wait(max(due - time.monotonic(), 0)):
        yield batch
        if rate:
            # After a stall, go on at the rate instead of making up for it in a burst.
            due = max(due, time.monotonic() - 1) + len(batch) / rate
