import pytest


@pytest.fixture(params=["confluent", "kafka-python"])
def client(request):
    return request.param
