"""What late labels cost: CPU beside labels in the events, and the memory and snapshot of a million that wait."""

import gc
import random
import time
from itertools import pairwise

import psutil

from benchmarks.measure import cpu_seconds, report, side_by_side
from stream_nb.storage import pack_parts
from tests.harness.pipelines import metric, pipeline_of, record

BATCH = 2000
DELAY = 5000


def payments(count, fields):
    chance = random.Random(0)
    for n in range(count):
        event = {f"field_{k:02}": round(chance.gauss(0, 1), 3) for k in range(fields - 2)}
        event |= {"country": chance.choice(["DE", "FR", "US"]), "shop": f"shop-{chance.randrange(500)}"}
        yield {"id": f"payment-{n:012}", **event}, event["field_00"] + chance.gauss(0, 1) > 2


def feed(learner, stream):
    pipeline = pipeline_of({"risk": {"label": "fraud", **learner}}, id="id")
    for at in range(0, len(stream), BATCH):
        pipeline.process(stream[at : at + BATCH])


def cpu(count=60_000):
    events = list(payments(count, 20))
    inline = [record({**event, "fraud": fraud}) for event, fraud in events]
    late = []
    for n in range(count + DELAY):
        late += [record(events[n][0])] if n < count else []
        if n >= DELAY:
            event, fraud = events[n - DELAY]
            late.append(record({"id": event["id"], "fraud": fraud}, topic="labels"))
    del events
    labels = {"labels": {"wait": DELAY + 1000, "assume": "none"}}
    for kind in ("boosted_bayes", "naive_bayes"):
        feed({"type": kind}, inline[:100])
        own, joined = side_by_side(
            lambda kind=kind: feed({"type": kind}, inline),
            lambda kind=kind: feed({"type": kind, **labels}, late),
        )
        detail = f"{joined / count * 1e6:.1f} against {own / count * 1e6:.1f} µs, pipeline alone"
        report(f"{kind}: a late label against one in the event", joined / own, "x", at_most=2, detail=detail)


def a_million_waiting():
    late = {"labels": {"wait": 2_000_000, "assume": False}}
    pipeline = pipeline_of({"risk": {"label": "fraud", **late}}, id="id")
    trained = pipeline_of({"risk": {"label": "fraud"}}, id="id")
    events = list(payments(BATCH, 20))
    trained.process([record({**event, "fraud": fraud}) for event, fraud in events])
    pipeline.learners["risk"].adopt(trained.learners["risk"].model)
    before = psutil.Process().memory_info().rss
    for batch in range(1_000_000 // BATCH):
        pipeline.process([record({**event, "id": f"{batch}-{event['id']}"}) for event, _ in events])
    assert metric(pipeline, "pending_events") == 1_000_000
    megabytes = (psutil.Process().memory_info().rss - before) / 1e6
    reckoned = f"reckoned as {metric(pipeline, 'pending_bytes') / 1e6:.0f} MB"
    report("A million waiting events of 20 fields", megabytes, "MB", at_most=1000, detail=reckoned)

    # The loop stands still while the state is copied and its tree is encoded; the parts go between batches.
    parts = []
    pause = cpu_seconds(lambda: parts.append(pack_parts(pipeline.to_state())) or next(parts[0]))
    peak = (psutil.Process().memory_info().rss - before) / 1e6
    moments = [time.process_time() for _ in parts[0]]
    pause = max(pause, *(end - start for start, end in pairwise(moments)))
    report("The longest pause of their snapshot", pause, "s", at_most=1, detail=f"{peak:.0f} MB meanwhile")


if __name__ == "__main__":
    gc.set_threshold(200_000)  # as in the service
    a_million_waiting()
    cpu()
