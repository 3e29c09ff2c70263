"""The CPU of river's models in the pipeline, from JSON to prediction records, against a plain loop."""

import copy
import logging

import orjson

from benchmarks.measure import report, side_by_side
from consumers.learners.river_models.building import build_model
from tests.harness.pipelines import pipeline_of, records
from tests.shared_data import read_stream

MODELS = {
    "StandardScaler | LogisticRegression": 18_000,
    "HoeffdingTreeClassifier": 18_000,
    "ARFClassifier": 3000,
}


def against_plain_loop(name, events):
    def in_pipeline(stream):
        pipeline = pipeline_of({"model": {"type": "river", "model": name, "label": "label"}})
        for start in range(0, len(stream), 500):
            pipeline.process(stream[start : start + 500])

    def in_plain_loop():
        model = build_model(name, 0)
        for record in clean:
            x = orjson.loads(record[5])
            y = x.pop("label")
            orjson.dumps(model.predict_proba_one(x), option=orjson.OPT_NON_STR_KEYS)
            model.learn_one(x, y)

    clean, spoilt = records(events), copy.deepcopy(events)
    for event in spoilt[99::100]:
        event["temperature"] = ["a", "list"]
    spoilt = records(spoilt)
    ours, failing, plain = side_by_side(
        lambda: in_pipeline(clean), lambda: in_pipeline(spoilt), in_plain_loop, rounds=2
    )
    for what, seconds in ((name, ours), (f"{name}, 1% failing", failing)):
        detail = f"{seconds / len(events) * 1e6:.0f} against {plain / len(events) * 1e6:.0f} µs of CPU"
        report(f"{what} / plain loop", seconds / plain, "x", detail=detail)


def main():
    logging.disable(logging.WARNING)
    events = [
        {**event, "label": label == "rain"} for event, label in zip(*read_stream("weather"), strict=True)
    ]
    for name, count in MODELS.items():
        against_plain_loop(name, events[:count])


if __name__ == "__main__":
    main()
