"""The two client libraries behind the interface of `consumers.kafka.client`."""
