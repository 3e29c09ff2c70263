"""Confluent's framing: a version byte and a schema's id, before the payload or in a header."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any
from uuid import UUID

from consumers.pipeline.limits import MAX_RECORD_BYTES, Rejections
from consumers.records import HEADERS, VALUE, Record
from consumers.registry.avro import avro_reader
from consumers.registry.errors import RegistryUnavailable, Undecodable
from consumers.registry.protobuf import protobuf_reader
from consumers.registry.schemas import SchemaId, Schemas, WriterSchema
from consumers.registry.settings import RegistrySettings

ID_HEADER = "__value_schema_id"

Reader = Callable[[bytes, int], bytes]

_FRAME_LENGTHS = {b"\x00": 5, b"\x01": 17}
_READERS: dict[str, Callable[[WriterSchema], Reader]] = {
    "AVRO": avro_reader,
    "PROTOBUF": protobuf_reader,
    "JSON": lambda schema: lambda value, start: value[start:],
}


class Unframer:
    def __init__(self, settings: RegistrySettings) -> None:
        self._schemas = Schemas(settings)
        self._reader = lru_cache(maxsize=1024)(self._new_reader)

    def as_json(self, records: list[Record]) -> tuple[list[Any], Rejections]:
        """Each record's value, as JSON if it was framed. Raises `RegistryUnavailable`."""
        values: list[Any] = []
        rejected: Rejections = {}
        # Only for this batch, because an unknown id may be the next one to be registered.
        unreadable: dict[bytes, str] = {}
        for row, record in enumerate(records):
            value = record[VALUE]
            if type(value) is bytes and len(value) <= MAX_RECORD_BYTES:
                if headers := record[HEADERS]:
                    value = (dict(headers).get(ID_HEADER) or b"") + value
                if length := _FRAME_LENGTHS.get(value[:1]):
                    try:
                        value = self._unframed(value, length, unreadable)
                    except Undecodable as reason:
                        value, rejected[row] = b"{}", ("undecodable", str(reason))
            values.append(value)
        return values, rejected

    def _unframed(self, value: bytes, length: int, unreadable: dict[bytes, str]) -> bytes:
        frame = value[:length]
        if frame in unreadable:
            raise Undecodable(unreadable[frame])
        try:
            read = self._reader(frame)
        except Undecodable as reason:
            unreadable[frame] = str(reason)
            raise
        try:
            return read(value, length)
        except Exception as error:  # Damaged bytes make the readers raise errors of every kind.
            raise Undecodable(f"not valid for the schema {_schema_id(frame)}: {_cause(error)}") from None

    def _new_reader(self, frame: bytes) -> Reader:
        if len(frame) < _FRAME_LENGTHS[frame[:1]]:
            raise Undecodable("the value ends inside its schema id")
        schema = self._schemas.fetch(_schema_id(frame))
        try:
            return _READERS[schema.kind](schema)
        except RegistryUnavailable:
            raise
        except Exception as error:
            raise Undecodable(f"the schema {_schema_id(frame)} cannot be used: {_cause(error)}") from None


@cache
def unframer(settings: RegistrySettings) -> Unframer:
    """One for the process, so that a recovery or another shard asks the registry for nothing twice."""
    return Unframer(settings)


def _schema_id(frame: bytes) -> SchemaId:
    return UUID(bytes=frame[1:]) if frame[0] else int.from_bytes(frame[1:])


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, Undecodable) else f"{type(error).__name__}: {error}"[:300]
