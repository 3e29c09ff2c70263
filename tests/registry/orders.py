"""The same orders as JSON, Avro, Protobuf and JSON Schema, written by Confluent's own serializers."""

import base64
import json
import random
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache

from confluent_kafka.schema_registry import Schema, SchemaReference, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory, text_format

AVRO_PLACE = {
    "type": "record",
    "name": "geo.Place",
    "fields": [{"name": "city", "type": "string"}, {"name": "km", "type": "float"}],
}
AVRO_FIELDS = {
    "id": "long",
    "at": {"type": "long", "logicalType": "timestamp-millis"},
    "day": {"type": "int", "logicalType": "date"},
    "price": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    "count": "long",
    "gift": "boolean",
    "channel": {"type": "enum", "name": "Channel", "symbols": ["WEB", "SHOP"]},
    "coupon": ["null", "string", "long"],
    "rating": ["null", "float"],
    "place": "geo.Place",
    "tags": {"type": "array", "items": "string"},
    "extras": {"type": "map", "values": "long"},
    "token": "bytes",
    "user": {"type": "string", "logicalType": "uuid"},
    "fraud": ["null", "boolean"],
}
PROTO_PLACE = """name: "geo/place.proto" package: "geo" syntax: "proto3"
message_type { name: "Place"
  field { name: "city" number: 1 type: TYPE_STRING } field { name: "km" number: 2 type: TYPE_FLOAT } }"""
PROTO_ORDER = """name: "order.proto" package: "shop" syntax: "proto3"
dependency: ["geo/place.proto", "google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto",
             "google/type/date.proto", "confluent/type/decimal.proto"]
enum_type { name: "Channel" value { name: "WEB" number: 0 } value { name: "SHOP" number: 1 } }
message_type { name: "First" field { name: "n" number: 1 type: TYPE_INT32 } }
message_type { name: "Events" nested_type { name: "Refund" } nested_type { name: "Order"
  field { name: "id" number: 1 type: TYPE_INT64 }
  field { name: "at" number: 2 type_name: ".google.protobuf.Timestamp" }
  field { name: "day" number: 3 type_name: ".google.type.Date" }
  field { name: "price" number: 4 type_name: ".confluent.type.Decimal" }
  field { name: "count" number: 5 type: TYPE_SINT64 }
  field { name: "gift" number: 6 type: TYPE_BOOL }
  field { name: "channel" number: 7 type_name: ".shop.Channel" }
  field { name: "coupon" number: 8 type: TYPE_STRING oneof_index: 0 proto3_optional: true }
  field { name: "rating" number: 9 type_name: ".google.protobuf.FloatValue" }
  field { name: "place" number: 10 type_name: ".geo.Place" }
  field { name: "tags" number: 11 type: TYPE_STRING label: LABEL_REPEATED }
  field { name: "extras" number: 12 type_name: "ExtrasEntry" label: LABEL_REPEATED }
  field { name: "token" number: 13 type: TYPE_BYTES }
  field { name: "user" number: 14 type: TYPE_STRING }
  field { name: "fraud" number: 15 type: TYPE_BOOL oneof_index: 1 proto3_optional: true }
  oneof_decl { name: "_coupon" } oneof_decl { name: "_fraud" }
  nested_type { name: "ExtrasEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type: TYPE_INT64 } } } }"""


def orders(count):
    """Rich in zeros, which Protobuf does not send, and in missing fields."""
    chance, made = random.Random(1), []
    for n in range(count):
        fraud = chance.random() < 0.3
        order = {
            "id": 2**60 + n,
            "at": (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(milliseconds=1500 * n)).isoformat(),
            "day": f"2026-01-0{chance.randint(1, 3)}",
            "price": chance.randint(-100, 9000 + 9000 * fraud) / 100,
            "count": chance.randint(0, 1 + fraud),
            "gift": chance.random() < 0.2 + 0.5 * fraud,
            "channel": chance.choice(["WEB", "SHOP"]),
            "coupon": chance.choice([None, "", "SPRING"]),
            "rating": chance.choice([None, 0.0, 0.1, 4.7]),
            "place": {"city": chance.choice(["", "Köln", "Oslo"]), "km": chance.randint(0, 99) / 10},
            "tags": chance.sample(["a", "b", "c"], chance.randint(0, 2)),
            "extras": {name: chance.randint(0, 2) for name in "xy"[: chance.randint(0, 2)]},
            "token": base64.b64encode(bytes([255, n % 3])).decode(),
            "user": str(uuid.UUID(int=n % 4)),
            "fraud": None if n % 7 == 0 else fraud,
        }
        made.append({name: value for name, value in order.items() if value is not None})
    return made


def _avro(client, settings):
    client.register_schema("place", Schema(json.dumps(AVRO_PLACE), "AVRO"))
    fields = [{"name": name, "type": kind} for name, kind in AVRO_FIELDS.items()]
    text = json.dumps({"type": "record", "name": "Order", "fields": fields})

    def typed(order, _):
        return order | {
            "at": datetime.fromisoformat(order["at"]),
            "day": date.fromisoformat(order["day"]),
            "price": Decimal(str(order["price"])),
            "token": base64.b64decode(order["token"]),
        }

    schema = Schema(text, "AVRO", [SchemaReference("geo.Place", "place", 1)])
    serializer = AvroSerializer(client, schema, conf=settings)
    return lambda order, context: serializer(typed(order, context), context)


@cache
def _pool():
    # The serializer's module has put the standard files into this pool.
    pool = descriptor_pool.Default()
    for text in (PROTO_PLACE, PROTO_ORDER):
        pool.AddSerializedFile(
            text_format.Parse(text, descriptor_pb2.FileDescriptorProto()).SerializeToString()
        )
    return pool


def message_class(name):
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(name))


def _protobuf(client, settings):
    kind = message_class("shop.Events.Order")
    serializer = ProtobufSerializer(kind, client, settings)

    def write(order, context):
        cents = round(order["price"] * 100).to_bytes(3, signed=True)
        day = dict(zip(("year", "month", "day"), map(int, order["day"].split("-")), strict=True))
        typed = order | {"day": day, "price": {"value": base64.b64encode(cents).decode(), "scale": 2}}
        return serializer(json_format.ParseDict(typed, kind()), context)

    return write


def _json_schema(client, settings):
    return JSONSerializer(json.dumps({"title": "Order", "type": "object"}), client, conf=settings)


FORMATS = {"avro": _avro, "protobuf": _protobuf, "json-schema": _json_schema}


def serializer_settings(id_in_header=False):
    settings = {"subject.name.strategy.type": "TOPIC"}
    return settings | ({"schema.id.serializer": header_schema_id_serializer} if id_in_header else {})


def framed(registry, form, events, id_in_header=False):
    """Each event's value and headers."""
    write = FORMATS[form](registry.client, serializer_settings(id_in_header))
    contexts = [SerializationContext(form, MessageField.VALUE, []) for _ in events]
    return [(write(event, at), at.headers or None) for event, at in zip(events, contexts, strict=True)]
