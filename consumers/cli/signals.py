"""Stopping on SIGTERM and Ctrl-C."""

import signal
import threading
from types import FrameType


def stop_on_signal() -> threading.Event:
    """An event that the first SIGTERM or SIGINT sets. A second Ctrl-C ends the process at once."""
    stop = threading.Event()

    def handle(number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        # The interrupted code may hold the event's lock, inside `wait`.
        threading.Thread(target=stop.set).start()

    signal.signal(signal.SIGTERM, handle)
    signal.signal(signal.SIGINT, handle)
    return stop
