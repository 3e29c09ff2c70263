"""The files that a run writes in place of the output topics."""

import base64
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import orjson

from consumers.errors import UserError
from consumers.records import VALUE, DeadLetter, Outputs, source_of

FILE_NAMES = ("predictions.jsonl", "rules.jsonl", "alerts.jsonl", "dead-letters.jsonl")

_log = logging.getLogger(__name__)


class OutputFiles:
    def __init__(
        self, predictions: IO[bytes], rules: IO[bytes], alerts: IO[bytes], dead_letters: IO[bytes] | None
    ) -> None:
        self._predictions, self._rules, self._alerts = predictions, rules, alerts
        self._dead_letters = dead_letters
        self.rules: dict[bytes, bytes] = {}
        """What the compacted topic would hold."""
        self.predictions = self.alerts = 0

    def write(self, outputs: Outputs) -> None:
        _write_lines(self._predictions, outputs.predictions)
        _write_lines(self._alerts, [alert.value for alert in outputs.alerts if alert.value])
        self.predictions += len(outputs.predictions)
        self.alerts += len(outputs.alerts)
        for _, key, rule in outputs.rules:
            if rule is None:
                self.rules.pop(key, None)
            else:
                self.rules[key] = rule
        letters = list(map(dead_letter_line, outputs.dead_letters))
        if self._dead_letters is not None:
            _write_lines(self._dead_letters, letters)
        else:
            for letter in letters:
                _log.warning("Dead letter: %s", letter.decode())

    def write_rules(self) -> None:
        _write_lines(self._rules, [rule for _, rule in sorted(self.rules.items())])


@contextmanager
def open_outputs(folder: Path, inputs: Iterable[os.stat_result]) -> Iterator[OutputFiles]:
    """For "-", everything goes to standard output but the dead letters, which are logged."""
    with ExitStack() as stack:
        if str(folder) == "-":
            files = OutputFiles(sys.stdout.buffer, sys.stdout.buffer, sys.stdout.buffer, None)
        else:
            if folder.exists() and not folder.is_dir():
                raise UserError(f"{folder} is a file, and --output takes a folder.")
            paths = [folder / name for name in FILE_NAMES]
            refuse_to_overwrite(paths, inputs)
            folder.mkdir(parents=True, exist_ok=True)
            files = OutputFiles(*(stack.enter_context(path.open("wb")) for path in paths))
        stack.callback(files.write_rules)  # after an interruption too, so that the files agree
        yield files


def refuse_to_overwrite(paths: list[Path], inputs: Iterable[os.stat_result]) -> None:
    for stat in inputs:
        for path in paths:
            if path.exists() and os.path.samestat(path.stat(), stat):
                raise UserError(f"{path} is the input and would be overwritten. Choose another --output.")


def _write_lines(file: IO[bytes], lines: list[bytes]) -> None:
    if lines:
        file.write(b"\n".join([*lines, b""]))
        file.flush()


def dead_letter_line(letter: DeadLetter) -> bytes:
    line = {
        "seq": letter.seq,
        "source": source_of(letter.record),
        "kind": letter.kind,
        "reason": letter.reason,
    }
    value: Any = letter.record[VALUE]
    return orjson.dumps(line | as_text("value", value))


def as_text(name: str, content: bytes | None) -> dict[str, str | None]:
    """Bytes for JSON: as text under `name`, or in base64 under `name`_base64 if they are not UTF-8."""
    try:
        return {name: None if content is None else content.decode()}
    except UnicodeDecodeError as error:
        return {f"{name}_base64": base64.b64encode(error.object).decode()}


def from_text(name: str, line: dict[str, Any]) -> bytes | None:
    """The reverse of `as_text`. Someone who corrected the line may have written the value as an object."""
    if f"{name}_base64" in line:
        return base64.b64decode(line[f"{name}_base64"], validate=True)
    content = line.get(name)
    return (
        content.encode() if isinstance(content, str) else None if content is None else orjson.dumps(content)
    )
