"""kafka-python in transactions, with river's AdaBoost, and mlxtend mining the window again at each slide.

Until the window is full it only collects baskets, which shortens the untimed warm-up.
Usage: python -m benchmarks.peer_loops.glued run CONFIG
"""

import sys
from collections import Counter, deque
from itertools import chain
from pathlib import Path

import pandas as pd
import yaml
from mlxtend.frequent_patterns import apriori, association_rules
from mlxtend.preprocessing import TransactionEncoder
from river.ensemble import AdaBoostClassifier
from river.naive_bayes import GaussianNB

from benchmarks.peer_loops import bare_loop


def mined(window, support, confidence, length):
    # Rare items go first: with a column for each, mlxtend would be far slower.
    counts = Counter(chain.from_iterable(window))
    frequent = {item for item, count in counts.items() if count >= support * len(window)}
    encoder = TransactionEncoder()
    table = encoder.fit_transform([frequent.intersection(basket) for basket in window])
    itemsets = apriori(pd.DataFrame(table, columns=encoder.columns_), support, True, length)
    rules = association_rules(itemsets, len(window), metric="confidence", min_threshold=confidence)
    columns = (rules[name] for name in ("antecedents", "consequents", "confidence"))
    return [[list(left), list(right), share] for left, right, share in zip(*columns, strict=True)]


def main():
    miner = yaml.safe_load(Path(sys.argv[-1]).read_text())["learners"]["baskets"]
    model, window = AdaBoostClassifier(GaussianNB(), n_models=10, seed=0), deque(maxlen=miner["window"])
    seen = 0

    def answer(event):
        nonlocal seen
        seen += 1
        record, label = {"id": event.pop("id")}, event.pop("label")
        window.append(event.pop("items"))
        if len(window) == window.maxlen:
            record["probabilities"] = model.predict_proba_one(event)
            model.learn_one(event, label)
            if seen % miner["slide"] == 0:
                record["rules"] = mined(
                    window, miner["min_support"], miner["min_confidence"], miner["max_length"]
                )
        return record

    bare_loop.main(answer, transaction_seconds=300)


if __name__ == "__main__":
    main()
