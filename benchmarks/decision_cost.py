"""The realised cost of acting on BoostedBayes: a miss costs 10, a false alarm 1, and labels are 500 late.

`--forest` adds river's ARF, which takes some minutes on these categories.
"""

import sys

import numpy as np
from river.compose import SelectType
from river.linear_model import LogisticRegression
from river.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.boosted_bayes import forest
from benchmarks.measure import report
from stream_nb import BoostedBayes
from tests.boosting.streams import calibration_error
from tests.shared_data import read_stream

DELAY, MISS = 500, 10


def cost(chances, outcomes):
    return np.where(chances > 1 / (1 + MISS), ~outcomes, MISS * outcomes).mean()


def river_chances(model, events, labels):
    chances = []
    for row, event in enumerate(events):
        chances.append(model.predict_proba_one(event).get(True, 0.0) if row > DELAY else 0.0)
        if row >= DELAY:
            model.learn_one(events[row - DELAY], labels[row - DELAY])
    return np.array(chances)


def main():
    for name, positive in (("bank_marketing", "yes"), ("adult", ">50K")):
        events, labels = read_stream(name)
        events = [{field: value for field, value in x.items() if field != "duration"} for x in events]
        outcomes = np.array(labels) == positive
        labels = outcomes.tolist()
        encoder = (SelectType(str) | OneHotEncoder(drop_zeros=True)) + (SelectType(float) | StandardScaler())
        peers = {"logistic regression": encoder | LogisticRegression()}
        if "--forest" in sys.argv:
            peers["ARF"] = forest(events)
        costs = {"always alarm": cost(1, outcomes), "never alarm": cost(0, outcomes)}
        costs |= {peer: cost(river_chances(model, events, labels), outcomes) for peer, model in peers.items()}
        model = BoostedBayes()
        chances = model.process_many(events, labels, DELAY)[:, model.classes.index(True)]
        ours = cost(chances, outcomes)
        detail = ", ".join(f"{who} {value:.4f}" for who, value in ({"ours": ours} | costs).items())
        saving = 100 * (1 - ours / min(costs.values()))
        report(f"Cost saved on {name} (the aim is 10%)", saving, "%", at_least=0, detail=detail)
    half = len(events) // 2
    report(
        "Calibration error, second half of adult",
        calibration_error(chances[half:], outcomes[half:]),
        at_most=0.02,
    )


if __name__ == "__main__":
    main()
