"""The Dirichlet counts of every variable given its parents."""

import math
from collections.abc import Sequence
from itertools import accumulate, chain

import numpy as np

from stream_nb.bayes.network.arrays import NODE
from stream_nb.bayes.network.graph import parents_first
from stream_nb.features.lean import Array
from stream_nb.features.records import resized
from stream_nb.storage import State, checked_array, require


class Tables:
    """A table has an axis for each parent and a last one for the variable's own states."""

    def __init__(self, alpha: float) -> None:
        self._alpha = alpha
        self.parents: list[tuple[int, ...]] = []
        self.sizes: list[int] = []
        """At least 1, even before a variable has a state."""
        self.given: dict[int, Array] = {}
        """The priors given by hand, as counts. A cell that is NaN or beyond them has `alpha`."""
        # These end each row with its total, as kernels want them.
        self._counts: list[Array] = []
        self._priors: list[Array] = []
        self._positive: list[bool] = []

    def shape(self, node: int) -> tuple[int, ...]:
        return tuple(self.sizes[member] for member in (*self.parents[node], node))

    def cells(self, sizes: Sequence[int] = (), parents: Sequence[Sequence[int]] = ()) -> int:
        """How many cells the tables have, or would have with these sizes or parents."""
        size = (sizes or self.sizes).__getitem__
        families = enumerate(parents or self.parents)
        return sum(math.prod(map(size, family)) * (size(node) + 1) for node, family in families)

    def add(self, parents: list[tuple[int, ...]], sizes: list[int]) -> None:
        """Add variables, with empty tables."""
        first = len(self.sizes)
        self.parents += parents
        self.sizes += sizes
        for node in range(first, len(self.sizes)):
            self._counts.append(np.zeros(0))
            self._priors.append(np.zeros(0))
            self._positive.append(False)
            self.set_counts(node, np.zeros(self.shape(node)))

    def counts(self, node: int) -> Array:
        return self._counts[node][..., :-1]

    def set_counts(self, node: int, counts: Array) -> None:
        self._counts[node] = _with_totals(counts)
        self._set_prior(node)

    def give(self, node: int, prior: Array) -> None:
        self.given[node] = prior
        self._set_prior(node)

    def _set_prior(self, node: int) -> None:
        prior = np.full(self.shape(node), float(self._alpha))
        if (given := self.given.get(node)) is not None:
            np.copyto(prior[tuple(map(slice, given.shape))], given, where=~np.isnan(given))
        self._priors[node], self._positive[node] = _with_totals(prior), bool(prior.all())

    def resize(self, sizes: list[int]) -> None:
        """Make room for new states."""
        grown = {node for node, size in enumerate(sizes) if size != self.sizes[node]}
        self.sizes = sizes
        for node, parents in enumerate(self.parents):
            if node in grown or not grown.isdisjoint(parents):
                self.set_counts(node, resized(self.counts(node), *self.shape(node)))

    def redistribute(self, variable: int, shares: Array) -> None:
        """Give a variable other states. `shares` is old states x new states."""
        self.sizes[variable] = shares.shape[1]
        for node, parents in enumerate(self.parents):
            if variable in (family := (*parents, node)):
                axis = family.index(variable)
                # Without `optimize`, einsum stays clear of BLAS, whose sums depend on the machine.
                moved = np.einsum("...i,ij->...j", np.moveaxis(self.counts(node), axis, -1).copy(), shares)
                self.set_counts(node, np.moveaxis(moved, -1, axis))

    def probabilities(self, node: int, boost: float) -> Array:
        table = self._priors[node] * boost + self._counts[node]
        uniform = np.full(self.shape(node), 1 / self.sizes[node])
        return np.divide(table[..., :-1], table[..., -1:], out=uniform, where=table[..., -1:] > 0)

    def lay_out(self) -> tuple[Array, Array, Array, Array, Array]:
        """The first five arrays of a `Net`. The tables become views of them, and so follow the kernels."""
        nodes = np.zeros(len(self.sizes), NODE)
        starts = [0, *accumulate(table.size for table in self._counts)]
        families = [0, *accumulate(map(len, self.parents))]
        nodes["size"], nodes["start"], nodes["positive"] = self.sizes, starts[:-1], self._positive
        nodes["first_parent"], nodes["end_parent"] = families[:-1], families[1:]
        counts, priors = _joined(self._counts, starts), _joined(self._priors, starts)
        parents = np.fromiter(chain.from_iterable(self.parents), np.int64)
        return nodes, parents, np.array(parents_first(self.parents), np.int64), counts, priors

    def to_state(self) -> State:
        return {
            "parents": [list(family) for family in self.parents],
            "counts": [table.copy() for table in self._counts],
            "given": dict(self.given),
        }

    def restore(self, state: State, sizes: list[int]) -> None:
        self.parents, self.sizes = [tuple(map(int, family)) for family in state["parents"]], sizes
        require(len(self.parents) == len(sizes) == len(state["counts"]), "a variable lacks its table")
        for node, family in enumerate(self.parents):
            require(len(set(family)) == len(family) and min(family, default=0) >= 0, "a parent is invalid")
            shape = (*self.shape(node)[:-1], sizes[node] + 1)
            self._counts.append(checked_array(state["counts"][node], np.float64, shape, (0, math.inf)))
            if node in state["given"]:
                self.given[node] = checked_array(state["given"][node], np.float64, (None,) * len(shape))
            self._priors.append(np.zeros(0))
            self._positive.append(False)
            self._set_prior(node)


def _with_totals(table: Array) -> Array:
    table = np.ascontiguousarray(table)  # the order of a sum depends on the layout
    return np.concatenate([table, table.sum(axis=-1, keepdims=True)], axis=-1)


def _joined(tables: list[Array], starts: list[int]) -> Array:
    flat = np.concatenate([np.zeros(0), *tables], axis=None)
    for node, table in enumerate(tables):
        tables[node] = flat[starts[node] : starts[node + 1]].reshape(table.shape)
    return flat
