"""One shard as the page sees it: copied between two batches, and encoded once for all browsers."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from consumers.web.history import Point, RuleHistory, Timeline
from consumers.web.loop_figures import LoopFigures
from consumers.web.replies import as_json

if TYPE_CHECKING:
    from consumers.pipeline.pipeline import Pipeline

CLASSES_SHOWN = 10
VARIABLES_SHOWN = 100
PATIENCE_SECONDS = 5.0


@contextmanager
def between_batches(pipeline: "Pipeline") -> Iterator[None]:
    """Holds the pipeline still. Raises `TimeoutError` if a batch does not end."""
    if not pipeline.lock.acquire(timeout=PATIENCE_SECONDS):
        raise TimeoutError
    try:
        yield
    finally:
        pipeline.lock.release()


class Frame(NamedTuple):
    parts: dict[tuple[str, str], bytes]
    """JSON by event type and learner."""
    points: tuple[Point, ...]


class ShardView:
    def __init__(self) -> None:
        self.frame = Frame({}, ())
        self.rule_history = RuleHistory()
        self.sampled_at = -math.inf
        self._timeline = Timeline()
        self._events: int | None = None

    def sample(self, pipeline: "Pipeline", loop: LoopFigures) -> None:
        with between_batches(pipeline):
            tick, events, config = time.monotonic(), pipeline.events, pipeline.config
            views = {name: learner.view() for name, learner in pipeline.learners.items()}
            activity = pipeline.activity
            alerts, letters = list(activity.recent_alerts), list(activity.recent_dead_letters)
            totals = {
                "name": config.name,
                "shard": pipeline.shard,
                "shards": config.shards,
                "events": events,
                "dead_letters": dict(activity.dead_letters),
                "has_event": activity.last_event is not None and config.input.registry is None,
                "unseen_fields": pipeline.unseen_fields() if events else [],
                "learners": list(views),
            }
        now = round(time.time(), 3)
        rate = None if self._events is None else max(events - self._events, 0) / (tick - self.sampled_at)
        self._events, self.sampled_at = events, tick

        self.rule_history.see([rule for view in views.values() for rule in view.get("rules", ())], now)
        plotted = {name: figures for name, view in views.items() if (figures := _plotted(view))}
        point = {
            "time": now,
            "events": events,
            "rate": rate,
            "lag": loop.lag.get(pipeline.shard),
            **loop.latency,
        }
        self._timeline.add(Point(now, as_json(point | {"learners": plotted})))

        parts = {}
        for name, section in config.learners.items():
            about = {"name": name, "type": section.type, "label": section.supervision.label}
            parts["learner", name] = as_json(_trimmed(views[name]) | about)
        parts["alerts", ""] = as_json(list(map(orjson.Fragment, alerts)))
        parts["dead_letters", ""], parts["totals", ""] = as_json(letters), as_json(totals)
        self.frame = Frame(parts, self._timeline.points())


def _plotted(view: dict[str, Any]) -> dict[str, float]:
    figures = dict(view.get("recent") or {})
    if view.get("mean_score") is not None:
        figures["mean_score"] = view["mean_score"]
    if labels := sum(counts := view.get("class_counts", ())):
        figures["entropy"] = -sum(count / labels * math.log(count / labels) for count in counts if count)
    return {name: float(f"{value:.5g}") for name, value in figures.items()}


def _trimmed(view: dict[str, Any]) -> dict[str, Any]:
    """Without the rules, which the page asks for as it needs them, and with no more than it can draw."""
    trimmed = {key: value for key, value in view.items() if key != "rules"}
    if "confusion" in view:
        counts, table = view["class_counts"], view["confusion"]
        shown = sorted(sorted(range(len(counts)), key=lambda k: -counts[k])[:CLASSES_SHOWN])
        trimmed |= {
            "class_total": len(view["classes"]),
            "classes": [view["classes"][k] for k in shown],
            "class_counts": [counts[k] for k in shown],
            "confusion": [[table[row][column] for column in shown] for row in shown],
        }
    if network := view.get("network"):
        variables, edges = network["variables"], network["edges"]
        degree, targets = Counter(chain.from_iterable(edges)), set(network["targets"])
        drawn = set(
            sorted(variables, key=lambda name: (name not in targets, -degree[name]))[:VARIABLES_SHOWN]
        )
        trimmed["network"] = network | {
            "variable_total": len(variables),
            "variables": [name for name in variables if name in drawn],
            "edges": [edge for edge in edges if drawn.issuperset(edge)],
        }
    return trimmed
