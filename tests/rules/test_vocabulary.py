import random

import numpy as np
import pytest

from stream_nb.rules.basket_log import BasketLog
from stream_nb.rules.items import Joined, items_of, joined
from stream_nb.rules.vocabulary import NO_ITEM, Vocabulary


def test_a_large_batch_gets_the_ids_that_its_items_get_one_by_one():
    chance, vocabulary = random.Random(1), Vocabulary()
    # Texts that differ only around the end of a row of the memo, and more short ones than it has rows.
    alike = ["x" * length + end for length in range(56, 64) for end in ("", "a", "b", "c", "é", "e\u0301")]
    texts = ["", *alike * 1000, *map(str, range(100_000))]
    for _ in range(10):
        items = ["", *chance.choices(texts, k=20_000)]
        ids = vocabulary.ids(items).tolist()
        assert ids == [vocabulary[item] for item in items]
        assert ids[0] == NO_ITEM
        vocabulary.keep_only(np.array([chance.random() < 0.7 for _ in vocabulary.item_of]))


@pytest.mark.parametrize("kind", [str, int])
@pytest.mark.parametrize("keeps_memo", [True, False])
def test_plain_items_use_up_recycled_ids_before_new_ones(kind, keeps_memo):
    chance, vocabulary = random.Random(2), Vocabulary()
    vocabulary.keeps_memo = keeps_memo
    for size in (40, 3000, 40, 300, 3000, 50):
        items, had = [kind(chance.randrange(2, 5000)) for _ in range(size)], len(vocabulary.item_of)
        assert [vocabulary.item_of[one] for one in vocabulary.ids(items)] == items
        assert all(vocabulary.item_of[one] == item for item, one in vocabulary.items())
        assert len(vocabulary.item_of) == max(had, 2 + len(vocabulary))
        used = [item is not None and chance.random() < 0.7 for item in vocabulary.item_of]
        vocabulary.keep_only(np.array(used))


@pytest.mark.parametrize("keeps_memo", [True, False])
def test_joined_baskets_fill_a_log_as_their_lists_do(keeps_memo):
    chance, ours, theirs = random.Random(3), BasketLog(), BasketLog()
    ours.vocabulary.keeps_memo = keeps_memo
    texts = ["", "é", "e\u0301", "茶", "x" * 70, "1", *map(str, range(300))]
    for count in (1, 500, 3, 500):
        baskets = [
            chance.choices(texts[: chance.choice([6, 300])], k=chance.randrange(5)) for _ in range(count)
        ]
        ours.append(list(map(Joined, joined(baskets))))
        theirs.append(baskets)
    np.testing.assert_equal(ours.to_state(0), theirs.to_state(0))
    assert [items_of(Joined(text)) for text in joined([[], ["a", "", "b"]])] == [[], ["a", "", "b"]]


@pytest.mark.parametrize("odd", [["a\0b"], ["a", 1], [["a"]], "ab", {"a": 1}, None])
def test_baskets_are_joined_only_where_that_loses_nothing(odd):
    assert joined([["a", "b"], []]) == ["a\0b", ""]
    assert joined([["a", "b"], [], odd]) is None
