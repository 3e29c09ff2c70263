"""Changing a deployment's state from outside the workers' group.

A running worker is fenced, fails its next commit, and recovers from the changed state.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from consumers.config.service import ServiceConfig
from consumers.kafka.client import Client
from consumers.kafka.positions import Resume, starting_positions
from consumers.kafka.shard import Shard
from consumers.kafka.topics import Layout
from consumers.records import Outputs
from consumers.state.entries import Partition


@contextmanager
def taken_over(client: Client, config: ServiceConfig, layout: Layout, index: int) -> Iterator[Shard]:
    """The shard, fenced. Call `recover`, change it, and call `save_change`."""
    with closing(Shard(client, config, layout, index)) as shard:
        shard.take_over()
        yield shard
        shard.finish()


def resume(
    client: Client, config: ServiceConfig, layout: Layout, how: Resume
) -> dict[Partition, tuple[int | None, int]]:
    """Accept a break in the input, and keep the models. Gives each offset that moved, before and after."""
    moved: dict[Partition, tuple[int | None, int]] = {}
    for index in range(config.shards):
        with taken_over(client, config, layout, index) as shard:
            shard.recover()
            before = shard.positions.offsets
            shard.positions = starting_positions(client, config, layout, index, shard.positions, how)
            shard.save_change(Outputs())
            after = shard.positions.offsets.items()
            moved |= {at: (before.get(at), offset) for at, offset in after if before.get(at) != offset}
    return moved
