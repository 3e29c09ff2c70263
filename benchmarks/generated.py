"""Generated events of many shapes. Each function gives `count` events and their labels."""

from functools import partial

import numpy as np


def table(count, fields, classes=2):
    """Two numbers to each category. The label follows the first field."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(count, fields)).round(3)
    names = [f"f{n}" for n in range(fields)]
    events = [dict(zip(names, row, strict=True)) for row in numbers.tolist()]
    for name in names[2::3]:
        for event, code in zip(events, rng.integers(20, size=count).tolist(), strict=True):
            event[name] = f"v{code}"
    ranks = (numbers[:, 0] + rng.normal(0, 0.3, count)).argsort().argsort()
    return events, [f"c{k}" for k in (ranks * classes // count).tolist()]


def text(count):
    """Twenty words of Zipf popularity, beside three other fields."""
    events, labels = table(count, 3)
    words = np.random.default_rng(1).zipf(1.3, (count, 20)) % 50_000
    for event, row in zip(events, words.tolist(), strict=True):
        event["text"] = " ".join(f"word{n}" for n in row)
    return events, labels


def nested(count):
    """Ten fields, up to three levels deep."""
    events, labels = table(count, 10)
    pairs = (list(event.items()) for event in events)
    return [dict(p[:3], user=dict(p[3:6], device=dict(p[6:]))) for p in pairs], labels


def distinct(count):
    """Ten of fifteen fields never repeat a value, so 100,000 events hold a million."""
    events, labels = table(count, 5)
    return [event | {f"key{k}": f"k{k}-{n}" for k in range(10)} for n, event in enumerate(events)], labels


SHAPES = {
    "5 fields": (partial(table, fields=5), 10_000),
    "500 fields": (partial(table, fields=500), 1000),
    "50 classes": (partial(table, fields=10, classes=50), 4000),
    "text": (text, 6000),
    "nested": (nested, 6000),
    "a million values": (distinct, 100_000),
}
"""Each shape, and how many of its events make a run."""
