"""Running the pipeline on Kafka, exactly once."""
