"""On the gathering shard, the baskets of all shards go back into one order.

A run of baskets from one shard would look like a change, since shards see different stores or customers.
"""

from collections.abc import Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import numpy as np

from consumers.learners.rules.assembly import Assembled
from consumers.learners.rules.options import AprioriOptions
from consumers.partials import NO_TURN, Partial
from stream_nb.rules.items import Joined
from stream_nb.storage import State, checked_array, checked_list, require
from stream_nb.versions import versioned

_COLUMNS = ("due", "baskets", "times", "values")


@versioned("basket receiver")
class Receiver:
    """Partials come by the turn of their first basket, so a basket waits until one as late as itself has come."""

    def __init__(self, options: AprioriOptions) -> None:
        self._by = options.by
        self._held: list[State] = []

    def receive(self, partials: list[tuple[int, Partial]]) -> Iterator[tuple[Assembled, bool]]:
        """Runs of baskets, and whether a shard had mined them earlier."""
        released = ((seq, self._release(*one), "earlier" in one.data) for seq, one in partials)
        for earlier, run in groupby(released, itemgetter(2)):
            baskets, seqs, times, values = list[Any](), list[int](), list[int](), list[Any]()
            for seq, parts, _ in filter(itemgetter(1), run):
                order = np.concatenate([part["due"] for part in parts]).argsort(kind="stable")
                baskets += _in_order([part["baskets"] for part in parts], order)
                values += _in_order([part["values"] for part in parts], order) if self._by else ()
                times += np.concatenate([part["times"] for part in parts])[order].tolist()
                seqs += [seq] * len(order)
            if baskets:
                yield Assembled(baskets, seqs, times, values if self._by else None), earlier

    def _release(self, turn: int, data: State) -> list[State]:
        # Baskets that were sent before a reset may be for another `by`.
        if "baskets" in data and bool(data["values"]) == bool(self._by):
            # What is left of a shard's earlier baskets waits for a wrong time.
            self._held = [
                part | {"due": part["due"].clip(max=turn)} if part["shard"] == data["shard"] else part
                for part in self._held
            ]
            self._held.append(_opened(data))
        going, staying = [], []
        for part in self._held:
            if count := int(part["due"].searchsorted(turn, "right")):
                going.append({name: part[name][:count] for name in _COLUMNS})
            if count < len(part["due"]):
                staying.append(part | {name: part[name][count:] for name in _COLUMNS})
        self._held = staying
        return going

    @property
    def holds(self) -> bool:
        return bool(self._held)

    def take_over(self, other: "Receiver") -> None:
        """What it held waits for a wrong time, which its shard may no longer be there to correct."""
        self._held = [part | {"due": np.full_like(part["due"], NO_TURN)} for part in other._held]

    def to_state(self) -> State:
        return {"held": list(self._held)}

    def restore(self, state: State) -> None:
        for part in state["held"]:
            count = len(checked_list(part["baskets"], list, str, Joined))
            columns = {name: checked_array(part[name], np.int64, (count,)) for name in ("due", "times")}
            require(len(part["values"]) == (count if self._by else 0), "baskets lack their values")
            self._held.append(_opened(part) | columns | {"shard": int(part["shard"])})


def _opened(part: State) -> State:
    """Its baskets travelled either all as texts, or all as lists."""
    baskets = part["baskets"]
    return part | {"baskets": list(map(Joined, baskets))} if baskets and isinstance(baskets[0], str) else part


def _in_order(lists: list[list[Any]], order: Any) -> Iterator[Any]:
    return map(list(chain.from_iterable(lists)).__getitem__, order.tolist())
