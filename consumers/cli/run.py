"""`stream-nb run`"""

import logging
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from consumers.cli import logs
from consumers.cli.deployment import ConfigArgument, load_deployment
from consumers.cli.file_options import reads_file
from consumers.cli.signals import stop_on_signal
from consumers.cli.wording import counted
from consumers.errors import UserError
from consumers.files.options import ReadOptions

_log = logging.getLogger(__name__)


@reads_file
def run(
    config: ConfigArgument,
    reading: ReadOptions,
    source: Annotated[
        Path | None,
        typer.Option("--input", metavar="FILE", help="Read this file, or - for a pipe, not Kafka."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder for the results of --input, or - to print them."),
    ] = None,
    save_models: Annotated[
        bool, typer.Option("--save-models", help="Also write each model to --output, for `state import`.")
    ] = False,
    log_format: logs.FormatOption = logs.LogFormat.text,
    log_level: logs.LevelOption = logs.LogLevel.info,
) -> None:
    """Run the service on Kafka, or the same pipeline on a file."""
    logs.configure(log_format, log_level, timestamps=source is None)
    if save_models and str(output or "-") == "-":
        raise typer.BadParameter("it needs --input, and a folder as --output", param_hint="--save-models")
    if source is not None and output is not None:
        _run_on_file(config, source, output, reading, save_models)
    elif source is None and output is None:
        _serve(config)
    else:
        raise typer.BadParameter("--input FILE and --output DIR go together")


def _serve(path: Path) -> None:
    stop = stop_on_signal()

    from consumers.status import Status
    from consumers.web.server import serving

    config, _ = load_deployment(path)

    from consumers.kafka.worker import run_worker

    status = Status()
    with serving(status, **dict(config.http)) as url:
        _log.info("Serving the live page, metrics and health checks on %s", url)
        run_worker(config, status, stop)


def _run_on_file(path: Path, file: Path, folder: Path, reading: ReadOptions, save_models: bool) -> None:
    from consumers.cli.progress import progress
    from consumers.config.loading import load_config
    from consumers.files.feeding import feed, wanted_by
    from consumers.files.reading import open_input
    from consumers.files.writing import open_outputs
    from consumers.learners.saved_models import save_all
    from consumers.pipeline.pipeline import Pipeline

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    config = load_config(path, use_kafka=False)
    printing = str(folder) == "-"
    with open_input(file, reading, wanted_by(config)) as source:
        pipeline = Pipeline(config)
        with (
            open_outputs(folder, [source.stat]) as files,
            progress(source, "Reading", shown=not (printing and sys.stdout.isatty())) as blocks,
        ):
            for outputs in feed(pipeline, blocks):
                files.write(outputs)
    if save_models and pipeline.events:
        save_all(pipeline, folder)

    totals = {"prediction": files.predictions, "rule": len(files.rules), "alert": files.alerts}
    written = ", ".join(counted(count, noun) for noun, count in totals.items())
    _log.info(
        "%s gave %s%s.", counted(pipeline.events, "event"), written, "" if printing else f" in {folder}"
    )
    if letter := files.first_dead_letter:
        lost = counted(pipeline.seq - pipeline.events, "record")
        where = "" if printing else f" (see {folder / 'dead-letters.jsonl'})"
        first = f"The first, at {source.position(letter.record)}: {letter.reason}"
        report = f"{lost} could not be used{where}. {first}"
        if not pipeline.events:
            raise UserError(report)
        _log.warning("%s", report)
    elif not pipeline.events:
        _log.warning("%s holds no events.", source.name)
