import pytest

from tests.harness.registry import running_registry
from tests.harness.workers import deploy as deploy


@pytest.fixture
def registry():
    with running_registry() as running:
        yield running
