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
_QUERIES_KEPT = 8
_ALWAYS_CURRENT = 1000
_REST_SECONDS_PER_RULE = 0.001
"""More rules than `_ALWAYS_CURRENT` are read again only after this, so that it takes about 1% of a core."""


class Query(NamedTuple):
    learner: str | None
    text: str
    """Words that a rule's items must all hold. Beside a `->`, they must be on that side."""
    sort: str
    descending: bool


class _Entry(NamedTuple):
    rule: str
    """Both sides, case-folded, with a NUL between them."""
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
        self._found: dict[Query, list[_Entry]] = {}
        self._rest_until = 0.0

    def find(self, pipeline: "Pipeline", query: Query) -> list[_Entry]:
        if time.monotonic() >= self._rest_until:
            self._read(pipeline)
        if query not in self._found:
            self._found = dict([*self._found.items(), (query, self._search(query))][-_QUERIES_KEPT:])
        return self._found[query]

    def _read(self, pipeline: "Pipeline") -> None:
        with between_batches(pipeline):
            records = list(chain.from_iterable(one.published_rules() for one in pipeline.learners.values()))
        self._entries, self._found = {one: self._entries.get(one) or _entry(one) for one in records}, {}
        if len(records) > _ALWAYS_CURRENT:
            self._rest_until = time.monotonic() + len(records) * _REST_SECONDS_PER_RULE

    def _search(self, query: Query) -> list[_Entry]:
        found = [entry for entry in self._entries.values() if query.learner in (None, entry.learner)]
        left, arrow, right = _folded(query.text).replace("→", "->").replace(",", " ").partition("->")
        for side, words in enumerate((left, right)):
            for word in set(words.split()):
                found = [one for one in found if word in (one.rule.split("\0")[side] if arrow else one.rule)]
        return sorted(found, key=attrgetter(query.sort, "rule"), reverse=query.descending)


class RuleSearch:
    def __init__(self) -> None:
        self._indexes: WeakKeyDictionary[Pipeline, _Index] = WeakKeyDictionary()

    def find(self, pipeline: "Pipeline", query: Query, rows: slice) -> tuple[int, list[dict[str, Any]]]:
        """How many rules match, and the records of these rows, which the caller must not change."""
        if query.learner and query == Query(query.learner, "", "leverage", True):
            # What an open page asks for until someone searches. The miner has it ready, however many there are.
            with between_batches(pipeline):
                view = pipeline.learners[query.learner].view()
            total, strongest = view.get("rule_count", 0), view.get("rules", [])
            if min(rows.stop, total) <= len(strongest):
                return total, strongest[rows]
        found = self._indexes.setdefault(pipeline, _Index()).find(pipeline, query)
        return len(found), [orjson.loads(entry.record) for entry in found[rows]]


def _entry(record: bytes) -> _Entry:
    rule: dict[str, Any] = orjson.loads(record)
    left = " ".join(map(str, rule["antecedent"])).replace("\0", " ")
    right = " ".join(map(str, rule["consequent"])).replace("\0", " ")
    figures = rule["leverage"], rule["support"], rule["confidence"], rule["lift"], rule["count"]
    return _Entry(_folded(f"{left}\0{right}"), rule["learner"], *figures, record)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
