"""Why a miner can find no rule, where the cause is a slip that is easily mended."""

import numpy as np

from consumers.learners.rules.options import AprioriOptions
from consumers.learners.rules.patterns import advice_on
from consumers.wording import printable
from stream_nb.rules.generation import matcher
from stream_nb.rules.items import in_order
from stream_nb.rules.sliding_apriori import SlidingApriori

_ITEMS_NAMED = 5


def why_no_rules(miner: SlidingApriori, options: AprioriOptions) -> str | None:
    """For a window that gave no rule. It reads every item there, so ask seldom."""
    window = miner.baskets
    window.log.flush()
    offsets = window.log.since(window.start)
    if len(window) > 1 and np.diff(offsets).max() == 1:
        if options.items is not None and not (options.group or options.fields):
            return None  # the assembler has said so, and sooner
        check = "`group.by` and `group.gap`" if options.group else "`fields`"
        return f"None of the {len(window):,} baskets holds more than one item, and a rule needs two. Check {check}."
    counts, item_of = np.bincount(window.log.ids[offsets[0] : offsets[-1]]), window.log.vocabulary.item_of
    items = [item_of[one] for one in np.flatnonzero(counts).tolist()]
    sides = {"antecedent": miner.antecedent, "consequent": miner.consequent}
    for side, patterns in sides.items():
        if items and patterns and (matches := matcher(patterns)) and not any(map(matches, items)):
            return (
                f"No item of the {len(window):,} baskets matches `{side}` ({', '.join(patterns)}), "
                f"so there is no rule until one does.{advice_on(patterns)}"
            )
    constant = in_order([item_of[one] for one in np.flatnonzero(counts == len(window)).tolist()])
    if constant and miner.informative and np.diff(offsets).max() <= len(constant) + 1:
        return (
            f"Every basket holds {', '.join(map(printable, constant[:_ITEMS_NAMED]))}, and at most one item "
            "more. What is in every basket says nothing, and is left out of the rules."
        )
    return None
