import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.classifier.rows import RowTable, claim, release
from stream_nb.features.hashing import find

# These crowd both ends of the index, so that searches collide and wrap round.
KEYS = [lap * 1024 + place for lap in range(1, 6) for place in (-2, -1, 0, 1)]


@given(st.lists(st.sampled_from(KEYS), min_size=30, max_size=100))
def test_claiming_and_releasing_rows_matches_a_dict(toggles):
    rows, expected = RowTable(1, np.float64, 1).arrays, {}
    rows = rows._replace(usage=rows.usage.view(np.recarray), tags=rows.tags.view(np.recarray))
    for step, key in enumerate(toggles, 1):
        if expected.pop(key, None):
            release(rows, find(rows.lookup, key))
        else:
            rows.cells[claim(rows, key)] += step
            expected[key] = step
        assert [rows.cells[find(rows.lookup, key), 0] for key in KEYS] == [
            expected.get(key, 0) for key in KEYS
        ]
