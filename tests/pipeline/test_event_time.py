import pytest

from consumers.pipeline.event_time import epoch_milliseconds

MOMENT = 1_700_000_000_500


@pytest.mark.parametrize(
    "value",
    [
        "2023-11-14T22:13:20.500Z",
        "2023-11-14 22:13:20.5",
        "2023-11-14T23:13:20.500+01:00",
        1_700_000_000.5,
        "1700000000.5",
        MOMENT,
        MOMENT * 1000,
        MOMENT * 1_000_000,
    ],
)
def test_spellings_of_one_moment(value):
    assert epoch_milliseconds(value) == MOMENT


@pytest.mark.parametrize("value", [None, True, "", "01/02/2024", float("nan"), 1e300, [1]])
def test_what_is_not_a_time(value):
    assert epoch_milliseconds(value) is None
