"""Handing out events at a chosen rate."""

import threading
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

BATCHES_PER_SECOND = 20


def paced(blocks: Iterable[list[Item]], rate: float, stop: threading.Event) -> Iterator[list[Item]]:
    """The blocks in small batches, at `rate` items a second (0: no limit), until `stop` is set."""
    due = time.monotonic()
    for block in blocks:
        size = max(int(min(rate / BATCHES_PER_SECOND or len(block), len(block))), 1)
        for start in range(0, len(block), size):
            if stop.wait(max(due - time.monotonic(), 0)):
                return
            yield (batch := block[start : start + size])
            if rate:
                # After a stall, go on at the rate instead of making up for it in a burst.
                due = max(due, time.monotonic() - 1) + len(batch) / rate
