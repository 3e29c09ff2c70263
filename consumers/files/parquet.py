"""Parquet. Each row becomes the JSON that a producer would send for it."""

from collections.abc import Iterator
from itertools import count
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from consumers.errors import UserError
from consumers.files.blocks import Block, records_of
from consumers.files.columns import match_columns
from consumers.files.options import Wanted
from consumers.json_twin import json_twin

CELLS_PER_BLOCK = 120_000
PANDAS_INDEX = "__index_level_"


class ParquetRows:
    """The offset counts the rows from 1."""

    def __init__(self, name: str, file: IO[bytes], wanted: Wanted) -> None:
        if not file.seekable():
            raise UserError("Parquet cannot be read from a pipe. Give the file's path.")
        try:
            self._file = pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
        except pa.ArrowException as error:
            raise UserError(f"{name} cannot be read as Parquet: {error}") from error
        self._name = name
        self._stored = [each for each in self._file.schema_arrow.names if not each.startswith(PANDAS_INDEX)]
        self.columns = match_columns(name, self._stored, wanted)
        self._rows_read = 0

    def share_read(self) -> float:
        return self._rows_read / max(int(self._file.metadata.num_rows), 1)

    def __iter__(self) -> Iterator[Block]:
        size = min(CELLS_PER_BLOCK // max(len(self.columns), 1) + 1, 1000)
        try:
            for batch in self._file.iter_batches(size, use_threads=False):
                cells = [_values(batch[column]) for column in self._stored]
                rows = (dict(zip(self.columns, row, strict=True)) for row in zip(*cells, strict=True))
                values = list(map(json_twin, rows))
                first, self._rows_read = self._rows_read + 1, self._rows_read + len(values)
                yield Block(records_of(self._name, count(first), values))
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise UserError(f"{self._name} cannot be read after row {self._rows_read}: {error}") from error


def _values(column: Any) -> list[Any]:
    kind = column.type
    if pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp("us"), safe=False)  # UTC, and no finer than Python's datetime
    elif pa.types.is_float32(kind):
        column = column.cast(pa.string()).cast(pa.float64())  # 0.1, not 0.10000000149
    if column.null_count == 0 and (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        return list(column.to_numpy().tolist())
    return list(column.to_pylist(maps_as_pydicts="lossy"))
