"""With several shards, baskets are mined by the gathering shard. This is how they get there."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from consumers.errors import UserError
from consumers.learners.base import Results, Setup
from consumers.learners.rules.assembly import Assembled
from consumers.learners.rules.miner import Miner
from consumers.learners.rules.options import AprioriOptions
from consumers.metrics.samples import Sample
from consumers.partials import Partial, Turns
from stream_nb.event_clock import Times
from stream_nb.rules.items import joined
from stream_nb.storage import State

_EARLIER = {"earlier": True}


class Sender:
    """Stands in the place of the miner."""

    rules = model = None

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._options: AprioriOptions = setup.options
        self._own: Miner | None = None
        """From a state in which each shard mined by itself."""

    def send(self, assembled: Assembled, turns: Turns) -> list[Partial]:
        due, group = turns.at(assembled.seqs), self._options.group
        if gap := group and group.gap:
            # In the whole stream, another shard's event would have ended the basket as soon as its gap had passed.
            ended = np.minimum(due, np.array(assembled.times, np.int64) + gap)
            due = np.maximum.accumulate(np.maximum(ended, turns.start))
        return self._partials(assembled, due)

    def hand_over(self, seq: int, results: Results) -> None:
        """Retire the shard's own rules, and send the baskets that they came from."""
        if own := self._own:
            results.rules += own.rules.retire(seq)
            baskets, times = own.model.baskets.contents()
            # Without times, the shards' windows are mixed so that their ends meet.
            places = np.arange(-len(baskets), 0) + 2 * self._options.window + 1
            due = np.maximum.accumulate(np.array(times, np.int64)) if self._options.timed else places
            for turn, data in self._partials(Assembled(baskets, (), times, None), due):
                results.partials += Partial(turn, data | _EARLIER), Partial(int(due[-1]), _EARLIER)
        self._own = None

    def _partials(self, assembled: Assembled, due: Times) -> list[Partial]:
        data = {
            "shard": self._setup.shard,
            "due": due,
            "baskets": joined(assembled.baskets) or assembled.baskets,
            "times": np.array(assembled.times, np.int64),
            "values": assembled.values or [],
        }
        return [Partial(int(due[0]), data)] if len(due) else []

    def to_state(self) -> State | None:
        return self._own.to_state() if self._own else None

    def restore(self, state: State | None) -> None:
        if state and not self._options.by:
            self._own = Miner(self._setup)
            self._own.restore(state)

    def adopt(self, model: Any) -> None:
        raise UserError(f"{self._setup.name} is mined by the gathering shard")

    def metrics(self) -> Iterable[Sample]:
        return ()

    def view(self) -> dict[str, Any]:
        return {}
