"""Whole shards as each format version stored them.

`python -m tests.state.stored_formats` writes the file of the present version. Once a version is released, its file
must never be written again: change the format under a new version, with a migration.
"""

import lzma
from itertools import islice
from pathlib import Path

import orjson
import ormsgpack

from consumers.config.loading import parse_config
from consumers.demo.orders import orders
from consumers.pipeline.pipeline import Pipeline
from consumers.state import parts
from consumers.state.entries import JournalEntry, Positions, Snapshot
from stream_nb.storage import FORMAT_VERSION, dumps
from tests.harness.pipelines import record

FOLDER = Path(__file__).with_name("stored")
_LOSS = {"block": {"true": 0, "false": 5}, "pass": {"true": "amount", "false": 0}}
_FEW = {"label": "fraud", "include": ["amount", "payment", "items"]}
CONFIG = {
    "input": {"topic": "events", "id": "order_id"},
    "learners": {
        "boosted": {"type": "boosted_bayes", **_FEW, "labels": {"wait": 30, "assume": "false"}},
        "bayes": {"type": "naive_bayes", **_FEW, "decision": {"loss": _LOSS, "reject_cost": 2}},
        "online": {"type": "online_adaboost", **_FEW, "members": 2},
        "window": {"type": "window_adaboost", **_FEW, "rounds": 2, "window": 100, "refit_every": 50},
        "network": {"type": "bayes_net", "include": ["amount", "payment", "shipping"], "window": 100},
        "counted": {"type": "apriori", "items": "items", "window": 100, "slide": 20, "min_count": 5},
        "timed": {"type": "apriori", "items": "items", "window": "100s", "slide": "20s", "min_count": 5},
    },
}


def file_of(version):
    return FOLDER / f"format-{version}.msgpack.xz"


def read_fixture(version):
    return ormsgpack.unpackb(lzma.decompress(file_of(version).read_bytes()))


def published(outputs):
    """The predictions and the rule messages, as one flat dict that `pytest.approx` can compare."""

    def flat(value, path):
        if not isinstance(value, dict | list):
            return {path: value}
        members = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: leaf for name, member in members for key, leaf in flat(member, f"{path}/{name}").items()}

    rules = [[rule.key.decode(), rule.value and orjson.loads(rule.value)] for rule in outputs.rules]
    return flat({"predictions": list(map(orjson.loads, outputs.predictions)), "rules": rules}, "")


def write_fixture():
    stream = [record(order, at, time=1000 * at) for at, order in enumerate(islice(orders(), 360))]
    pipeline = Pipeline(parse_config(CONFIG))
    pipeline.process([*stream[:300], record(b"broken", 300)])
    snapshot = Snapshot(pipeline.to_state(), Positions({("events", 0): 300}, {"events": "ab"}), 1)
    log = list(parts.cut(parts.SNAPSHOT, "a", pipeline.seq, snapshot.packed()))
    seq, entry = pipeline.seq, JournalEntry(positions=Positions({("events", 0): 330}))
    entry.add(stream[300:330], pipeline.process(stream[300:330]), seq)
    log += parts.cut(parts.JOURNAL, "a", seq, entry.packed())
    fixture = {
        "config": CONFIG,
        "state topic": log,
        "models": [dumps(learner.model) for learner in pipeline.learners.values()],
        "next records": stream[330:],
        "next outputs": published(pipeline.process(stream[330:])),
    }
    FOLDER.mkdir(exist_ok=True)
    file_of(FORMAT_VERSION).write_bytes(lzma.compress(ormsgpack.packb(fixture)))


if __name__ == "__main__":
    write_fixture()
