"""`stream-nb run`"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from consumers.cli import logs
from consumers.cli.signals import stop_on_signal
from consumers.errors import UserError


def run(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="The YAML configuration.")],
    log_format: logs.FormatOption = logs.LogFormat.text,
    log_level: logs.LevelOption = logs.LogLevel.info,
) -> None:
    """Run the service on Kafka, or the same pipeline on a file."""
    logs.configure(log_format, log_level, timestamps=True)
    _serve(config)


def _serve(path: Path) -> None:
    stop = stop_on_signal()

    from consumers.config.loading import load_config
    from consumers.status import Status
    from consumers.web.server import serving

    config = load_config(path)
    if config.kafka is None:
        raise UserError(
            f"{path} has no `kafka` section. Add one, or run on a file with --input and --output."
        )

    from consumers.kafka.worker import run_worker

    status = Status()
    with serving(status, config.http.host, config.http.port) as url:
        logging.getLogger(__name__).info("Serving metrics and health checks on %s", url)
        run_worker(config, status, stop)
