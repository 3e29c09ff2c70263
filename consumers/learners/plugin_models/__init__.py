"""River-style models in the service: called one event at a time, and kept from harming anything else."""
