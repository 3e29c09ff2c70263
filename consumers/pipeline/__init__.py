"""Records in, records out, with no I/O. Kafka, files, the demo and recovery all drive it."""
