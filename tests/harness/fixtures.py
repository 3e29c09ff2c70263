"""Fixtures for tests on a real broker."""

import os
from contextlib import ExitStack, suppress

import pytest

from tests.harness.broker import GIVEN_BROKER, NoBroker, any_broker
from tests.harness.service import Service
from tests.harness.topics import Topics


def skip_without_broker(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config):
    """The workers share one broker, since each JVM costs much CPU to start and to warm up."""
    stack = ExitStack()
    config.add_cleanup(stack.close)
    with suppress(NoBroker):
        os.environ[GIVEN_BROKER] = stack.enter_context(any_broker())


@pytest.fixture(scope="session")
def broker():
    """Bootstrap servers."""
    try:
        with any_broker() as servers:
            yield servers
    except NoBroker as reason:
        skip_without_broker(str(reason))


@pytest.fixture
def topics(broker):
    made = Topics(broker)
    yield made
    made.delete_all()


@pytest.fixture
def start_service(topics, tmp_path):
    """Starts `stream-nb run` on a configuration dict, and kills what still runs when the test ends."""
    started = []

    def start(config, **options):
        kafka = {"bootstrap.servers": topics.servers, **config.get("kafka", {})}
        started.append(Service({**config, "kafka": kafka}, tmp_path, **options).start())
        return started[-1]

    yield start
    for service in started:
        service.kill()
        print(service.log())
