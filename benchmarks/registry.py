"""The CPU of the whole service on Avro, against the same events as JSON."""

from contextlib import ExitStack
from itertools import cycle, islice

import orjson

from benchmarks.deployments import bench, event_values
from benchmarks.measure import report
from tests.harness.registry import running_registry
from tests.shared_data import read_stream

EVENTS = 100_000
AVRO_TYPES = {bool: "boolean", int: "long", float: "double", str: "string"}
LEARNERS = {"model": {"type": "naive_bayes", "label": "label"}}


def schema_of(events, nullable):
    """A field is a union with null if `nullable`, or if some event lacks it."""
    kinds = {name: AVRO_TYPES[type(v)] for event in events for name, v in event.items() if v is not None}
    lacking = {name for name in kinds if nullable or any(event.get(name) is None for event in events)}
    fields = [{"name": n, "type": ["null", kind] if n in lacking else kind} for n, kind in kinds.items()]
    return {"type": "record", "name": "Event", "fields": fields}


def against_json(on, registry, stream):
    texts = event_values(*read_stream(stream), EVENTS // 5)
    events = list(map(orjson.loads, texts))
    forms = {"JSON": texts}
    for name, nullable in (("Avro", False), ("Avro, all fields nullable", True)):
        forms[name] = list(map(registry.avro(schema_of(events, nullable)), events))
    seconds = {name: [] for name in forms}
    with ExitStack() as stack:
        plain = stack.enter_context(on.deploy({"learners": LEARNERS}))
        source = {"registry": {"url": registry.url}}
        framed = stack.enter_context(on.deploy({"learners": LEARNERS, "input": source}))
        for size in (2000, EVENTS, EVENTS, EVENTS):
            for name, values in forms.items():
                deployment = plain if name == "JSON" else framed
                seconds[name].append(deployment.work_through(list(islice(cycle(values), size)))[0])
    cost = {name: min(runs[1:]) / EVENTS * 1e6 for name, runs in seconds.items()}
    for name in list(forms)[1:]:
        detail = f"{cost[name]:.1f} against {cost['JSON']:.1f} µs of CPU"
        report(f"{name} / JSON, {stream}", cost[name] / cost["JSON"], "x", at_most=2, detail=detail)


def main():
    with bench() as on, running_registry() as registry:
        for stream in ("weather", "adult"):
            against_json(on, registry, stream)


if __name__ == "__main__":
    main()
