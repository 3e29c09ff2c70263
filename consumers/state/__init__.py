"""The records of the state topic: snapshots and the journal. No I/O."""
