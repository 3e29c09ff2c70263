"""Changing the number of shards of a stopped deployment, in one transaction."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import islice

from consumers.config.service import ServiceConfig
from consumers.errors import UserError
from consumers.kafka.browsing import partitions_of, read_range
from consumers.kafka.client import Client
from consumers.kafka.service.gathering import in_turn
from consumers.kafka.service.label_placement import check_label_placement
from consumers.kafka.service.recovery import read_shard
from consumers.kafka.service.shard import Shard
from consumers.kafka.service.topics import Layout, Names, await_topics, check_sharing, create_topic
from consumers.kafka.service.transactions import TIMEOUT_SECONDS, Committer, Transaction
from consumers.kafka.tools.maintenance import layout_without_workers
from consumers.metrics.loop import LoopMetrics
from consumers.pipeline.pipeline import Pipeline
from consumers.records import PARTITION, Outputs, Partition
from consumers.state import parts
from consumers.state.entries import Positions, Snapshot
from consumers.state.resharding import Homes, Move, resharded
from consumers.wording import counted

_FIRST_SPAN, _RECORDS_AT_ONCE = 10_000, 20_000


def reshard(client: Client, config: ServiceConfig, agree: Callable[[list[str]], None]) -> bool:
    """`agree` is told the plan, and may raise. False if the deployment has that number already."""
    names = Names(config.name)
    if not partitions_of(client, names.state) or (first := read_shard(client, config, 0)) is None:
        raise UserError(f"{config.name} has no state yet, so it can start with any number of shards.")
    if first.shards == config.shards:
        return False
    before = config.model_copy(update={"shards": first.shards})
    del first  # its models may be large, and are loaded again below
    layout = layout_without_workers(client, before)
    check_sharing(config, layout.inputs, None)
    check_label_placement(client, config, layout, {})
    move = Move(
        before.shards, config.shards, max(layout.inputs[name].partitions for name in config.input.topics)
    )
    with ExitStack() as stack:
        shards = [
            stack.enter_context(closing(Shard(client, before, layout, index))) for index in layout.served
        ]
        outputs = _recover(client, layout, shards)
        _check_none_set_aside([shard.pipeline for shard in shards])
        old = [shard.pipeline for shard in shards[: move.old]]
        homes = list(map(Homes, old))
        for index in (index for index in range(move.old) if len(move.targets(index)) > 1):
            _find(client, config.name, homes[index], shards[index].positions, layout.partitions(index))
        agree([*_plan(move, homes), *_unread_input(client, layout, shards)])
        # The topic outlasts a time with one shard, and wherever it is, several shards have a gathering one.
        gathering = shards[-1].pipeline if partitions_of(client, names.partials) else None
        new = list(resharded(old, gathering, homes, config, move))
        for shard in shards:
            shard.confirm_ownership()
    _store(client, config, new, [shard.positions for shard in shards[: move.old]], outputs)
    return True


def _recover(client: Client, layout: Layout, shards: list[Shard]) -> Outputs:
    """Put the shards under their configuration, and let each take all that the others have sent it."""
    outputs, sent = Outputs(), list[list[tuple[bytes, bytes]]]()
    for index, shard in enumerate(shards):
        shard.take_over()
        if not shard.recover() and index < layout.shards:
            raise UserError(
                f"Shard {index} has no state yet. Run the workers once with `shards: {layout.shards}`."
            )
        changes = shard.pipeline.reconfigure(shard.config)
        outputs.rules += changes.rules
        sent.append(changes.partials)
        if heard := layout.heard_by(index):
            starts = client.log_offsets(heard, "start")
            starts = {at: max(start, shard.positions.offsets.get(at, 0)) for at, start in starts.items()}
            shard.pipeline.process(
                list(read_range(client, shard.config.name, starts, client.log_offsets(heard, "end")))
            )
    if topic := layout.partials:
        lanes = layout.partitions(layout.shards)
        starts = client.log_offsets(lanes, "start") | shards[-1].positions.offsets
        unread = list(
            read_range(client, topic, {at: starts[at] for at in lanes}, client.log_offsets(lanes, "end"))
        )
        unread += [(0, topic, n, 0, key, value, None) for n, own in enumerate(sent) for key, value in own]
        outputs.add(shards[-1].pipeline.process(in_turn(unread)))
    return outputs


def _check_none_set_aside(pipelines: list[Pipeline]) -> None:
    """Copies of such a learner would each hold all its baskets and waiting events."""
    if name := min((name for pipeline in pipelines for name in pipeline.set_aside), default=None):
        raise UserError(
            f"The state holds the learner {name}, which the configuration lacks. Put it back, or discard it with "
            f"`stream-nb state reset CONFIG --learner {name}` under the old `shards`. Nothing was changed."
        )


def _find(
    client: Client, group: str, homes: Homes, positions: Positions, partitions: list[Partition]
) -> None:
    """Read back from the shard's positions, in ever longer steps, until all is found or the topic ends."""
    firsts, span = client.log_offsets(partitions, "start"), _FIRST_SPAN
    ends = {at: positions.offsets[at] for at in partitions if at in positions.offsets}
    while homes.unknown and (ends := {at: end for at, end in ends.items() if end > firsts[at]}):
        starts = {at: max(end - span, firsts[at]) for at, end in ends.items()}
        for at, start in starts.items():
            records = read_range(client, group, {at: start}, ends)
            while some := list(islice(records, _RECORDS_AT_ONCE)):
                homes.see(some, some[0][PARTITION])
        ends, span = starts, 2 * span


def _plan(move: Move, homes: list[Homes]) -> list[str]:
    lines = [
        f"Shard {shard} reads {counted(len(range(shard, move.partitions, move.new)), 'partition')}, "
        f"and starts from the models of shard {move.sources(shard)[0]}."
        for shard in range(move.new)
    ]
    held = sum((one.held for one in homes), Counter[str]())
    lost = sum((one.unknown for n, one in enumerate(homes) if len(move.targets(n)) > 1), Counter[str]())
    for name, count in held.items():
        lines.append(
            f"{name}: {count - lost[name]:,} waiting events, labels or baskets follow their partitions."
        )
        if lost[name]:
            lines.append(f"{name}: {lost[name]:,} are dropped, since the input no longer holds them.")
    return lines


def _unread_input(client: Client, layout: Layout, shards: list[Shard]) -> Iterator[str]:
    """All that was sent is gathered now, so a shard that is behind is no longer waited for."""
    unread = sum(
        end - shards[index].positions.offsets.get(at, 0)
        for index in range(layout.shards if layout.partials else 0)
        for at, end in client.log_offsets(layout.partitions(index), "stable").items()
    )
    if unread > 0:
        yield (
            f"The input has {counted(unread, 'unread record')}. If one shard is behind another, its baskets and "
            "counts up to that point will be late. To avoid that, let the workers catch up first."
        )


def _store(
    client: Client, config: ServiceConfig, new: list[Pipeline], before: list[Positions], outputs: Outputs
) -> None:
    """A snapshot counts only with its last part, and those of all shards are committed together."""
    names, era = Names(config.name), secrets.token_hex(4)
    if len(partitions_of(client, names.state)) < len(new):
        client.grow_topic(names.state, len(new))
        client.log_offsets([(names.state, len(new) - 1)], "end")  # Waits until the brokers know of it.
    layout = await_topics(client, config)
    state = partitions_of(client, names.state)
    if len(state) > len(new) > 1 and not layout.seats:
        create_topic(client, config, layout.inputs, names.seats(config.shards))
    old_ends = client.log_offsets(state, "stable")
    last_parts = []
    with ExitStack() as stack:
        committers = [
            stack.enter_context(closing(Committer(client, names, layout, n, LoopMetrics(), TIMEOUT_SECONDS)))
            for _, n in state
        ]
        for index, (committer, snapshot) in enumerate(
            zip(committers, _snapshots(client, config, layout, new, before), strict=False)
        ):
            committer.fence()
            for part in parts.cut(parts.SNAPSHOT, era, snapshot.pipeline["seq"], snapshot.packed()):
                if parts.is_last(part):
                    last_parts.append((index, part))
                else:
                    committer.commit(Transaction(state=[part]), lambda *_: None)
            committer.wait()
        committers[0].commit(Transaction([outputs], elsewhere=last_parts), lambda *_: None)
        committers[0].wait()
        for committer, at in zip(committers, state, strict=True):
            committer.trim(old_ends[at])
            committer.wait(for_trimming=True)


def _snapshots(
    client: Client, config: ServiceConfig, layout: Layout, new: list[Pipeline], before: list[Positions]
) -> Iterator[Snapshot]:
    """One for every partition of the state topic, so that each spare one too refuses the old number."""
    offsets = {at: offset for one in reversed(before) for at, offset in one.offsets.items()}
    ids = {topic: known for one in before for topic, known in one.topic_ids.items()}
    ids |= {name: layout.own[name].id for name in filter(None, [layout.partials, layout.shared_labels])}
    for pipeline in new:
        kept = {
            at: offset
            for at, offset in offsets.items()
            if at[0] not in layout.inputs or at[1] % config.shards == pipeline.shard
        }
        if pipeline.shard == config.shards:  # all that was sent has been gathered
            kept |= client.log_offsets(layout.partitions(pipeline.shard), "end")
        if heard := layout.heard_by(pipeline.shard):
            kept |= client.log_offsets(heard, "end")
        # Without the id, a shard greets the gathering one as it starts.
        known = {
            topic: one
            for topic, one in ids.items()
            if topic != layout.partials or pipeline.shard == config.shards
        }
        yield Snapshot(pipeline.to_state(), Positions(kept, known), config.shards)
    spare = Pipeline(config.model_copy(update={"learners": {}})).to_state()
    while True:
        yield Snapshot(spare, Positions(), config.shards)
