"""Generated streams, and the peers' published scores on the real ones."""

import numpy as np
from sklearn.datasets import make_classification

# Stream and label delay: the best accuracy and the best Brier score, over the first 30,000 rows, of MOA's
# naive Bayes, OzaBoost and 100-member ARF, SRP and boosted trees, river's learners and Vowpal Wabbit.
BEST_PEER = {
    ("electricity", 0): (90.45, 0.1499),
    ("electricity", 500): (76.17, 0.3326),
    ("weather", 0): (79.51, 0.2836),
    ("weather", 500): (76.79, 0.3128),
    ("adult", 0): (85.37, 0.2103),
    ("adult", 500): (83.77, 0.2241),
    ("bank_marketing", 0): (94.84, 0.0773),
    ("bank_marketing", 500): (92.90, 0.1028),
    ("covertype", 0): (87.75, 0.1834),
    ("covertype", 500): (67.68, 0.4420),
    ("segment", 0): (85.19, 0.2228),
    ("shuttle", 0): (99.83, 0.0025),
    ("shuttle", 500): (98.18, 0.0190),
    ("phishing", 0): (91.44, 0.1393),
}


def accuracy_and_brier(model, events, labels, delay=0):
    """Test-then-train. No answer is a miss with a Brier score of 1."""
    scores = model.process_many(events, labels, delay)
    truth = np.array(labels)[:, None] == np.array(model.classes)
    right = truth[np.arange(len(labels)), scores.argmax(axis=1)] & scores.any(axis=1)
    return 100 * right.mean(), (((scores - truth) ** 2).sum(axis=1) + ~truth.any(axis=1)).mean()


def calibration_error(chances, outcomes):
    """The expected calibration error over ten equal bins."""
    bins = np.minimum(chances * 10, 9).astype(int)
    return np.abs(np.bincount(bins, chances - outcomes)).sum() / len(chances)


def as_events(table):
    return [{f"f{column}": cell for column, cell in enumerate(row)} for row in table.tolist()]


def wide(rows):
    table, labels = make_classification(rows, 200, n_informative=15, n_clusters_per_class=3, random_state=1)
    return as_events(table), labels.tolist()


def many_classes(rows):
    table, labels = make_classification(rows, 16, n_informative=12, n_classes=30, class_sep=2, random_state=1)
    return as_events(table), labels.tolist()


def high_cardinality(rows, written="v{}".format):
    """Ids of Zipf popularity, each with its own effect, and one pair of fields that acts jointly."""
    rng, sizes = np.random.default_rng(1), (20_000, 3000, 300, 20, 5)
    ids = rng.zipf(1.2, (rows, len(sizes))) % 10**9 * 7919 % sizes
    pull = sum(rng.normal(size=size)[ids[:, column]] for column, size in enumerate(sizes))
    pull += 1.5 * rng.normal(size=sizes[-2:])[ids[:, -2], ids[:, -1]]
    events = [{f"f{column}": written(cell) for column, cell in enumerate(row)} for row in ids.tolist()]
    return events, (pull - np.median(pull) + 0.7 * rng.logistic(size=rows) > 0).tolist()
