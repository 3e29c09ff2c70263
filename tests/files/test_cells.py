import pytest

from consumers.files.cells import IdColumn


@pytest.mark.parametrize(
    ("cell", "value"),
    [("0", 0), ("007", "007"), ("", None), ("999", None), ("٣", "٣"), ("9" * 19, "9" * 19), ("1,2", "1,2")],
)
def test_an_id_reads_the_same_among_plain_numbers(cell, value):
    assert IdColumn("id", ("999",), 10).read_all(["12", cell, "3"]) == [12, value, 3]
