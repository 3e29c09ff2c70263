"""A rule, and a table of rules."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stream_nb.rules.items import Ints, Item, Longs, in_order
from stream_nb.rules.lattice import Lattice


class Rule(NamedTuple):
    """Baskets that hold the antecedent tend to hold the consequent."""

    antecedent: frozenset[Item]
    consequent: frozenset[Item]
    count: int  # type: ignore[assignment]
    """Baskets that hold both."""
    antecedent_count: int
    consequent_count: int
    baskets: int

    @property
    def support(self) -> float:
        return self.count / self.baskets

    @property
    def confidence(self) -> float:
        return self.count / self.antecedent_count

    @property
    def lift(self) -> float:
        return self.count * self.baskets / (self.antecedent_count * self.consequent_count)

    @property
    def leverage(self) -> float:
        return (self.count * self.baskets - self.antecedent_count * self.consequent_count) / self.baskets**2

    @property
    def conviction(self) -> float:
        """Infinite for a rule without exceptions."""
        misses = self.antecedent_count - self.count
        expected = self.antecedent_count * (self.baskets - self.consequent_count)
        return expected / (misses * self.baskets) if misses else math.inf

    def __str__(self) -> str:
        return spell(self.antecedent, self.consequent)


def spell(antecedent: frozenset[Item], consequent: frozenset[Item]) -> str:
    return " -> ".join(", ".join(map(str, in_order(side))) for side in (antecedent, consequent))


@dataclass
class RuleTable:
    """Rules as rows of three nodes: the whole itemset, the antecedent and the consequent."""

    lattice: Lattice
    nodes: Ints
    threshold: int
    """The table is complete for rules of this count or more."""

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def keys(self) -> NDArray[np.uint64]:
        """A hash of each rule that depends on its items alone."""
        sides = self.lattice.fingerprints
        return sides.take(self.nodes[:, 1]) * np.uint64(0x9E3779B97F4A7C15) + sides.take(self.nodes[:, 2])

    @cached_property
    def counts(self) -> Longs:
        """The four counts of each `Rule`."""
        counts = np.full((len(self), 4), self.lattice.baskets, np.int64)
        counts[:, :3] = self.lattice.counts.take(self.nodes)
        return counts

    def take(self, rows: Longs) -> Self:
        return type(self)(self.lattice, self.nodes.take(rows, axis=0), self.threshold)

    def by_key(self) -> Self:
        """In an order that does not depend on how the window came to be."""
        return self.take(np.argsort(self.keys))

    def rules(self) -> list[Rule]:
        sides = self.lattice.itemsets(self.nodes[:, 1:].ravel())
        return list(map(Rule._make, zip(sides[::2], sides[1::2], *self.counts.T.tolist(), strict=True)))
