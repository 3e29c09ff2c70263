"""What the page plots over time. It is bounded, lives in memory, and is no part of the state."""

from collections import deque
from typing import Any, NamedTuple

RECENT_POINTS = 600
OLDER_POINTS = 720
OLDER_EVERY_SECONDS = 30
RULES_FOLLOWED = 3000
POINTS_PER_RULE = 60


class Point(NamedTuple):
    time: float
    json: bytes


class Timeline:
    """Every recent point, and a thinned-out six hours before them."""

    def __init__(self) -> None:
        self._recent: deque[Point] = deque()
        self._older: deque[Point] = deque(maxlen=OLDER_POINTS)

    def add(self, point: Point) -> None:
        self._recent.append(point)
        if len(self._recent) > RECENT_POINTS:
            old = self._recent.popleft()
            if not self._older or old.time - self._older[-1].time >= OLDER_EVERY_SECONDS:
                self._older.append(old)

    def points(self) -> tuple[Point, ...]:
        return (*self._older, *self._recent)


RulePoint = tuple[float, float | None, float | None, float | None]
"""Time, support, confidence and lift. The figures are None from when the rule was no longer listed."""


class RuleHistory:
    """The published figures of the strongest rules. One thread writes; readers get values that never change."""

    def __init__(self) -> None:
        self._points: dict[str, tuple[RulePoint, ...]] = {}
        self._listed: dict[str, int] = {}
        """The `seq` at which each rule of the last listing was published."""

    def see(self, rules: list[dict[str, Any]], now: float) -> None:
        before, self._listed = self._listed, {rule["id"]: rule["seq"] for rule in rules}
        for rule in rules:
            if before.get(rule["id"]) != rule["seq"]:
                self._add(rule["id"], (now, rule["support"], rule["confidence"], rule["lift"]))
        for gone in before.keys() - self._listed.keys():
            self._add(gone, (now, None, None, None))
        if (excess := len(self._points) - max(RULES_FOLLOWED, len(rules))) > 0:
            unlisted = sorted(
                self._points.keys() - self._listed.keys(), key=lambda id: self._points[id][-1][0]
            )
            for gone in unlisted[:excess]:
                del self._points[gone]

    def _add(self, rule_id: str, point: RulePoint) -> None:
        self._points[rule_id] = (*self.of(rule_id)[1 - POINTS_PER_RULE :], point)

    def of(self, rule_id: str) -> tuple[RulePoint, ...]:
        return self._points.get(rule_id, ())
