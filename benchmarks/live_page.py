"""What five open pages and a scrape each second cost a saturated pipeline, and what /api/predict costs.

The pages are played by another process, which makes a browser's requests and draws nothing. One searches.
"""

import http.client
import multiprocessing
import statistics
import threading
import time
import urllib.request
from collections import Counter
from contextlib import contextmanager
from itertools import cycle, islice

import orjson

from benchmarks.measure import report
from consumers.demo.orders import orders
from consumers.kafka.metrics import LoopMetrics
from consumers.status import Status
from consumers.web.server import serving
from tests.harness.pipelines import pipeline_of, records
from tests.web.shop import BASKETS, RISK

PAGES = 5
BATCH = 1000
ROUNDS, SECONDS = 4, 5
CALLS = 1000
SHOP = {"risk": RISK | {"type": "boosted_bayes"}, "baskets": BASKETS | {"window": 10_000, "slide": 500}}
LOOSE = {
    "window": 20_000,
    "slide": 5000,
    "publish": "all",
    "min_support": 0,
    "min_count": 3,
    "min_confidence": 0.1,
}
CASES = {"the shop": SHOP, "many rules": {"baskets": BASKETS | LOOSE}}


def connect(url):
    return http.client.HTTPConnection(url.removeprefix("http://"))


def fetch(connection, path, body=None):
    connection.request("POST" if body else "GET", path, body)
    response = connection.getresponse()
    assert response.read() and response.status == 200


def watch(url, done):
    def poll(path, seconds):
        connection = connect(url)
        while True:
            fetch(connection, path)
            done.value += 1
            time.sleep(seconds)

    for search in ["&q=milk&sort=lift"] + [""] * (PAGES - 1):
        table = f"/api/rules?learner=baskets&limit=10&history=true{search}"
        threading.Thread(target=lambda: sum(1 for _ in urllib.request.urlopen(f"{url}/api/stream"))).start()
        threading.Thread(target=poll, args=(table, 2.5)).start()
    poll("/metrics", 1)


@contextmanager
def served(pipeline):
    status = Status({0: pipeline}, ready=True)
    LoopMetrics(status.registry).lag(0, {("orders", 0): 0})
    with serving(status, "127.0.0.1", 0) as url:
        yield url


def saturate(pipeline, batches, seconds):
    """Events applied, and the seconds of the wall, of this thread and of the whole process."""

    def readings():
        clocks = {"wall": time.perf_counter(), "own": time.thread_time(), "all": time.process_time()}
        return Counter(events=pipeline.seq, **clocks)

    before = readings()
    while time.perf_counter() - before["wall"] < seconds:
        pipeline.process(next(batches))
    return readings() - before


def cost_of_watching(name, pipeline, batches):
    saturate(pipeline, batches, 2)
    alone, watched = Counter(), Counter()
    done = multiprocessing.Value("i")
    for _ in range(ROUNDS):
        with served(pipeline) as url:
            watcher = multiprocessing.get_context("fork").Process(target=watch, args=(url, done))
            watcher.start()
            watched += saturate(pipeline, batches, SECONDS)
            watcher.kill()
            watcher.join()
        alone += saturate(pipeline, batches, SECONDS)
    rules = pipeline.learners["baskets"].view()["rule_count"]
    share = 100 * (watched["all"] - watched["own"]) / watched["wall"]
    detail = f"{rules:,} rules; {done.value} requests"
    report(
        f"CPU for {PAGES} pages and a scrape a second, {name}",
        share,
        "%",
        at_most=5,
        detail=f"of a core; {detail}",
    )
    # Unlike the throughput, this does not move with the machine's speed.
    held_up, otherwise = (100 * (1 - side["own"] / side["wall"]) for side in (watched, alone))
    report(f"Time that they held the pipeline up, {name}", held_up - otherwise, "%", at_most=5)
    slow, fast = (side["events"] / side["wall"] for side in (watched, alone))
    detail = f"{slow:,.0f} against {fast:,.0f} events/s with no server"
    report(f"Throughput lost to them, {name}", 100 * (1 - slow / fast), "%", at_most=5, detail=detail)


def cost_of_predict(pipeline, batches):
    events = list(map(orjson.dumps, islice(orders(1), CALLS)))

    def ask(url, events):
        connection, seconds = connect(url), []
        for event in events:
            started = time.perf_counter()
            fetch(connection, "/api/predict", event)
            seconds.append(time.perf_counter() - started)
        return 1000 * statistics.median(seconds)

    with served(pipeline) as url:
        ask(url, events[:10])
        others = time.process_time() - time.thread_time()
        median = ask(url, events)
        cpu = (time.process_time() - time.thread_time() - others) / CALLS
        report(
            "/api/predict, boosted_bayes with reasons",
            cpu * 1e6,
            "µs",
            detail=f"of CPU; median {median:.2f} ms",
        )
        feeder = threading.Thread(target=saturate, args=(pipeline, batches, 4))
        feeder.start()
        median = ask(url, events[:50])
        feeder.join()
        report(
            "/api/predict beside a saturated pipeline, median", median, "ms", detail=f"batches of {BATCH:,}"
        )


def main():
    stream = records(islice(orders(), 50_000))
    batches = cycle([stream[at : at + BATCH] for at in range(0, len(stream), BATCH)])
    pipelines = {name: pipeline_of(learners, id="order_id") for name, learners in CASES.items()}
    for name, pipeline in pipelines.items():
        pipeline.warm_up()
        cost_of_watching(name, pipeline, batches)
    cost_of_predict(pipelines["the shop"], batches)


if __name__ == "__main__":
    main()
