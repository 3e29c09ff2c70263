"""Directed graphs, each given as the parents of every node."""

from collections.abc import Collection, Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

Parents = Sequence[Collection[int]]


def refuse_cycles(edges: Iterable[tuple[str, str]]) -> None:
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for parent, child in edges:
        sorter.add(child, parent)
    try:
        sorter.prepare()
    except CycleError as error:
        raise ValueError(f"the edges form a cycle: {' -> '.join(error.args[1])}") from None


def parents_first(parents: Parents) -> list[int]:
    return list(TopologicalSorter(dict(enumerate(parents))).static_order())


def ancestry(parents: Parents, nodes: Iterable[int]) -> set[int]:
    """The nodes and all their ancestors."""
    found = set(nodes)
    waiting = list(found)
    while waiting:
        for parent in parents[waiting.pop()]:
            if parent not in found:
                found.add(parent)
                waiting.append(parent)
    return found


def d_separated(parents: Parents, first: set[int], second: set[int], given: set[int]) -> bool:
    """Whether `given` separates the two sets in the moral graph of the ancestors of all three."""
    links: list[set[int]] = [set() for _ in parents]
    for node in ancestry(parents, first | second | given):
        family = {node, *parents[node]} - given
        for member in family:
            links[member] |= family
    return not ancestry(links, first - given) & second
