import os
import pty
import subprocess
from contextlib import suppress
from itertools import islice

from consumers.demo.orders import orders
from tests.harness.command import write_config, write_lines
from tests.harness.service import STREAM_NB


def test_a_bar_shows_on_a_terminal_and_nowhere_else(tmp_path, stream_nb):
    config = write_config(tmp_path, {"learners": {"risk": {"type": "naive_bayes", "label": "fraud"}}})
    file = write_lines(tmp_path / "[red].jsonl", islice(orders(), 2000))
    arguments = ["run", config, "--input", file, "--output", tmp_path]
    assert "Reading" not in stream_nb(*arguments).err

    screen, terminal = pty.openpty()
    shown = b""
    with subprocess.Popen([*STREAM_NB, *arguments], stderr=terminal, env=os.environ | {"TERM": "xterm"}):
        os.close(terminal)
        with suppress(OSError):  # Linux ends a closed terminal with an error
            while text := os.read(screen, 1 << 16):
                shown += text
    os.close(screen)
    assert b"Reading [red].jsonl" in shown and b"100%" in shown and b"2,000 records" in shown
