"""The stages of `type: apriori`: events to baskets, and baskets to rules, alerts and suggestions."""

from collections.abc import Iterator
from typing import Any, Self

from consumers.batch import Batch
from consumers.config.learner import parse_learner
from consumers.config.service import Stage
from consumers.learners.base import Learner, Results, Setup
from consumers.learners.rules.assembly import Assembled, Assembler
from consumers.learners.rules.by_value import MinersByValue
from consumers.learners.rules.miner import Miner
from consumers.learners.rules.options import AprioriOptions
from consumers.learners.rules.receiver import Receiver
from consumers.learners.rules.sender import Sender
from consumers.learners.rules.suggestions import Suggester
from consumers.metrics.samples import Sample
from consumers.partials import NO_TURN, Partial
from consumers.records import Message
from stream_nb.events.paths import Event
from stream_nb.late.merging import Belongs
from stream_nb.rules.arrays import Longs
from stream_nb.rules.grouping import BasketGrouper
from stream_nb.rules.sliding_apriori import SlidingApriori
from stream_nb.rules.vocabulary import Vocabulary
from stream_nb.storage import State
from stream_nb.supervised.steps import Steps
from stream_nb.versions import versioned


def _in_stages(old: State) -> State:
    """Version 1 was one miner."""
    assembler = {"skipped": old["tally"]["without_basket"]}
    return {"assembler": assembler, "receiver": None, "mining": old, "suggester": None}


@versioned("rules learner", _in_stages)
class RulesLearner(Learner):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.options: AprioriOptions = setup.options
        self._assembler = Assembler(setup)
        stage = setup.config.stage
        miner = MinersByValue if self.options.by else Miner
        self._mining: Sender | Miner | MinersByValue = (Sender if stage is Stage.sending else miner)(setup)
        self.rules = self._mining.rules
        self._receiver = Receiver(self.options)
        self._suggester = (
            Suggester(setup) if self.options.recommend and stage is not Stage.gathering else None
        )

    def screen(self, batch: Batch) -> dict[int, str]:
        return self._assembler.screen(batch)

    def process(self, batch: Batch, steps: Steps, results: Results) -> None:
        assembled, carts = self._assembler.assemble(batch, with_carts=self._suggester is not None)
        if self._suggester:
            results.predictions += self._suggester.answer(batch, carts, assembled)
        if isinstance(self._mining, Sender):
            assert batch.turns
            results.partials += self._mining.send(assembled, batch.turns)
            return
        if self._receiver.holds:  # from before a reshard to one
            self.absorb([(batch.seqs[0], Partial(NO_TURN, {}))], results)
        self._mining.mine(assembled, results)

    @property
    def _miner(self) -> Miner | MinersByValue:
        assert not isinstance(self._mining, Sender)
        return self._mining

    def absorb(self, partials: list[tuple[int, Partial]], results: Results) -> None:
        for assembled, earlier in self._receiver.receive(partials):
            # A change among earlier baskets was told of at the time.
            self._miner.mine(assembled, Results(rules=results.rules) if earlier else results)

    @property
    def owes_from(self) -> int | None:
        return self._assembler.ends_from

    def hand_over(self, seq: int, results: Results) -> None:
        if isinstance(self._mining, Sender):
            self._mining.hand_over(seq, results)

    def held_keys(self) -> Longs:
        return self._assembler.held_keys()

    def keys_in(self, batch: Batch) -> Longs:
        return self._assembler.keys_in(batch)

    def inherit(self, others: list[Self], belong: list[Belongs]) -> None:
        self._assembler.inherit([other._assembler for other in others], belong)
        if self._suggester:
            self._suggester.inherit([other._suggester for other in others[1:] if other._suggester])

    def take_over(self, other: Self) -> None:
        self._miner.restore(other._miner.to_state())
        self._receiver.take_over(other._receiver)

    def finish(self, seq: int, results: Results) -> None:
        assembled = self._assembler.finish(seq)
        if self._suggester:
            self._suggester.learn(assembled)
        self._miner.mine(assembled, results)
        if isinstance(self._mining, Miner):
            self._mining.hint()

    def try_event(self, event: Event, features: Event) -> dict[str, Any] | None:
        return self._suggester.try_cart(self._assembler.cart_of(event, features)) if self._suggester else None

    def recount(self, rule_id: str, antecedent: list[Any], consequent: list[Any]) -> dict[str, Any] | None:
        return None if self.rules is None else self._miner.recount(rule_id, antecedent, consequent)

    def publish(self, seq: int) -> list[Message]:
        """Bring the published rules up to the window as it is now."""
        return self._miner.publish(seq)

    def warm_up(self) -> None:
        options = self.options
        window, slide = ("400ms", "40ms") if options.timed else (400, 40)
        sample = {"items": "items", "window": window, "slide": slide, "publish": options.publish}
        section = parse_learner("sample", sample | {"type": "apriori", "alerts": options.alerts})
        miner = Miner(Setup("sample", self.setup.config.model_copy(update={"learners": {"sample": section}})))
        # Items come and go, and a rule breaks, so that every kernel runs.
        baskets = [["a", "b", "c"], ["d"]] * 300 + [["a", "e"], ["d"]] * 300
        miner.mine(Assembled(baskets, range(len(baskets)), range(len(baskets)), None), Results())
        many = SlidingApriori(max_length=2, distinct=True)
        many.update_many([range(12), []] * 10)  # enough rules to choose among
        many.rule_table()
        Vocabulary().ids(["a"] * 1000)  # only a large batch goes through its kernels
        miner.restore(miner.to_state())
        if options.group:
            BasketGrouper().update_many([1] * 9, ["a"] * 9, [0] * 9)
        if self._suggester:
            self._suggester.warm_up()

    def to_state(self) -> State:
        return {
            "assembler": self._assembler.to_state(),
            "receiver": self._receiver.to_state(),
            "mining": self._mining.to_state(),
            "suggester": self._suggester and self._suggester.to_state(),
        }

    def restore(self, state: State) -> None:
        self._assembler.restore(state["assembler"])
        self._receiver = Receiver(self.options)
        if state["receiver"]:
            self._receiver.restore(state["receiver"])
        if state["mining"]:
            self._mining.restore(state["mining"])
        if self._suggester and state["suggester"]:
            self._suggester.restore(state["suggester"])
        else:
            self._suggest_from_the_window()

    def _suggest_from_the_window(self) -> None:
        if self._suggester and isinstance(self._mining, Miner):
            self._suggester.start_from(self._mining.model.baskets.to_state())

    @property
    def model(self) -> Any:
        return self._mining.model

    def adopt(self, model: Any) -> None:
        self._mining.adopt(model)
        self._suggest_from_the_window()

    def metrics(self) -> Iterator[Sample]:
        if self.setup.config.stage is not Stage.gathering:
            yield from self._assembler.metrics()
        yield from self._mining.metrics()

    def view(self) -> dict[str, Any]:
        return self._mining.view()
