"""Avro as JSON."""

from collections.abc import Callable
from io import BytesIO
from typing import Any

import fastavro
import numpy as np
import orjson
from fastavro.read import LOGICAL_READERS

from consumers.json_twin import json_twin
from consumers.registry.errors import Undecodable
from consumers.registry.schemas import WriterSchema

_FLOAT = {"type": "float", "logicalType": "single"}
# Written as a float32, 0.1 stays 0.1 and does not become 0.10000000149.
LOGICAL_READERS["float-single"] = lambda value, *_: np.float32(value)


def avro_reader(schema: WriterSchema) -> Callable[[bytes, int], bytes]:
    """Returns a function from a value, and where its payload starts, to JSON."""
    named: dict[str, Any] = {}
    for text in [*schema.references.values(), schema.text]:
        parsed = fastavro.parse_schema(_adapted(orjson.loads(text)), named)
    read = fastavro.schemaless_reader

    def as_json(value: bytes, start: int) -> bytes:
        payload = BytesIO(value[start:])
        event = read(payload, parsed)
        if payload.read(1):
            raise Undecodable("bytes are left over, so another schema wrote it")
        return json_twin(event)

    return as_json


def _adapted(schema: Any) -> Any:
    """The schema with its floats marked, and without defaults: registries take some that fastavro refuses."""
    if isinstance(schema, list):
        return list(map(_adapted, schema))
    if schema == "float" or (isinstance(schema, dict) and schema["type"] == "float"):
        return _FLOAT
    if not isinstance(schema, dict):
        return schema
    inner = {key: _adapted(schema[key]) for key in ("items", "values") if key in schema}
    if "fields" in schema:
        inner["fields"] = [{"name": one["name"], "type": _adapted(one["type"])} for one in schema["fields"]]
    return schema | inner
