"""NaiveBayes and OnlineAdaBoost against river, predicting and learning one event at a time."""

from river.ensemble import AdaBoostClassifier
from river.naive_bayes import GaussianNB

from benchmarks.measure import report, side_by_side
from stream_nb import NaiveBayes, OnlineAdaBoost
from tests.classifier.examples import hits
from tests.shared_data import read_stream

MOA_OZABOOST = {"weather": 75.29, "adult": 83.99}


def one_at_a_time(make, events, labels):
    def work():
        model = make()
        for event, label in zip(events, labels, strict=True):
            model.predict_proba_one(event)
            model.learn_one(event, label)

    return work


def river_adaboost():
    return AdaBoostClassifier(GaussianNB(), n_models=10, seed=0)


def main():
    accuracy = 0
    for name in MOA_OZABOOST:
        events, labels = read_stream(name, 30_000)
        accuracy += 100 * hits(OnlineAdaBoost(), events, labels).mean() / len(MOA_OZABOOST)
        # river's GaussianNB takes numbers only, so both sides get those alone.
        events = [{key: value for key, value in x.items() if isinstance(value, float)} for x in events]
        for ours, theirs, rows, bar in (
            (NaiveBayes, GaussianNB, 5000, 20),
            (OnlineAdaBoost, river_adaboost, 500, 150),
        ):
            ours().warm_up()
            sides = one_at_a_time(ours, events, labels), one_at_a_time(theirs, events[:rows], labels[:rows])
            our_time, their_time = side_by_side(*sides, rounds=5)
            our_time, their_time = 1e6 * our_time / len(events), 1e6 * their_time / rows
            detail = f"{our_time:.1f} µs against {their_time:.0f} µs"
            report(
                f"{ours.__name__} against river, {name}",
                their_time / our_time,
                "x",
                at_least=bar,
                detail=detail,
            )
    bar = sum(MOA_OZABOOST.values()) / len(MOA_OZABOOST)
    report("OnlineAdaBoost's mean accuracy, against MOA's OzaBoost", accuracy, "%", at_least=bar)


if __name__ == "__main__":
    main()
