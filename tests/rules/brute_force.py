"""The slow, obvious miner."""

from collections import Counter
from fractions import Fraction
from itertools import combinations


def itemsets(baskets, min_support, max_length=None, min_count=1):
    counts = Counter()
    for basket in map(set, baskets):
        for length in range(1, min(len(basket), max_length or len(basket)) + 1):
            counts.update(map(frozenset, combinations(basket, length)))
    least = max(min_count, Fraction(str(min_support)) * len(baskets))
    return {itemset: count for itemset, count in counts.items() if count >= least}


def rules(frequent, min_confidence):
    """{(antecedent, consequent): (count, antecedent count, consequent count)}"""
    least = Fraction(str(min_confidence))
    return {
        (left, itemset - left): (count, frequent[left], frequent[itemset - left])
        for itemset, count in frequent.items()
        for length in range(1, len(itemset))
        for left in map(frozenset, combinations(itemset, length))
        if count >= least * frequent[left]
    }


def as_found(miner):
    return {
        (r.antecedent, r.consequent): (r.count, r.antecedent_count, r.consequent_count) for r in miner.rules()
    }


def drifting_baskets(rng, size, items=14, longest=6):
    """Skewed items whose popularity rotates, so that itemsets keep crossing any threshold."""
    return [
        [
            f"i{(int(rng.expovariate(4 / items)) + row // 40) % (3 * items)}"
            for _ in range(rng.randrange(longest + 1))
        ]
        for row in range(size)
    ]


def cut_at_random(rng, rows, longest):
    start = 0
    while start < len(rows):
        end = start + rng.randint(1, longest)
        yield rows[start:end]
        start = end
