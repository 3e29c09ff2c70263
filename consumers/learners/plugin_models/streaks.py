"""Making a long run of failures cheap. Each would otherwise cost a rebuild of the model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from traceback import walk_tb
from typing import Any

from consumers.errors import UserError

LONG = 10
LONGEST_UNCHECKED = 1000

NOT_FAILURES = (KeyboardInterrupt, SystemExit, UserError)
"""Anything else is the model's failure: a panic in Rust is no `Exception`."""


@dataclass
class _Streak:
    length: int = 0
    next_check: int = 0
    causes: set[object] = field(default_factory=set)


class Streaks:
    """While a step keeps failing, the copy that the last failure spoilt takes the calls first.

    If it raises as the model did, the model is spared. The model still gets a call now and then, in case the
    copy fails only because it is spoilt.
    """

    def __init__(self) -> None:
        self.by_step: dict[str, _Streak] = {}
        self._spoilt: Any = None

    def failed(self, step: str, error: BaseException, spoilt: Any) -> None:
        streak = self.by_step.setdefault(step, _Streak())
        streak.length += 1
        streak.causes.add(_cause(error))
        if streak.length >= LONG:
            streak.next_check = streak.length + min(streak.length, LONGEST_UNCHECKED)
            self._spoilt = spoilt

    def succeeded(self, step: str, call: Callable[[Any], Any]) -> None:
        """The copy follows the model, which may only have been unable to answer until it had learned."""
        self.by_step.pop(step, None)
        if not self.by_step or self._error_of(call):
            self._spoilt = None

    def repeated(self, step: str, call: Callable[[Any], Any]) -> BaseException | None:
        """The error, if the call fails as the last ones did. Otherwise the model must take it."""
        streak = self.by_step.get(step)
        if streak is None or streak.length >= streak.next_check:
            return None
        if (error := self._error_of(call)) and _cause(error) in streak.causes:
            streak.length += 1
            return error
        self._spoilt = None
        return None

    def _error_of(self, call: Callable[[Any], Any]) -> BaseException | None:
        try:
            if self._spoilt is not None:
                call(self._spoilt)
        except NOT_FAILURES:
            raise
        except BaseException as error:
            return error
        return None


def _cause(error: BaseException) -> object:
    """Its type and the line that raised it. The text may quote the event."""
    *_, (frame, line) = walk_tb(error.__traceback__)
    return type(error), frame.f_code, line
