"""The demo's configuration, and the loop that drives its pipeline."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from consumers.config.loading import parse_config
from consumers.pipeline.pipeline import Pipeline
from consumers.records import Outputs, Record
from consumers.status import Status

LEARNERS = {
    "bayes": {"type": "naive_bayes", "label": "fraud"},
    "boosted": {"type": "online_adaboost", "label": "fraud"},
    "baskets": {
        "type": "apriori",
        "items": "items",
        "window": 5000,
        "slide": 500,
        "min_support": 0.02,
        "min_confidence": 0.5,
    },
}

Order = dict[str, Any]


def open_shop(status: Status) -> None:
    pipeline = Pipeline(parse_config({"name": "shop", "input": {"id": "order_id"}, "learners": LEARNERS}))
    pipeline.warm_up()
    status.beat()
    status.pipelines[0], status.ready = pipeline, True


def process(batches: Iterable[list[Order]], status: Status) -> Iterator[tuple[list[Order], Outputs]]:
    pipeline = status.pipelines[0]
    for batch in batches:
        now = time.time_ns() // 1_000_000  # as a producer would stamp them
        records: list[Record] = [
            (now, "orders", 0, offset, None, orjson.dumps(order), None)
            for offset, order in enumerate(batch, pipeline.seq)
        ]
        yield batch, pipeline.process(records)
        status.beat()
