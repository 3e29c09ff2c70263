"""A pipeline behind the HTTP server in this process, fed by the test."""

import json
import urllib.error
import urllib.request
from contextlib import ExitStack
from itertools import islice
from typing import NamedTuple

from consumers.config.loading import parse_config
from consumers.demo.orders import orders
from consumers.pipeline.pipeline import Pipeline
from consumers.status import Status
from consumers.web.server import serving
from tests.harness.pipelines import record

SEASON = 6000
DECISION = {
    "loss": {"block": {"true": 0, "false": 5}, "pass": {"true": "amount", "false": 0}},
    "reject_cost": 3,
}
RISK = {"type": "online_adaboost", "label": "fraud", "decision": DECISION}
BASKETS = {"type": "apriori", "items": "items", "window": 2000, "slide": 200, "min_support": 0.02}
TOKEN = "a-token-for-these-tests"


class Reply(NamedTuple):
    code: int
    text: str
    headers: dict

    @property
    def json(self):
        return json.loads(self.text)


def call(url, body=None, **headers):
    """A GET, or a POST of bytes or of anything else as JSON."""
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    try:
        response = urllib.request.urlopen(urllib.request.Request(url, data, headers), timeout=60)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return Reply(response.status, response.read().decode(), response.headers)


class Shop:
    """Its orders change after `SEASON` of them: coffee then sells with oat milk, and fraud looks different."""

    def __init__(self, learners=None, **http):
        learners = learners or {"risk": RISK, "baskets": BASKETS}
        self.pipeline = Pipeline(
            parse_config({"name": "shop", "input": {"id": "order_id"}, "learners": learners})
        )
        self.orders = orders(0, SEASON)
        self._http, self._stack = {"host": "127.0.0.1", "port": 0, **http}, ExitStack()

    def start(self):
        self.status = Status({0: self.pipeline}, ready=True)
        self.url = self._stack.enter_context(serving(self.status, **self._http))
        self.port = self._http["port"] = int(self.url.rpartition(":")[2])
        return self

    def stop(self):
        self._stack.close()

    def send(self, events):
        self.status.beat()
        return self.pipeline.process([record(one, at) for at, one in enumerate(events, self.pipeline.seq)])

    def sell(self, count):
        return self.send(islice(self.orders, count))

    def call(self, path, body=None, **headers):
        return call(self.url + path, body, **headers)
