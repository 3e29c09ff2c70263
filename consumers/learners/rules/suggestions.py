"""`recommend`: from carts to the items that are likely to be added. It keeps its own window, apart from mining."""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from math import inf
from typing import Any

import orjson

from consumers.batch import Batch
from consumers.learners.base import Setup
from consumers.learners.json_columns import Fields
from consumers.learners.prediction_records import prediction_records
from consumers.learners.rules.assembly import Assembled, Cart
from consumers.learners.rules.miner import spans_of
from consumers.learners.rules.options import AprioriOptions
from consumers.learners.rules.values import Values
from stream_nb.rules.companions import Facts
from stream_nb.rules.recommender import Recommender
from stream_nb.storage import State
from stream_nb.versions import versioned

_SUGGESTION = b'{"item":%b,"antecedent":[%b],"count":%d,"antecedent_count":%d,"confidence":%.4g,"lift":%.4g}'


@versioned("suggester")
class Suggester:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._options: AprioriOptions = setup.options
        self._most = self._options.recommend or 1
        self._whole = self._new()
        """Stays empty with `by`."""
        self._by_value = Values(self._options, self._new) if self._options.by else None

    def _new(self, value: Any = None) -> Recommender:
        options = self._options
        window, slide = spans_of(options)
        # Beside items, fields describe the shopper. No one adds `country=FR` to a cart.
        context = [f"!{field}=*" for field in options.fields] if options.items else []
        recommender = Recommender(
            window,
            slide=slide,
            antecedent=options.antecedent,
            consequent=options.consequent or context,
            max_baskets=options.max_baskets,
        )
        recommender.baskets.log.vocabulary.keeps_memo = value is None
        return recommender

    def answer(self, batch: Batch, carts: Iterable[Cart], assembled: Assembled) -> list[bytes]:
        """A record for each event. It is answered before a basket that it makes whole is learned."""
        answers = []
        lessons = chain(self._lessons(assembled), [inf])
        due = next(lessons)
        for seq, (cart, value) in zip(batch.seqs, carts, strict=True):
            while due < seq:
                due = next(lessons)
            answers.append(b",".join(self._suggest(cart, value)))
        for _ in lessons:  # the baskets that the last event made whole
            pass
        fields = Fields().add("recommendations", answers, b"[%b]")
        return prediction_records(self._setup, batch, slice(None), fields)

    def learn(self, assembled: Assembled) -> None:
        for _ in self._lessons(assembled):
            pass

    def _lessons(self, assembled: Assembled) -> Iterator[float]:
        """Gives the seq of each basket, and learns it when asked for the next."""
        baskets, seqs, times, values = assembled
        learners: Iterator[Recommender | None] = repeat(self._whole)
        if self._by_value is not None:
            learners = self._by_value.route(values or [], times, lambda row, idle: None)
        for basket, seq, time in zip(baskets, seqs, times, strict=True):
            yield seq
            if (recommender := next(learners)) is not None:
                recommender.add(basket, time)

    def _suggest(self, cart: Any, value: Any) -> list[bytes]:
        recommender = self._whole if self._by_value is None else self._by_value.get(value)
        return [] if recommender is None else recommender.recommend_as(_as_json, cart, self._most)

    def try_cart(self, cart: Cart) -> dict[str, Any]:
        return {"recommendations": list(map(orjson.loads, self._suggest(*cart)))}

    def start_from(self, window: State) -> None:
        """Go on from the baskets that a miner has."""
        self._whole.restore_window(window)

    def inherit(self, others: list["Suggester"]) -> None:
        """A value of `by` may have had all its baskets on another shard."""
        if self._by_value is not None:
            self._by_value.inherit([other._by_value for other in others if other._by_value is not None])

    @staticmethod
    def warm_up() -> None:
        sample = Recommender()
        sample.update_many([["a", "b"]])
        sample.recommend(["a"])

    def to_state(self) -> State:
        return {"kept": (self._whole if self._by_value is None else self._by_value).to_state()}

    def restore(self, state: State) -> None:
        (self._whole if self._by_value is None else self._by_value).restore(state["kept"])
        for recommender in self._by_value or ():
            recommender.baskets.log.vocabulary.keeps_memo = False


def _as_json(facts: Facts) -> bytes:
    left, item, count, left_count, item_count, baskets = facts
    sides = orjson.dumps(item), b"" if left is None else orjson.dumps(left)
    return _SUGGESTION % (
        *sides,
        count,
        left_count,
        count / left_count,
        count * baskets / (left_count * item_count),
    )
