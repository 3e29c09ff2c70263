"""Searching and sorting all the published rules of a shard."""

import time
import unicodedata
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import orjson

from consumers.web.shard_view import between_batches

if TYPE_CHECKING:
    from consumers.pipeline.pipeline import Pipeline

SORTS = ("leverage", "support", "confidence", "lift", "count", "rule")
_REST_PER_CPU_SECOND = 200
"""Reading a changed set of rules again takes at most one part in this many of a core."""


class _Entry(NamedTuple):
    rule: str
    learner: str
    leverage: float
    support: float
    confidence: float
    lift: float
    count: int  # type: ignore[assignment]
    record: bytes


class _Index:
    def __init__(self) -> None:
        self._entries: dict[bytes, _Entry] = {}
        self._sorted: dict[str, list[_Entry]] = {}
        self._rest_until = 0.0

    def refresh(self, pipeline: "Pipeline") -> None:
        if time.monotonic() < self._rest_until:
            return
        started = time.thread_time()
        with between_batches(pipeline):
            records = list(chain.from_iterable(one.published_rules() for one in pipeline.learners.values()))
        known = self._entries
        self._entries, self._sorted = {one: known.get(one) or _entry(one) for one in records}, {}
        if (cost := time.thread_time() - started) > 0.002:
            self._rest_until = time.monotonic() + cost * _REST_PER_CPU_SECOND

    def by(self, sort: str) -> list[_Entry]:
        if sort not in self._sorted:
            self._sorted[sort] = sorted(self._entries.values(), key=attrgetter(sort, "rule"))
        return self._sorted[sort]


class RuleSearch:
    def __init__(self) -> None:
        self._indexes: WeakKeyDictionary[Pipeline, _Index] = WeakKeyDictionary()

    def find(
        self, pipeline: "Pipeline", learner: str | None, text: str, sort: str, descending: bool
    ) -> list[bytes]:
        """The records of the rules that hold every word of `text`. Words beside a `->` must be on that side."""
        index = self._indexes.setdefault(pipeline, _Index())
        index.refresh(pipeline)
        found = [entry for entry in index.by(sort) if learner in (None, entry.learner)]
        left, arrow, right = _folded(text).replace("→", "->").replace(",", " ").partition("->")
        for side, words in enumerate((left, right)):
            for word in set(words.split()):
                found = [one for one in found if word in (one.rule.split("\0")[side] if arrow else one.rule)]
        return [entry.record for entry in (reversed(found) if descending else found)]


def _entry(record: bytes) -> _Entry:
    rule: dict[str, Any] = orjson.loads(record)
    sides = (" ".join(map(str, rule[side])).replace("\0", " ") for side in ("antecedent", "consequent"))
    figures = (rule[name] for name in ("learner", "leverage", "support", "confidence", "lift", "count"))
    return _Entry._make((_folded("\0".join(sides)), *figures, record))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
