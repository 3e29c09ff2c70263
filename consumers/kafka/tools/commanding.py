"""Sending a command to a deployment's workers, and hearing what became of it."""

import time
from contextlib import closing
from typing import Any

from consumers.config.service import ServiceConfig
from consumers.errors import UserError
from consumers.files.feeding import events_of
from consumers.kafka.browsing import partitions_of
from consumers.kafka.client import Client, insist
from consumers.kafka.service.checkpointing import read_catalogue
from consumers.kafka.service.topics import Names
from consumers.kafka.tools.sending import Outgoing, sender
from consumers.state.checkpoints import COMMANDS, Entry
from consumers.state.commands import Command

ANSWER_SECONDS = 120.0
_POLL_RECORDS, _POLL_SECONDS = 100, 0.2


def catalogue(client: Client, config: ServiceConfig) -> list[Entry]:
    if not partitions_of(client, Names(config.name).checkpoints):
        raise UserError(
            f"{config.name} has no checkpoints or commands until a worker of this release has run."
        )
    return read_catalogue(client, config.name)


def send_command(client: Client, config: ServiceConfig, command: Command) -> list[dict[str, Any]] | None:
    """The alerts with which the shards answer, or None if no worker runs. The command then waits for one."""
    names = Names(config.name)
    alerts = client.log_offsets(partitions_of(client, names.alerts), "stable")
    with sender(client, config.name, [names.checkpoints]) as sending:
        value = command.model_dump_json().encode()
        sending.send([Outgoing(names.checkpoints, value, command.id.encode(), 0, COMMANDS)])
    if not insist(lambda: client.group_size(names.workers_group)):
        return None
    last_kind = f"learning_{command.learning}" if command.learning else "rolled_back"
    answers: list[dict[str, Any]] = []
    deadline = time.monotonic() + ANSWER_SECONDS
    with closing(client.reader(config.name, alerts)) as reader:
        while (done := sum(one["kind"] in (last_kind, "command_failed") for one in answers)) < config.shards:
            if time.monotonic() > deadline:
                raise UserError(
                    f"Only {done} of {config.shards} shards answered in {ANSWER_SECONDS:.0f} s. The command stands, "
                    "and the others will carry it out when they run."
                )
            heard = events_of(reader.poll(_POLL_RECORDS, _POLL_SECONDS))
            answers += [alert for alert in heard if alert.get("command") == command.id]
    return answers
