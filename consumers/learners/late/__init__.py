"""Late labels in the service: ids, event time, and what is reported."""
