"""Calling `stream-nb` in tests."""

import gc
import json
import logging
import signal
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml

from consumers.cli.main import main


class Result(NamedTuple):
    code: int
    out: str
    err: str

    def json_lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def stream_nb(capfd, monkeypatch):
    """Runs a command in this process, which saves loading the kernels again, and expects the exit `code`."""

    def call(*arguments, code=0):
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        threshold = gc.get_threshold()
        monkeypatch.setattr(sys, "argv", ["stream-nb", *map(str, arguments)])
        monkeypatch.setattr(logging.root, "handlers", [])
        capfd.readouterr()
        try:
            with pytest.raises(SystemExit) as ended:
                main()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
            gc.set_threshold(*threshold)
            logging.captureWarnings(False)
            for name in ("consumers", "stream_nb"):
                logging.getLogger(name).setLevel(logging.NOTSET)
        result = Result(ended.value.code or 0, *capfd.readouterr())
        assert result.code == code, result.err or result.out
        return result

    return call


def write_config(folder, config):
    path = Path(folder, "config.yaml")
    path.write_text(yaml.safe_dump(config, sort_keys=False))
    return path


def write_lines(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]
