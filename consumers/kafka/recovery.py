"""Reading a shard's state back from Kafka."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing

from consumers.config.service import ServiceConfig
from consumers.kafka.client import Client, KafkaFailure
from consumers.kafka.topics import Names
from consumers.records import Record
from consumers.state.entries import Partition
from consumers.state.restore import Restored, restore

_SILENT_SECONDS = 30.0


def read_partition(
    client: Client,
    group: str,
    partition: Partition,
    end: int | None = None,
    tick: Callable[[], None] = lambda: None,
) -> Iterator[Record]:
    """The committed records from the start of the log up to `end`, or all that there are now."""
    position = client.log_offsets([partition], "start")[partition]
    end = client.log_offsets([partition], "stable")[partition] if end is None else end
    with closing(client.reader(group, {partition: position})) as reader:
        deadline = time.monotonic() + _SILENT_SECONDS
        while position < end:
            tick()
            yield from (record for record in reader.poll(500, 0.1) if record[3] < end)
            if (reached := reader.progress()[partition].position) > position:
                position, deadline = reached, time.monotonic() + _SILENT_SECONDS
            elif time.monotonic() > deadline:
                raise KafkaFailure(f"reading {partition[0]} stalled at offset {position} of {end}")


def read_shard(
    client: Client,
    config: ServiceConfig,
    shard: int,
    end: int | None = None,
    tick: Callable[[], None] = lambda: None,
) -> Restored | None:
    """The shard as of its last commit. Without the `end` of a barrier, its owner may be further already."""
    partition = (Names(config.name).state, shard)
    return restore(lambda: read_partition(client, config.name, partition, end, tick), config, shard, tick)
