"""Keeps the compacted rules topic in step with the miner, writing only what changed."""

from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from consumers.records import Message
from stream_nb.rules.items import Longs, in_order
from stream_nb.rules.rule import Rule, RuleTable
from stream_nb.storage import State, checked_array, require


class RulePublisher:
    def __init__(self, learner: str, shard: int, tolerance: float) -> None:
        self._source = {"learner": learner, "shard": shard}
        self._prefix, self._tolerance = f"{learner}:{shard}:", tolerance
        self._clear()

    def _clear(self) -> None:
        self._keys: NDArray[np.uint64] = np.zeros(0, np.uint64)
        self._counts: Longs = np.zeros((0, 4), np.int64)
        """As last published, in the order of `_keys`, which are sorted."""
        self._records: dict[int, bytes] = {}
        self._cut = False

    def __len__(self) -> int:
        return len(self._keys)

    def id_of(self, key: int) -> str:
        return f"{self._prefix}{key:016x}"

    def publish(self, table: RuleTable, seq: int, effective_support: float, cut: bool) -> list[Message]:
        """Tombstones, then records, each in the order of their ids."""
        table = table.by_key()
        keys, counts = table.keys, table.counts.copy()
        places = np.searchsorted(self._keys, keys)
        known = np.flatnonzero(places < len(self))
        known = known[self._keys[places[known]] == keys[known]]
        stays = np.zeros(len(self), np.bool_)
        stays[places[known]] = True
        messages = self._tombstones(self._keys[~stays], seq)

        due = np.ones(len(keys), np.bool_)
        if cut == self._cut:
            published = self._counts.take(places[known], axis=0)
            due[known] = self._moved(published, counts.take(known, axis=0))
            counts[known] = np.where(due[known, None], counts[known], published)
        self._keys, self._counts, self._cut = keys, counts, cut

        rows = np.flatnonzero(due)
        context = {**self._source, "seq": seq, "effective_support": effective_support, "cut": cut}
        for key, rule in zip(keys[rows].tolist(), table.take(rows).rules(), strict=True):
            rule_id = self.id_of(key)
            # orjson leaves room after its bytes; a copy keeps the stored record small.
            self._records[key] = record = bytes(
                memoryview(orjson.dumps({"id": rule_id, **figures(rule), **context}))
            )
            messages.append(Message(seq, rule_id.encode(), record))
        return messages

    def _moved(self, old: Longs, new: Longs) -> Any:
        if not self._tolerance:
            return (old != new).any(axis=1)
        count, left, right, baskets = (new / old).T
        ratios = count / baskets, count / left, count * baskets / (left * right)
        return np.logical_or.reduce([np.abs(ratio - 1) > self._tolerance for ratio in ratios])

    def _tombstones(self, keys: NDArray[np.uint64], seq: int) -> list[Message]:
        for key in keys.tolist():
            del self._records[key]
        return [Message(seq, self.id_of(key).encode(), None) for key in keys.tolist()]

    def retire(self, seq: int) -> list[Message]:
        messages = self._tombstones(self._keys, seq)
        self._clear()
        return messages

    def strongest(self, most: int) -> list[dict[str, Any]]:
        """The published records with the highest leverage."""
        count, left, right, baskets = self._counts.T
        rows = np.argsort(left * right / baskets**2 - count / baskets, kind="stable")[:most]
        return [orjson.loads(self._records[key]) for key in self._keys[rows].tolist()]

    def to_state(self) -> State:
        records = [self._records[key] for key in self._keys.tolist()]
        return {
            "keys": self._keys.copy(),
            "counts": self._counts.copy(),
            "records": records,
            "cut": self._cut,
        }

    def restore(self, state: State) -> None:
        self._keys = checked_array(state["keys"], np.uint64, (None,))
        self._counts = checked_array(state["counts"], np.int64, (len(self), 4), (1, 1 << 31))
        require((self._keys[1:] > self._keys[:-1]).all(), "the published rules are out of order")
        self._records = dict(zip(self._keys.tolist(), state["records"], strict=True))
        self._cut = bool(state["cut"])


def figures(rule: Rule) -> dict[str, Any]:
    """A rule as JSON. An infinite conviction is written as null."""
    return {
        "antecedent": in_order(rule.antecedent),
        "consequent": in_order(rule.consequent),
        "count": rule.count,
        "antecedent_count": rule.antecedent_count,
        "consequent_count": rule.consequent_count,
        "baskets": rule.baskets,
        "support": rule.support,
        "confidence": rule.confidence,
        "lift": rule.lift,
        "leverage": rule.leverage,
        "conviction": rule.conviction,
    }
