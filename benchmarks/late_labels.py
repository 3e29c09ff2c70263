"""What late labels cost: CPU beside labels in the events, and the memory and snapshot of a million that wait."""

import gc
import random
import time
from itertools import pairwise

import orjson
import psutil

from benchmarks.deployments import bench
from benchmarks.measure import cpu_seconds, report
from stream_nb.storage import pack_parts
from tests.harness.pipelines import metric, pipeline_of, record

BATCH = 2000
DELAY = 5000
START = int(time.time() * 1000) - 600_000


def payments(count, fields):
    chance = random.Random(0)
    for n in range(count):
        event = {f"field_{k:02}": round(chance.gauss(0, 1), 3) for k in range(fields - 2)}
        event |= {"country": chance.choice(["DE", "FR", "US"]), "shop": f"shop-{chance.randrange(500)}"}
        yield {"id": f"payment-{n:012}", **event}, event["field_00"] + chance.gauss(0, 1) > 2


def service_cost(on, learner, events, labels=()):
    """CPU microseconds an event on a backlog."""
    late = {"topic": on.topics.create(), "wait": DELAY + 1000, "assume": "none"}
    section = {"label": "fraud", "type": learner} | ({"labels": late} if labels else {})
    with on.deploy({"learners": {"risk": section}}, partitions=1) as deployment:
        (worker,) = deployment.workers
        process = psutil.Process(worker.wait_until_ready().process.pid)
        process.suspend()  # so that both topics are a backlog
        on.topics.produce(deployment.input, events, lambda n: {"timestamp": START + 2 * n})
        on.topics.produce(late["topic"], labels, lambda n: {"timestamp": START + 2 * (n + DELAY) + 1})
        before = deployment.cpu_seconds()
        process.resume()
        ends = {deployment.input: [len(events)], late["topic"]: [len(labels)]}
        worker.wait_for(lambda: all(on.topics.committed(deployment.name, t) == ends[t] for t in ends))
        seconds = deployment.cpu_seconds() - before
        assert worker.metric("stream_nb_labels_total") == len(events)
    return seconds / len(events) * 1e6


def cpu(count=150_000):
    rows = list(payments(count, 20))
    inline = [orjson.dumps({**event, "fraud": fraud}) for event, fraud in rows]
    events = [orjson.dumps(event) for event, _ in rows]
    labels = [orjson.dumps({"id": event["id"], "fraud": fraud}) for event, fraud in rows]
    del rows
    with bench() as on:
        for learner in ("boosted_bayes", "naive_bayes"):
            runs = [
                (service_cost(on, learner, inline), service_cost(on, learner, events, labels))
                for _ in range(2)
            ]
            own, joined = map(min, zip(*runs, strict=True))
            what, detail = (
                f"{learner} service: late label / label in the event",
                f"{joined:.1f} against {own:.1f} µs",
            )
            report(what, joined / own, "x", at_most=2, detail=detail)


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
