"""Avro, Protobuf and JSON Schema in Confluent's framing. Only `errors` and `settings` load without the extra."""
