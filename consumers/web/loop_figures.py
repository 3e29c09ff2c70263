"""Lag and latency, read from the metrics that the loop keeps anyway."""

import math
from collections import Counter, deque

from prometheus_client import CollectorRegistry

_LAG, _LATENCY = "stream_nb_lag_records", "stream_nb_latency_seconds_bucket"
_LATENCY_SPAN_SECONDS = 10

Buckets = dict[float, float]
"""How many observations were at most each bound."""


class LoopFigures:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._registry = registry.restricted_registry([_LAG, _LATENCY])
        self._past: deque[tuple[float, Buckets]] = deque([(0.0, {})])
        self.lag: dict[int, float] = {}
        self.latency: dict[str, float | None] = {}

    def read(self, now: float) -> None:
        lag, buckets = Counter[int](), {}
        for sample in (sample for family in self._registry.collect() for sample in family.samples):
            if sample.name == _LAG:
                lag[int(sample.labels["shard"])] += int(sample.value)
            else:
                buckets[float(sample.labels["le"])] = sample.value
        while len(self._past) > 1 and now - self._past[0][0] > _LATENCY_SPAN_SECONDS:
            self._past.popleft()
        recent = {bound: count - self._past[0][1].get(bound, 0) for bound, count in buckets.items()}
        self._past.append((now, buckets))
        self.lag, self.latency = dict(lag), {"p50": quantile(recent, 0.5), "p99": quantile(recent, 0.99)}


def quantile(buckets: Buckets, share: float) -> float | None:
    """Interpolated within a bucket, as Prometheus does it. None without observations."""
    rank, lower, below = share * buckets.get(math.inf, 0), 0.0, 0.0
    for bound, count in buckets.items() if rank else ():
        if count >= rank:
            return lower if bound == math.inf else lower + (bound - lower) * (rank - below) / (count - below)
        lower, below = bound, count
    return None
