"""confluent-kafka, which wraps librdkafka."""
