import random

import pytest

from stream_nb.late.keyed_queue import ABSENT, HEAD, KEY, NO_KEY, KeyedQueue, find, forget, push


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_what_a_dict_finds(seed):
    chance, queue, twin = random.Random(seed), KeyedQueue(1), {}
    for step in range(4000):
        key = 1 + chance.randrange(12) + 1024 * chance.randrange(12)  # they crowd a few places of the table
        queue.reserve(1)
        arrays = queue.arrays
        slot = find(arrays, key)
        assert (None if slot == ABSENT else arrays.labels[slot]) == twin.get(key)
        if slot == ABSENT:
            push(arrays, key, float(step))
            twin[key] = step
        else:
            forget(arrays, slot)
            del twin[key]
        while len(queue) and arrays.rows[arrays.ends[HEAD] % queue.capacity, KEY] == NO_KEY:
            arrays.ends[HEAD] += 1
