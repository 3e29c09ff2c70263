"""Confluent's framing: a version byte and a schema's id, before the payload or in a header."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any
from uuid import UUID

from consumers.pipeline.limits import MAX_RECORD_BYTES, Rejections
from consumers.records import HEADERS, VALUE, Record
from consumers.registry.avro import AvroReader, warm_up
from consumers.registry.errors import RegistryUnavailable, Undecodable
from consumers.registry.protobuf import protobuf_reader
from consumers.registry.schemas import SchemaId, Schemas, WriterSchema
from consumers.registry.settings import RegistrySettings

ID_HEADER = "__value_schema_id"

Reader = Callable[[list[bytes], int], list[Any]]
"""From values, and where their payloads start, to an event, its JSON or an `Undecodable` for each."""

_FRAME_LENGTHS = {b"\x00": 5, b"\x01": 17}
_READERS: dict[str, Callable[[WriterSchema], Reader]] = {
    "AVRO": AvroReader,
    "PROTOBUF": protobuf_reader,
    "JSON": lambda schema: lambda values, start: [value[start:] for value in values],
}


class Unframer:
    def __init__(self, settings: RegistrySettings) -> None:
        self._schemas = Schemas(settings)
        # Failures are not remembered, because an unknown id may be the next one to be registered.
        self._reader = lru_cache(maxsize=1024)(self._new_reader)
        warm_up()

    def unframe(self, records: list[Record]) -> tuple[list[Any], Rejections]:
        """Each record's value, as an event or as JSON if it was framed. Raises `RegistryUnavailable`."""
        values: list[Any] = list(map(itemgetter(VALUE), records))
        rows_by_frame = defaultdict(list)
        for row, (value, record) in enumerate(zip(values, records, strict=True)):
            if type(value) is bytes and len(value) <= MAX_RECORD_BYTES:
                if headers := record[HEADERS]:
                    value = values[row] = (dict(headers).get(ID_HEADER) or b"") + value
                if length := _FRAME_LENGTHS.get(value[:1]):
                    rows_by_frame[value[:length]].append(row)
        rejected: Rejections = {}
        for frame, rows in rows_by_frame.items():
            try:
                results = self._reader(frame)([values[row] for row in rows], len(frame))
                preamble = f"not valid for the schema {_schema_id(frame)}: "
            except Undecodable as reason:
                results, preamble = [reason] * len(rows), ""
            for row, result in zip(rows, results, strict=True):
                values[row] = result
                if type(result) is Undecodable:
                    values[row], rejected[row] = {}, ("undecodable", f"{preamble}{result}")
        return values, rejected

    def _new_reader(self, frame: bytes) -> Reader:
        if len(frame) < _FRAME_LENGTHS[frame[:1]]:
            raise Undecodable("the value ends inside its schema id")
        schema = self._schemas.fetch(_schema_id(frame))
        try:
            return _READERS[schema.kind](schema)
        except RegistryUnavailable:
            raise
        except Exception as error:
            raise Undecodable(f"the schema {_schema_id(frame)} cannot be used: {error!r:.300}") from None


@cache
def unframer(settings: RegistrySettings) -> Unframer:
    """One for the process, so that a recovery or another shard asks the registry for nothing twice."""
    return Unframer(settings)


def _schema_id(frame: bytes) -> SchemaId:
    return UUID(bytes=frame[1:]) if frame[0] else int.from_bytes(frame[1:])
