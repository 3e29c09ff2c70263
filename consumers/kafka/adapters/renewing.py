"""An admin client that is replaced when a request fails.

In both libraries it can keep to a broker, controller or coordinator that is gone, and fail for ever.
"""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from consumers.kafka.client import KafkaFailure


class RenewedAdmin:
    """For any number of threads. A replaced client is closed when its last request has ended."""

    def __init__(self, make: Callable[[], Any], close: Callable[[Any], None]) -> None:
        self._make, self._close = make, close
        self._current = make()
        self._requests = Counter[Any]()
        self._lock = threading.Lock()

    @contextmanager
    def borrowed(self) -> Iterator[Any]:
        admin, failed = self._take(), False
        try:
            yield admin
        except KafkaFailure:
            failed = True
            raise
        finally:
            self._give_back(admin, failed)

    def _take(self) -> Any:
        with self._lock:
            if self._current is None:
                self._current = self._make()
            self._requests[self._current] += 1
            return self._current

    def _give_back(self, admin: Any, retire: bool) -> None:
        with self._lock:
            if retire and admin is self._current:
                self._current = None
            self._requests -= Counter([admin])
            unused = admin is not self._current and admin not in self._requests
        if unused:
            self._close(admin)

    def close(self) -> None:
        if self._current is not None:
            self._give_back(self._take(), retire=True)
