import pytest

from tests.harness.workers import deploy  # noqa: F401


@pytest.fixture(params=["confluent", "kafka-python"])
def client(request):
    return request.param
