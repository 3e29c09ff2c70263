from types import SimpleNamespace

import pytest

from consumers.kafka.client import KafkaFailure
from consumers.kafka.service import serving
from consumers.metrics.loop import LoopMetrics


@pytest.mark.parametrize(
    ("lives", "timeouts"),
    [
        pytest.param([2] * 6, [10] * 6, id="fenced again and again"),
        pytest.param([12, 12, 22, 42, 82, 162], [10, 10, 20, 40, 80, 160], id="timed out"),
        pytest.param([12, 12, 22, 500, 2, 2], [10, 10, 20, 40, 10, 10], id="then steady"),
    ],
)
def test_the_transaction_timeout_grows_only_where_it_may_have_run_out(lives, timeouts, monkeypatch):
    thread, given = serving.ShardThread(SimpleNamespace(metrics=LoopMetrics()), None, 0), []

    def serve(seconds):
        given.append(seconds)
        thread._taken_over = True
        if len(given) == len(lives):
            thread.finish()
        raise KafkaFailure("fenced")

    monkeypatch.setattr(thread, "_serve", serve)
    monkeypatch.setattr(serving, "time", SimpleNamespace(monotonic=lambda: sum(lives[: len(given)])))
    monkeypatch.setattr(serving, "_LONGEST_RETRY_SECONDS", 0)
    thread.run()
    assert given == timeouts
