"""Our Avro reader against fastavro, on generated schemas."""

import io
import json
import random
import struct
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import count
from uuid import UUID

import fastavro
import numpy as np
import orjson
import pytest

from consumers.json_twin import json_twin
from consumers.registry.avro import AvroReader
from consumers.registry.errors import Undecodable
from consumers.registry.schemas import WriterSchema

MOMENT = datetime(1969, 7, 20, 20, 17, 40, 123000, UTC)
LEAVES = [
    ("null", [None]),
    ("boolean", [True, False]),
    ("int", [0, -1, 64, 2**31 - 1]),
    ("long", [-(2**63), 2**63 - 1, 300]),
    ("double", [0.1, -1e300, 5e-324, float("nan"), float("-inf")]),
    ("string", ["", "Köln", "x" * 200]),
    ("bytes", [b"", b"\xff\0"]),
    ({"type": "int", "logicalType": "date"}, [date(1900, 2, 3)]),
    ({"type": "int", "logicalType": "time-millis"}, [time(23, 59, 1, 5000)]),
    ({"type": "long", "logicalType": "time-micros"}, [time(0, 0, 0, 1)]),
    ({"type": "long", "logicalType": "timestamp-millis"}, [MOMENT]),
    ({"type": "long", "logicalType": "timestamp-micros"}, [MOMENT]),
    ({"type": "long", "logicalType": "local-timestamp-micros"}, [MOMENT.replace(tzinfo=None)]),
    ({"type": "long", "logicalType": "unheard-of"}, [7]),
    ({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 3}, [Decimal("-1.1"), Decimal(4)]),
    ({"type": "string", "logicalType": "uuid"}, [UUID(int=5)]),
]


def generated(chance, names, depth, kind=None):
    """A schema, and a function that draws values of it."""
    kind = kind or chance.choice(
        ["leaf"] * 4 + ["enum", "fixed"] + ["record", "array", "map", "union"] * (depth < 4)
    )
    name = f"space{depth}.T{next(names)}"
    if kind == "leaf":
        schema, values = chance.choice(LEAVES)
        return schema, lambda: chance.choice(values)
    if kind == "enum":
        return {"type": "enum", "name": name, "symbols": ["A", "B"]}, lambda: chance.choice("AB")
    if kind == "fixed":
        return {"type": "fixed", "name": name, "size": 3}, lambda: chance.randbytes(3)
    if kind == "record":
        parts = {f"f{n}": generated(chance, names, depth + 1) for n in range(chance.randint(0, 6))}
        fields = [{"name": field, "type": schema} for field, (schema, _) in parts.items()]
        return {"type": kind, "name": name, "fields": fields}, lambda: {
            f: draw() for f, (_, draw) in parts.items()
        }
    inner, draw = generated(
        chance, names, depth + 1, chance.choice(["record", "enum"]) if kind == "union" else None
    )
    if kind == "union":
        return ["null", inner, "long"], lambda: chance.choice([None, draw(), 9])
    if kind == "array":
        return {"type": kind, "items": inner}, lambda: [draw() for _ in range(chance.randint(0, 3))]
    return {"type": kind, "values": inner}, lambda: {f"k{n}": draw() for n in range(chance.randint(0, 3))}


def reader_of(schema):
    return AvroReader(WriterSchema("AVRO", json.dumps(schema), {}))


def record_of(kind):
    return {"type": "record", "name": "R", "fields": [{"name": "v", "type": kind}]}


def written(schema, event):
    fastavro.schemaless_writer(payload := io.BytesIO(), schema, event)
    return payload.getvalue()


def test_generated_values_read_as_fastavro_reads_them_whole_or_damaged():
    chance, refused = random.Random(1), 0
    for _ in range(150):
        schema, draw = generated(chance, count(), 0, "record")
        parsed = fastavro.parse_schema(schema)
        values = [written(parsed, draw()) for _ in range(10)]
        cuts = [chance.randint(0, len(value)) for value in values]
        damaged = [
            v[:at] + chance.randbytes(chance.randint(0, 1)) + v[at + 1 :]
            for v, at in zip(values, cuts, strict=True)
        ]
        events = reader_of(schema)(damaged + values, 0)
        assert events[10:] == [
            orjson.loads(json_twin(fastavro.schemaless_reader(io.BytesIO(v), parsed))) for v in values
        ]
        refused += sum(isinstance(event, Undecodable) for event in events)
    assert refused > 300


def test_a_float_is_its_shortest_decimal():
    chance = np.random.default_rng(1)
    singles = (chance.normal(size=5000) * 10.0 ** chance.integers(-8, 12, 5000)).astype(np.float32)
    singles = np.concatenate([singles, singles.round(2), np.float32([0, 1, 1e-3, 1000, 16_777_216])])
    events = reader_of(record_of("float"))([struct.pack("<f", single) for single in singles], 0)
    assert [event["v"] for event in events] == [float(str(single)) for single in singles]


def test_blocks_that_give_their_size_and_a_type_used_twice():
    point = {"type": "record", "name": "a.Point", "fields": [{"name": "x", "type": "long"}]}
    schema = record_of({"type": "array", "items": point})
    schema["fields"].append({"name": "last", "type": "a.Point"})
    (event,) = reader_of(schema)([bytes([3, 4, 2, 4, 2, 6, 0, 8])], 0)
    assert event == {"v": [{"x": 1}, {"x": 2}, {"x": 3}], "last": {"x": 4}}


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (
            {"type": "long", "logicalType": "timestamp-nanos"},
            10**18 + 1500,
            "2001-09-09T01:46:40.000001+00:00",
        ),
        ({"type": "long", "logicalType": "timestamp-millis"}, 2**63 - 1, None),
        (
            {"type": "fixed", "name": "U", "size": 16, "logicalType": "uuid"},
            UUID(int=5).bytes,
            str(UUID(int=5)),
        ),
    ],
)
def test_further_logical_types(kind, value, expected):
    plain = {key: member for key, member in kind.items() if key != "logicalType"}
    assert reader_of(record_of(kind))([written(record_of(plain), {"v": value})], 0) == [{"v": expected}]


def test_a_batch_larger_than_the_buffer_and_a_decimal_past_any_float():
    schema, events = record_of("string"), [{"v": letter * 3_000_000} for letter in "abcdefg"]
    assert reader_of(schema)([written(schema, event) for event in events], 0) == events
    decimal = record_of({"type": "bytes", "logicalType": "decimal", "precision": 9})
    assert isinstance(
        reader_of(decimal)([written(record_of("bytes"), {"v": b"\1" * 999})], 0)[0], Undecodable
    )
