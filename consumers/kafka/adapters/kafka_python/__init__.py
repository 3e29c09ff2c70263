"""kafka-python, which is pure Python."""
