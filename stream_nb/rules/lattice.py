"""The frequent itemsets of one window, as arrays."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.rules.arrays import Flags, Ints, Words
from stream_nb.rules.items import Item
from stream_nb.rules.levels import Level
from stream_nb.rules.vocabulary import Vocabulary


class Lattice:
    """Itemsets are numbered by length, and node 0 is the empty one. Valid until the window next moves."""

    def __init__(self, levels: list[Level], id_at: Ints, vocabulary: Vocabulary, threshold: int) -> None:
        self.threshold = threshold
        """The least count of a frequent itemset."""
        self._levels, self._vocabulary = levels, vocabulary
        self._id_at = id_at.copy()
        self._bounds = np.cumsum([0, *(len(level.counts) for level in levels)]).tolist()
        self.counts: Ints = np.concatenate([level.counts for level in levels])
        self.baskets = int(self.counts[0])

    def __len__(self) -> int:
        return len(self.counts) - 1

    @cached_property
    def lengths(self) -> Ints:
        return np.repeat(np.arange(len(self._levels), dtype=np.int32), np.diff(self._bounds))

    @cached_property
    def subsets(self) -> Ints:
        """`subsets[node, j]` is the node without its item j."""
        subsets = np.zeros((len(self.counts), len(self._levels) - 1), np.int32)
        for length, (low, high) in enumerate(pairwise(self._bounds[1:]), 1):
            np.add(self._levels[length].subsets, self._bounds[length - 1], out=subsets[low:high, :length])
        return subsets

    @cached_property
    def fingerprints(self) -> Words:
        """A hash of each itemset that depends on its items alone."""
        return self._fold(self._vocabulary.fingerprints(self._item_ids), np.add, 0)

    def made_of(self, allowed: Callable[[Item], bool] | None) -> Flags:
        """For each itemset, whether all its items are allowed."""
        if allowed is None:
            return np.ones(len(self.counts), np.bool_)
        flags = [allowed(self._vocabulary.item_of[item]) for item in self._item_ids.tolist()]
        return self._fold(np.array(flags, np.bool_), np.logical_and, True)

    @cached_property
    def _item_ids(self) -> Ints:
        return self._id_at[self._levels[1].slots[:, 0]]

    def _fold(self, of_items: NDArray[Any], combine: np.ufunc, of_nothing: int) -> NDArray[Any]:
        of_slots = np.zeros(len(self._id_at), of_items.dtype)
        of_slots[self._levels[1].slots[:, 0]] = of_items
        parts = [np.array([of_nothing], of_items.dtype)]
        for level in self._levels[1:]:
            parts.append(combine(parts[-1].take(level.subsets[:, -1]), of_slots.take(level.slots[:, -1])))
        return np.concatenate(parts)

    def items(self, nodes: Ints, of_id: Callable[[int], Any] | None = None) -> list[list[Any]]:
        """The items of these itemsets, or `of_id` of their ids."""
        of_id = of_id or self._vocabulary.item_of.__getitem__
        lengths = self.lengths.take(nodes)
        order = np.argsort(lengths, kind="stable")
        found: list[list[Any]] = []
        for length, size in enumerate(np.bincount(lengths).tolist()):
            rows = nodes.take(order[len(found) : len(found) + size]) - self._bounds[length]
            ids = self._id_at.take(self._levels[length].slots.take(rows, axis=0)).ravel().tolist()
            found += np.fromiter(map(of_id, ids), object, len(ids)).reshape(size, length).tolist()
        return list(map(found.__getitem__, np.argsort(order).tolist()))

    def itemsets(self, nodes: Ints) -> list[frozenset[Item]]:
        """These itemsets, with one object for each distinct node."""
        distinct, places = np.unique(nodes, return_inverse=True)
        itemsets = list(map(frozenset, self.items(distinct)))
        return list(map(itemsets.__getitem__, places.tolist()))
