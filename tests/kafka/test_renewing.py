from itertools import count

import pytest

from consumers.kafka.adapters.renewing import RenewedAdmin
from consumers.kafka.client import KafkaFailure


def test_a_client_that_failed_is_replaced_and_closed_after_its_last_request():
    closed = []
    admins = RenewedAdmin(count().__next__, closed.append)
    with admins.borrowed() as slow:
        with pytest.raises(KafkaFailure), admins.borrowed():
            raise KafkaFailure
        with admins.borrowed() as fresh:
            assert (slow, fresh, closed) == (0, 1, [])
    assert closed == [0]
    admins.close()
    assert closed == [0, 1]
