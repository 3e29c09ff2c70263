"""The events that wait for their labels, and what was noted when they were answered."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from consumers.learners.late.event_log import EventLog
from consumers.learners.steps import Memos, Table
from stream_nb.storage import State, checked_array, checked_list, require

_COLUMNS = {
    "keys": np.uint64,
    "starts": np.int64,
    "times": np.int64,
    "numbers": np.int64,
    "learned": np.uint8,
}


class Pending:
    """A queue of entries numbered from `head` to `tail`. An entry's slot is its number modulo `capacity`.

    The columns are memory views, which Python indexes three times as fast as arrays.
    """

    keys: memoryview
    starts: memoryview
    """When the wait began, by the wait clock."""
    times: memoryview
    numbers: memoryview
    """How many events came before, kept or not."""
    learned: memoryview

    def __init__(self) -> None:
        self.head = self.tail = 0
        self.entry_of: dict[int, int] = {}
        self.events = EventLog()
        self.event_bytes = 0
        self._lay_out({name: np.zeros(0, dtype) for name, dtype in _COLUMNS.items()}, [], {}, 0)

    def __len__(self) -> int:
        return self.tail - self.head

    def reserve(self, count: int) -> None:
        """Clear slots for this many entries. No slot then serves twice until the next call."""
        if len(self) + count > self.capacity:
            self._lay_out(*self._in_order(), count)
        slots = np.arange(self.tail, self.tail + count) % self.capacity
        for table in (self._columns["learned"], *self.memos.values()):
            table[slots] = 0

    def add(self, key: int, event: bytes, start: int, time: int, number: int) -> int:
        entry = self.entry_of[key] = self.tail
        slot = entry % self.capacity
        self.keys[slot], self.starts[slot], self.times[slot], self.numbers[slot] = key, start, time, number
        self.labels[slot] = None
        self.events.append(event)
        self.event_bytes += len(event)
        self.tail = entry + 1
        return entry

    def _in_order(self) -> tuple[dict[str, Table], list[Any], dict[str, Table]]:
        first = self.head % self.capacity
        wrapped = max(first + len(self) - self.capacity, 0)
        early, late = slice(first, first + len(self) - wrapped), slice(0, wrapped)
        columns, memos = (
            {name: np.concatenate([table[early], table[late]]) for name, table in sorted(tables.items())}
            for tables in (self._columns, self.memos)
        )
        return columns, self.labels[early] + self.labels[late], memos

    def _lay_out(
        self, columns: dict[str, Table], labels: list[Any], memos: dict[str, Table], room: int
    ) -> None:
        self.capacity = (len(self) + room) * 5 // 4 + 16
        slots = np.arange(self.head, self.tail) % self.capacity

        def spread(table: Table) -> Table:
            ring = np.zeros((self.capacity, *table.shape[1:]), table.dtype)
            ring[slots] = table
            return ring

        self._columns = {name: spread(table) for name, table in columns.items()}
        self.memos = {name: spread(table) for name, table in memos.items()}
        for name, column in self._columns.items():
            setattr(self, name, column.data)
        ring, cut = labels + [None] * (self.capacity - len(labels)), self.capacity - self.head % self.capacity
        self.labels = ring[cut:] + ring[:cut]

    def to_state(self) -> State:
        columns, labels, memos = self._in_order()
        queue = {"head": self.head, "event_bytes": self.event_bytes, "events": self.events.to_state()}
        return {**queue, "columns": columns, "labels": labels, "memos": memos}

    def restore(self, state: State) -> None:
        count = len(state["labels"])
        self.head, self.tail, self.event_bytes = (
            int(state["head"]),
            state["head"] + count,
            int(state["event_bytes"]),
        )
        require(0 <= self.head < 2**62 and self.event_bytes >= 0, "the queue of waiting events has no start")
        self.events.restore(state["events"], self.head, self.tail)
        columns = {
            name: checked_array(state["columns"][name], dtype, (count,)) for name, dtype in _COLUMNS.items()
        }
        for table in state["memos"].values():
            require(table.ndim == 2 and len(table) == count, "the notes on waiting events do not add up")
        self.entry_of = dict(zip(columns["keys"].tolist(), range(self.head, self.tail), strict=True))
        require(len(self.entry_of) == count, "an id waits twice")
        self._lay_out(columns, checked_list(state["labels"], str, float, type(None)), state["memos"], 0)


class PendingMemos(Memos):
    """The memos of one run of steps. Each argument pairs steps with entries."""

    def __init__(
        self, pending: Pending, recalled: tuple[list[int], list[int]], kept: tuple[list[int], range]
    ):
        self._pending = pending
        self._recalled, self._kept = (
            (np.array(steps, np.int64), np.array(entries, np.int64) % pending.capacity)
            for steps, entries in (recalled, kept)
        )

    def recall(self, name: str, table: Table) -> Table:
        if (ring := self._pending.memos.get(name)) is not None:
            table = _widened(table, ring.shape[1])
            steps, slots = self._recalled
            table[steps, : ring.shape[1]] = ring[slots]
        return table

    def keep(self, name: str, table: Table) -> None:
        memos = self._pending.memos
        ring = memos[name] if name in memos else np.zeros((self._pending.capacity, 0), table.dtype)
        ring = memos[name] = _widened(ring, table.shape[1])
        steps, slots = self._kept
        ring[slots, : table.shape[1]] = table[steps]


def _widened(table: Table, width: int) -> NDArray[Any]:
    return table if table.shape[1] >= width else np.pad(table, ((0, 0), (0, width - table.shape[1])))
