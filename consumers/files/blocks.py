"""The unit in which files are read."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import orjson

from consumers.errors import UserError
from consumers.records import OFFSET, VALUE, DeadLetter, Record

LONGEST_LINE = 16 << 20


@dataclass(slots=True)
class Block:
    """Records for one call of the pipeline. A row that cannot be read is a record with no value."""

    records: list[Record]
    faults: dict[int, str] = field(default_factory=dict)
    """Why each such row cannot be read, by offset."""
    source_bytes: Callable[[int], bytes] | None = None
    """The bytes of the row at an offset, where the record's value is not those bytes."""

    def original(self, offset: int) -> bytes:
        if self.source_bytes is not None:
            return self.source_bytes(offset)
        return next(orjson.dumps(record[VALUE]) for record in self.records if record[OFFSET] == offset)

    def explain(self, letter: DeadLetter) -> DeadLetter:
        """The pipeline's dead letter, with the row as it stood in the file and the reader's reason."""
        offset, value = letter.record[OFFSET], letter.record[VALUE]
        assert isinstance(offset, int)
        value = value if isinstance(value, bytes) else self.original(offset)
        record: Any = (*letter.record[:VALUE], value, None)
        if offset in self.faults:
            return DeadLetter(letter.seq, record, "bad_row", self.faults[offset])
        return letter._replace(record=record)


def records_of(name: str, offsets: Iterable[int], values: Iterable[Any]) -> list[Record]:
    """A file has no clock, so every timestamp is 0."""
    return list(zip(repeat(0), repeat(name), repeat(0), offsets, repeat(None), values, repeat(None)))


def whole_lines(name: str, chunks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """The lines, with their ends, as soon as each chunk completes them."""
    rest = b""
    for chunk in chunks:
        lines = (rest + chunk).splitlines(keepends=True)
        rest = lines.pop() if lines and not lines[-1].endswith(b"\n") else b""
        if len(rest) > LONGEST_LINE:
            raise UserError(f"{name} has a line of over {LONGEST_LINE >> 20} MB, which is the limit.")
        if lines:
            yield lines
    if rest:
        yield [rest]
