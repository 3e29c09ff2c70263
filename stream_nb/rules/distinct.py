"""Chooses the rules that say something different, by database coverage (Liu, Hsu and Ma 1998).

The rules for one item are taken in turn, the short and strong first. One is kept unless those kept before it
already predict the item, nearly as confidently, in most of the baskets where it is right.
"""

from typing import NamedTuple

import numpy as np

from stream_nb.jit import Array, kernel, part
from stream_nb.jit.intrinsics import popcount
from stream_nb.rules.arrays import Flags, Ints, Longs, Words
from stream_nb.rules.rule import RuleTable

FEW_RULES = 100
"""A list this short can be read whole, so it is left as it is."""
MOST_COMPARED = 2_000_000
"""The informative rules from which they are chosen, unless `max_rules` allows more."""
NEW_SHARE = 0.5
"""A rule is kept if over this share of the baskets where it is right are new."""
NEARLY = 2 / 3
"""A rule with this share of another's confidence is nearly as confident."""


class _Rules(NamedTuple):
    rights: Ints
    lefts: Ints
    """The slots of each rule's left side. Its first fills the rest of the row."""
    counts: Longs
    confidences: Array


def distinct_rules(table: RuleTable, bits: Words) -> RuleTable:
    """Each rule must have one item on its right. `bits` has a row for each slot, and a bit for each basket."""
    if len(table) <= FEW_RULES:
        return table
    lattice, (count, left, right, baskets) = table.lattice, table.counts
    rights, lengths = lattice.slots(table.nodes[:, 2])[:, 0].copy(), lattice.lengths.take(table.nodes[:, 1])
    excess = count * baskets - left * right  # leverage
    order = np.lexsort((table.keys, -excess, lengths, rights))
    rules = _Rules(rights, lattice.slots(table.nodes[:, 1]), count, count / left)
    return table.take(np.flatnonzero(_cover(rules, order, bits)))


@kernel
def _cover(rules: _Rules, order: Longs, bits: Words) -> Flags:
    keep = np.zeros(len(order), np.bool_)
    kept, kept_count, right = np.empty(len(order), np.int64), 0, -1
    # A rule with a confidence of NEARLY rivals every later one, so its baskets are taken out once for all.
    unclaimed, words = np.empty(bits.shape[1], np.uint64), np.empty(bits.shape[1], np.uint64)
    places = np.empty(bits.shape[1], np.uint32)
    for rule in order:
        if right != rules.rights[rule]:
            right, kept_count = rules.rights[rule], 0
            for word in range(len(words)):
                unclaimed[word] = bits[right, word]
        bar, least = NEARLY * rules.confidences[rule], NEW_SHARE * rules.counts[rule]
        inside = False
        for other in kept[:kept_count]:
            inside = inside or (rules.confidences[other] >= bar and _within(rules.lefts, other, rule))
        if inside:  # a shortcut: that rule is right wherever this one is
            continue
        new, used = _where_right(rules.lefts[rule], bits, unclaimed, least, words), 0
        for other in kept[:kept_count]:
            if new > least and bar <= rules.confidences[other] < NEARLY:
                used = used or _compact(words, places)
                new -= _take_out(rules.lefts, other, bits, places[:used], words)
        if new > least:
            keep[rule], kept[kept_count] = True, rule
            kept_count += 1
            if rules.confidences[rule] >= NEARLY:
                _where_right(rules.lefts[rule], bits, unclaimed, least, words)
                for word in range(len(words)):
                    unclaimed[word] ^= words[word]
    return keep


@part
def _within(lefts: Ints, inner: int, outer: int) -> bool:
    for slot in lefts[inner]:
        found = False
        for other in lefts[outer]:
            found |= slot == other
        if not found:
            return False
    return True


@part
def _where_right(left: Ints, bits: Words, among: Words, least: float, words: Words) -> int:
    """Put in `words` those of the baskets that hold a left side, and count them. It gives up at `least` or fewer."""
    first, count = np.uint32(left[0]), 0
    for word in range(len(words)):
        words[word] = among[word] & bits[first, word]
        count += popcount(words[word])
    for slot in left:
        if slot != first and count > least:
            count = 0
            for word in range(len(words)):
                words[word] &= bits[np.uint32(slot), word]
                count += popcount(words[word])
    return count


@part
def _compact(words: Words, places: Array) -> int:
    """Move the words that are not 0 to the front, and note their places."""
    used = np.uint32(0)
    for word in range(len(words)):
        held = words[word]
        places[used], words[used] = word, held
        used += np.uint32(held != 0)
    return int(used)


@part
def _take_out(lefts: Ints, rule: int, bits: Words, places: Array, words: Words) -> int:
    """Clear the baskets that hold a rule's left side, and count them."""
    taken = 0
    for at in range(len(places)):
        shared = words[at]
        for slot in lefts[rule]:
            shared &= bits[np.uint32(slot), places[at]]
        words[at] ^= shared
        taken += popcount(shared)
    return taken
