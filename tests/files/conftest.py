import orjson
import pytest

from consumers.files.options import ReadOptions, Wanted
from consumers.files.reading import open_input

LABELLED = Wanted(required=("order_id", "fraud"), id="order_id")


@pytest.fixture
def read(tmp_path):
    """Saves the content and reads it back: for each record, its event, or the line and reason of its fault."""

    def read(content, name="orders.csv", wanted=LABELLED, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        found = []
        with open_input(path, ReadOptions(**options), wanted) as source:
            for block in source:
                for *_, offset, _, value, _ in block.records:
                    if value is None:
                        found.append((offset, block.faults[offset], block.source_bytes(offset)))
                    else:
                        found.append(value if isinstance(value, dict) else orjson.loads(value))
        return found

    return read
