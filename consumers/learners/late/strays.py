"""Ids that are not waiting: those of labels that came early, and of events that have gone."""

from collections import OrderedDict
from typing import Any

import numpy as np

from stream_nb.storage import State, checked_array, checked_list

MAX_EARLY_LABELS = 250_000
GONE_IDS = 50_000

EXPIRED, UNSAMPLED = range(2)


class EarlyLabels(OrderedDict[int, tuple[Any, int]]):
    """By key and oldest first: the label, and the wait clock's reading when it came."""

    def drop_until(self, reading: int) -> int:
        """Forget those that came before `reading`, and the oldest past the limit. Returns how many."""
        before = len(self)
        while self and (len(self) > MAX_EARLY_LABELS or next(iter(self.values()))[1] < reading):
            self.popitem(last=False)
        return before - len(self)

    def to_state(self) -> State:
        return {
            "keys": np.fromiter(self, np.uint64, len(self)),
            "labels": [label for label, _ in self.values()],
            "arrivals": np.array([arrival for _, arrival in self.values()], np.int64),
        }

    def restore(self, state: State) -> None:
        keys = checked_array(state["keys"], np.uint64, (None,)).tolist()
        arrivals = checked_array(state["arrivals"], np.int64, (None,)).tolist()
        self.update(zip(keys, zip(checked_list(state["labels"], str, float), arrivals, strict=True), strict=True))


class GoneIds:
    """Why each of at least the last `GONE_IDS` events is not waiting, so that its label is counted rightly."""

    def __init__(self) -> None:
        self._older: dict[int, int] = {}
        self._newer: dict[int, int] = {}

    def add(self, key: int, why: int) -> None:
        self._newer[key] = why
        if len(self._newer) >= GONE_IDS:
            self._older, self._newer = self._newer, {}

    def why(self, key: int) -> int | None:
        return self._newer.get(key, self._older.get(key))

    def to_state(self) -> State:
        generations = (self._older, self._newer)
        return {
            "keys": [np.fromiter(ids, np.uint64, len(ids)) for ids in generations],
            "why": [bytes(ids.values()) for ids in generations],
        }

    def restore(self, state: State) -> None:
        self._older, self._newer = (
            dict(zip(checked_array(keys, np.uint64, (None,)).tolist(), why, strict=True))
            for keys, why in zip(state["keys"], state["why"], strict=True)
        )
