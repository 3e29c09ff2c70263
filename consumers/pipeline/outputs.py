"""Putting the learners' results in one order."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from operator import itemgetter

import orjson

from consumers.batch import Batch
from consumers.learners.base import Results
from consumers.records import DeadLetter, Message, Outputs

_by_seq = itemgetter(0)


def merged_outputs(results: list[Results], batch: Batch, dead_letters: list[DeadLetter]) -> Outputs:
    """By record, and within a record by learner."""
    outputs = Outputs(dead_letters=dead_letters)
    answers = [result.predictions for result in results if result.predictions]
    if any(result.taken and result.predictions for result in results):
        rows = [
            row
            for result in results
            if result.predictions and (own := result.taken or batch)
            for row in zip(own.seqs, own.records, result.predictions, strict=True)
        ]
        _, outputs.answered, outputs.predictions = map(list, zip(*sorted(rows, key=_by_seq), strict=True))
    elif len(answers) == 1:
        outputs.predictions, outputs.answered = answers[0], batch.records
    elif answers:
        outputs.predictions = list(chain.from_iterable(zip(*answers, strict=True)))
        outputs.answered = list(chain.from_iterable(zip(*[batch.records] * len(answers), strict=True)))
    outputs.rules = sorted(chain.from_iterable(result.rules for result in results), key=_by_seq)
    outputs.alerts = sorted(chain.from_iterable(result.alerts for result in results), key=_by_seq)
    if outputs.alerts:
        outputs.alerts = list(_completed(outputs.alerts, batch))
    outputs.failures = sorted(chain.from_iterable(result.failures for result in results), key=_by_seq)
    return outputs


def _completed(alerts: list[Message], batch: Batch) -> Iterator[Message]:
    """Each alert with an id of its own, and the event time of the record that raised it, if that has one."""
    time_of, uses = batch.time_by_seq(), Counter[bytes]()
    for seq, key, value in alerts:
        # One record can end many slides, and so raise several alerts on one subject.
        uses[key] += 1
        own = key if uses[key] == 1 else b"%b.%d" % (key, uses[key])
        completion = {"id": own.decode(), "time": time_of.get(seq) or None}
        yield Message(seq, own, orjson.dumps(orjson.loads(value or b"{}") | completion))
