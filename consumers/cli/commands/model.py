"""`stream-nb model`"""

import json
import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from consumers.cli.deployment import ConfigArgument, deployed
from consumers.cli.options import JsonOption, one_of, takes
from consumers.errors import UserError
from consumers.wording import printable

if TYPE_CHECKING:
    from consumers.config.service import ServiceConfig

model = typer.Typer(
    name="model",
    help="Roll a classifier back, or pause its learning, while it answers.",
    no_args_is_help=True,
)

OneClassifier = Annotated[str | None, takes("NAME", "Needed if there are several classifiers.")]


@model.command()
def checkpoints(
    path: ConfigArgument,
    learner: Annotated[str | None, takes("NAME", "Only this learner's.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the models that a classifier can go back to."""
    from consumers.kafka.tools.commanding import catalogue
    from consumers.state.commands import written

    with deployed(path) as (client, config):
        name = learner and _classifier(config, learner)
        entries = [entry for entry in catalogue(client, config) if name in (None, entry.learner)]
    for entry in sorted(entries, key=lambda entry: (entry.learner, entry.shard, entry.time)):
        if as_json:
            print(json.dumps(entry.model_dump(include={"learner", "shard", "time", "version", "size"})))
        else:
            what = f"{entry.learner}  shard {entry.shard}  model {entry.version}  {entry.size / 1e6:.2f} MB"
            print(printable(f"{written(entry.time)}  {what}"))
    if not (entries or as_json):
        print("There is no checkpoint yet. The first is taken once a classifier has learned a label.")


@model.command()
def rollback(
    path: ConfigArgument,
    to: Annotated[str, takes("TIME", "An event time, in ISO 8601 or since the epoch.")],
    learner: OneClassifier = None,
    pause: Annotated[
        bool, typer.Option("--pause", help="Also pause its learning, in the same step.")
    ] = False,
) -> None:
    """Go back to the last checkpoint from that time or before. Waiting events and counters are kept."""
    from consumers.pipeline.event_time import epoch_milliseconds

    if (time := epoch_milliseconds(to)) is None:
        raise typer.BadParameter("give a time such as 2026-03-01T09:30:00Z", param_hint="--to")
    _command(path, learner, back_to=time, learning="paused" if pause else None)


@model.command()
def pause(path: ConfigArgument, learner: OneClassifier = None) -> None:
    """Learn no label until `resume`. Events are still answered, and labels still scored."""
    _command(path, learner, learning="paused")


@model.command()
def resume(path: ConfigArgument, learner: OneClassifier = None) -> None:
    """Learn again, from the next label on."""
    _command(path, learner, learning="resumed")


def _command(path: Path, learner: str | None, **what: Any) -> None:
    from consumers.kafka.tools.commanding import catalogue, send_command
    from consumers.state.commands import Command, last_before

    with deployed(path) as (client, config):
        command = Command(id=secrets.token_hex(6), learner=_classifier(config, learner), **what)
        entries = catalogue(client, config)
        if command.back_to is not None:  # so that no shard goes back unless all can
            for shard in range(config.shards):
                last_before(entries, command.learner, shard, command.back_to)
        answers = send_command(client, config, command)
    if answers is None:
        print("No worker is running. The next one will do this before it answers any event.")
    for answer in answers or ():
        print(printable(f"Shard {answer['shard']}: {answer['message']}"))
    if any(answer["kind"] == "command_failed" for answer in answers or ()):
        raise UserError("The command failed on the shards named above.")


def _classifier(config: "ServiceConfig", chosen: str | None) -> str:
    return one_of([name for name, section in config.learners.items() if section.role == "classifier"], chosen)
