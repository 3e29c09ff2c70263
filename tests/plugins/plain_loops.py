"""river's models as its own users run them, to compare the service with."""

import random

from river import anomaly, forest, linear_model, preprocessing

SECRET = "correct horse battery staple"
LEARNERS = {
    "forest": {"type": "river", "label": "fraud", "model": {"forest.ARFClassifier": {"n_models": 3}}},
    "linear": {
        "type": "river",
        "label": "fraud",
        "model": ["preprocessing.StandardScaler", "linear_model.LogisticRegression"],
    },
    "odd": {"type": "river", "model": {"anomaly.HalfSpaceTrees": {"height": 5, "window_size": 50}}},
}


def events(count):
    chance, made = random.Random(3), []
    for n in range(count):
        x = {name: chance.random() for name in "abc"}
        made.append({"id": n, **x, "fraud": x["a"] - x["b"] + chance.gauss(0, 0.1) > 0.1})
    return made


def features(event):
    return {name: event[name] for name in "abc"}


def assert_same_as_plain_loops(predictions, stream):
    """Equal to the last bit. The service lists no class before it has been learned."""
    given = {name: [one for one in predictions if one["learner"] == name] for name in LEARNERS}
    classifiers = {
        "forest": forest.ARFClassifier(n_models=3, seed=0),
        "linear": preprocessing.StandardScaler() | linear_model.LogisticRegression(),
    }
    for name, model in classifiers.items():
        for event, record in zip(stream, given[name], strict=True):
            chances = model.predict_proba_one(features(event))
            expected = {str(y).lower(): p for y, p in chances.items()} if event["id"] else {}
            assert (record["id"], record["probabilities"]) == (event["id"], expected), name
            model.learn_one(features(event), event["fraud"])
    detector = anomaly.HalfSpaceTrees(height=5, window_size=50, seed=0)
    for event, record in zip(stream, given["odd"], strict=True):
        assert (record["id"], record["score"]) == (event["id"], detector.score_one(features(event)))
        detector.learn_one(features(event))
    assert len({record["score"] for record in given["odd"]}) > 10
