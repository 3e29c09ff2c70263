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


def _refuse_empty_items(*_: Any) -> None:
    raise Undecodable("an array holds items that can have no value")


_FLOAT = {"type": "float", "logicalType": "single"}
# Written as a float32, 0.1 stays 0.1 and does not become 0.10000000149.
LOGICAL_READERS["float-single"] = lambda value, *_: np.float32(value)
# A few bytes could ask for 2**62 of these.
LOGICAL_READERS.update({f"{kind}-empty-item": _refuse_empty_items for kind in ("null", "record", "fixed")})


def avro_reader(schema: WriterSchema) -> Callable[[bytes, int], bytes]:
    """Returns a function from a value, and where its payload starts, to JSON."""
    named: dict[str, Any] = {}
    empty = {"null"}
    for text in [*schema.references.values(), schema.text]:
        parsed = fastavro.parse_schema(_adapted(orjson.loads(text), empty), named)
    read = fastavro.schemaless_reader

    def as_json(value: bytes, start: int) -> bytes:
        payload = BytesIO(value[start:])
        event = read(payload, parsed)
        if payload.read(1):
            raise Undecodable("bytes are left over, so another schema wrote it")
        return json_twin(event)

    return as_json


def _adapted(schema: Any, empty: set[str]) -> Any:
    """The schema with the logical types above. `empty` gathers the names of types that take no bytes."""
    if isinstance(schema, list):
        return [_adapted(member, empty) for member in schema]
    if not isinstance(schema, dict):
        return _FLOAT if schema == "float" else schema
    kind = schema["type"]
    if kind == "record":
        # Reading needs no defaults, and registries take some that fastavro refuses.
        fields = [{"name": one["name"], "type": _adapted(one["type"], empty)} for one in schema["fields"]]
        if all(_type_name(field["type"]) in empty for field in fields):
            empty.add(_type_name(schema))
        return {**schema, "fields": fields}
    if kind == "array":
        items = _adapted(schema["items"], empty)
        if _type_name(items) in empty:
            items = {**(items if isinstance(items, dict) else {"type": "null"}), "logicalType": "empty-item"}
        return {**schema, "items": items}
    if kind == "map":
        return {**schema, "values": _adapted(schema["values"], empty)}
    if kind == "fixed" and not schema["size"]:
        empty.add(_type_name(schema))
    return _FLOAT if kind == "float" else schema


def _type_name(schema: Any) -> str:
    name = schema.get("name", schema["type"]) if isinstance(schema, dict) else schema
    return name.rpartition(".")[2] if isinstance(name, str) else ""
