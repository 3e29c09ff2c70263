"""The server-sent events, and the history behind them."""

import json
import math
import socket
import urllib.request
from contextlib import closing

import pytest
from prometheus_client import CollectorRegistry

from consumers.metrics.loop import LoopMetrics
from consumers.records import Outputs
from consumers.web import history, sampler, stream
from consumers.web.history import IncidentHistory, Point, RuleHistory, Timeline
from consumers.web.loop_figures import LoopFigures, quantile
from tests.harness.pipelines import record
from tests.web.shop import BASKETS


def events_of(shop):
    with urllib.request.urlopen(f"{shop.url}/api/stream", timeout=120) as response:
        for line in response:
            if line.startswith(b"event: "):
                yield line[7:].strip().decode(), json.loads(next(response)[6:])


def until(events, name, condition=lambda data: True):
    return next(data for kind, data in events if kind == name and condition(data))


def test_a_browser_that_stops_reading_holds_up_nothing_and_is_queued_nothing(open_shop, monkeypatch, caplog):
    monkeypatch.setattr(sampler, "WATCHED_SECONDS", 0.01)
    monkeypatch.setattr(sampler, "_REST_PER_CPU_SECOND", 0)
    monkeypatch.setattr(stream, "_LOOK_SECONDS", 0.01)
    shop = open_shop({"baskets": BASKETS})
    # Each update is larger than the buffers of a socket. One may have been sampled before this patch.
    large = "x" * (4 << 20)
    monkeypatch.setattr(
        shop.pipeline.learners["baskets"], "view", lambda: {"text": large, "at": shop.pipeline.seq}
    )
    with socket.create_connection(("127.0.0.1", shop.port)) as stuck, closing(events_of(shop)) as events:
        stuck.sendall(b"GET /api/stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
        for count in range(1, 21):
            shop.sell(1)
            until(events, "learner", lambda view, count=count: view.get("at") == count)
        with stuck.makefile("rb") as resumed:
            views = (json.loads(line[6:]) for line in resumed if line.startswith(b'data: {"text"'))
            backlog = next(index for index, view in enumerate(views) if view["at"] == 20)
        assert backlog < 10
        for _ in range(5):
            shop.sell(1)
            until(events, "learner", lambda view: view["at"] == shop.pipeline.seq)
        events.close()
        shop.stop()
    assert caplog.text == ""


def test_a_view_that_raises_is_logged_once_and_sampling_goes_on(open_shop, monkeypatch, caplog):
    monkeypatch.setattr(sampler, "WATCHED_SECONDS", 0.1)
    shop, views = open_shop({"baskets": BASKETS}), iter([None, None])
    with monkeypatch.context() as patch, closing(events_of(shop)) as events:
        patch.setattr(shop.pipeline.learners["baskets"], "view", lambda: next(views, {"well": True}))
        until(events, "learner", lambda view: "well" in view)
    assert caplog.text.count("cannot read shard 0") == 1


def test_the_timeline_is_bounded_and_thins_out_with_age():
    timeline = Timeline()
    for second in range(100_000):
        timeline.add(Point(second, b""))
    times = [point.time for point in timeline.points()]
    assert len(times) == history.RECENT_POINTS + history.OLDER_POINTS
    assert times[-600:] == list(range(99_400, 100_000)) and 99_999 - times[0] >= 6 * 3600


def test_a_rule_has_a_point_for_each_publication_and_a_gap_while_it_is_gone():
    def rule(name, seq):
        return {"id": name, "seq": seq, "support": 0.1, "confidence": seq / 1000, "lift": 2}

    rules = RuleHistory()
    for now, listed in enumerate([[rule("a", 100)], [rule("a", 100)], [], [rule("a", 300)]]):
        rules.see(listed, now)
    assert rules.of("a") == ((0, 0.1, 0.1, 2), (2, None, None, None), (3, 0.1, 0.3, 2))
    for now in range(4, 104):
        rules.see([rule("a", now), *(rule(f"{now}-{n}", now) for n in range(100))], now)
    assert len(rules.of("a")) == history.POINTS_PER_RULE
    assert (
        sum(bool(rules.of(f"{now}-{n}")) for now in range(104) for n in range(100))
        == history.RULES_FOLLOWED - 1
    )
    assert rules.of("103-0") and not rules.of("4-0")


def test_an_incident_keeps_its_earlier_slides_until_its_slice_changes():
    incidents = IncidentHistory()
    incidents.see("a", {"zone": "b"}, {30: (9, 2), 0: (8, 1)})
    incidents.see("a", {"zone": "b"}, {60: (7, 3), 30: (9, 2)})
    assert incidents.of("a") == ((0, 8, 1), (30, 9, 2), (60, 7, 3))
    incidents.see("a", {"node": 3}, {60: (2, 2)})
    assert incidents.of("a") == ((60, 2, 2),)
    for number in range(history.INCIDENTS_FOLLOWED):
        incidents.see(str(number), {}, {0: (1, 1)})
    assert incidents.of("0") and not incidents.of("a")


def test_lag_is_summed_by_shard_and_latency_covers_only_the_last_seconds():
    registry = CollectorRegistry()
    metrics, figures = LoopMetrics(registry), LoopFigures(registry)
    metrics.lag(1, {("orders", 1): 5, ("orders", 3): 7})
    metrics.committed(1, [Outputs(answered=[record({}, time=1)])], 0.01)
    figures.read(100)
    assert (figures.lag, figures.latency["p50"]) == ({1: 12}, 1800)
    figures.read(115)
    assert figures.latency == {"p50": None, "p99": None}
    assert quantile({0.1: 10, 0.3: 90, math.inf: 100}, 0.5) == pytest.approx(0.2)
