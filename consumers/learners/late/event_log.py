"""The packed events that wait."""

from array import array
from itertools import accumulate

import numpy as np

from stream_nb.storage import State, checked_array, checked_list, require

_CHUNK = 256


class EventLog:
    """Events by number, first in and first out. Full chunks never change, so a snapshot need not copy them."""

    def __init__(self) -> None:
        self._chunks: dict[int, tuple[bytes, array[int]]] = {}
        self._open: list[bytes] = []
        self._open_from = 0
        self.append = self._open.append

    def __getitem__(self, entry: int) -> bytes:
        if entry >= self._open_from:
            return self._open[entry - self._open_from]
        data, starts = self._chunks[entry // _CHUNK]
        return data[starts[entry % _CHUNK] : starts[entry % _CHUNK + 1]]

    def compact(self, oldest: int) -> None:
        """Close the chunks that are full, and drop those before the entry `oldest`."""
        full = len(self._open) // _CHUNK * _CHUNK
        for at in range(0, full, _CHUNK):
            events = self._open[at : at + _CHUNK]
            starts = array("q", accumulate(map(len, events), initial=0))
            self._chunks[(self._open_from + at) // _CHUNK] = (b"".join(events), starts)
        del self._open[:full]
        self._open_from += full
        for chunk in range(self._open_from // _CHUNK - len(self._chunks), oldest // _CHUNK):
            del self._chunks[chunk]

    def to_state(self) -> State:
        return {
            "data": [np.frombuffer(data, np.uint8) for data, _ in self._chunks.values()],
            "starts": np.frombuffer(b"".join(starts for _, starts in self._chunks.values()), np.int64),
            "open": list(self._open),
        }

    def restore(self, state: State, oldest: int, end: int) -> None:
        """`oldest` and `end` bound the entries that it must hold."""
        self._open[:] = checked_list(state["open"], bytes)
        self._open_from = end - len(self._open)
        chunks = range(oldest // _CHUNK, end // _CHUNK)
        require(len(self._open) == end % _CHUNK, "the waiting events do not add up")
        starts = checked_array(state["starts"], np.int64, (len(chunks) * (_CHUNK + 1),)).reshape(
            -1, _CHUNK + 1
        )
        for chunk, data, row in zip(chunks, state["data"], starts, strict=True):
            require(
                row[0] == 0 and row[-1] == data.nbytes and (np.diff(row) > 0).all(), "an event is cut short"
            )
            self._chunks[chunk] = (data.tobytes(), array("q", row.tobytes()))
