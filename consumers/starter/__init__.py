"""From a sample of events to a first configuration."""
