"""A shard's side of the checkpoints topic: writing its checkpoints, and reading the commands sent to it."""

import time
from collections.abc import Callable, Iterator
from itertools import islice

from consumers.errors import UserError
from consumers.kafka.browsing import read_range, read_until
from consumers.kafka.client import Client
from consumers.kafka.service.topics import Names
from consumers.pipeline.pipeline import Pipeline
from consumers.records import KEY, VALUE, Outputs
from consumers.state import checkpoints, commands
from consumers.state.checkpoints import CATALOGUE, COMMANDS, MODELS, Entry, Keyed, Schedule
from consumers.state.entries import Positions

# In a backlog, a day of event time can pass each second, and a large model would be written without a pause.
_BYTES_PER_SECOND, _BURST_BYTES = 2 << 20, 32 << 20


def end_of(client: Client, name: str, partition: int) -> int:
    at = (Names(name).checkpoints, partition)
    return client.log_offsets([at], "stable")[at]


def read_catalogue(client: Client, name: str, tick: Callable[[], None] = lambda: None) -> list[Entry]:
    # An open transaction is waited for, since a slot that it fills must not be taken for free.
    ends = client.log_offsets([(Names(name).checkpoints, CATALOGUE)], "end")
    return checkpoints.read_catalogue(read_until(client, name, ends, tick))


class Checkpointing:
    def __init__(self, client: Client, name: str, pipeline: Pipeline, tick: Callable[[], None]) -> None:
        self._client, self._name, self._pipeline, self._tick = client, name, pipeline, tick
        self._topic = Names(name).checkpoints
        self.schedule = Schedule(pipeline, read_catalogue(client, name, tick))
        self._unsent: Iterator[Keyed] | None = None
        self._paid_off = 0.0
        """When all that was written would have gone out at `_BYTES_PER_SECOND`."""

    def next_records(self, most: int) -> list[Keyed]:
        """For the next commit. A large checkpoint takes several, so that none is held up."""
        now = time.monotonic()
        if self._unsent is None and (self._paid_off - now) * _BYTES_PER_SECOND < _BURST_BYTES:
            self._unsent = self.schedule.due(lambda: end_of(self._client, self._name, MODELS))
        records = list(islice(self._unsent or (), most))
        size = sum(len(value or b"") for _, _, value in records)
        self._paid_off = max(self._paid_off, now) + size / _BYTES_PER_SECOND
        if len(records) < most:
            self._unsent = None
        return records

    @property
    def writing(self) -> bool:
        return self._unsent is not None

    def commands_wait(self, positions: Positions, end: int) -> bool:
        return end > positions.offsets[self._topic, COMMANDS]

    def obey(self, positions: Positions) -> Outputs:
        """Carry out the new commands, and move `positions` past them."""
        at, outputs = (self._topic, COMMANDS), Outputs()
        end = end_of(self._client, self._name, COMMANDS)
        start, positions.offsets[at] = min(positions.offsets[at], end), end
        for command in commands.read_commands(
            read_range(self._client, self._name, {at: start}, {at: end}, self._tick)
        ):
            outputs.alerts += commands.obey(
                self._pipeline, command, self.schedule.catalogue, self._load
            ).alerts
        self._pipeline.activity.recent_alerts += filter(None, (alert.value for alert in outputs.alerts))
        return outputs

    def _load(self, entry: Entry) -> bytes:
        at, parts = (self._topic, MODELS), dict.fromkeys(entry.part_keys, b"")
        ends = self._client.log_offsets([at], "end")
        for record in read_range(self._client, self._name, {at: entry.offset}, ends, self._tick):
            if (key := record[KEY]) in parts and isinstance(value := record[VALUE], bytes):
                parts[key] = value
                if key == entry.part_keys[-1] and all(parts.values()):
                    return b"".join(parts.values())
        raise UserError(f"{self._topic} no longer holds that checkpoint.")
