"""Writing prediction records."""

from itertools import pairwise
from operator import itemgetter

import numpy as np

from consumers.batch import Batch
from consumers.config.supervision import HEADER
from consumers.learners.base import Setup
from consumers.learners.json_columns import Fields
from consumers.records import HEADERS, OFFSET, PARTITION, TOPIC, Record
from stream_nb.decision.risks import NOTES
from stream_nb.supervised.loop import Answers, ClassifierLoop
from stream_nb.supervised.steps import Steps

_FAILED = -1


def prediction_records(setup: Setup, batch: Batch, rows: slice, answer: Fields) -> list[bytes]:
    """The records of these rows of the batch: `answer`, within the fields that every prediction has."""
    records = batch.records[rows]
    source = Fields()
    topics = set(map(itemgetter(TOPIC), records))
    if len(topics) == 1:
        source.add_constant("topic", topics.pop())
    else:
        source.add_values("topic", map(itemgetter(TOPIC), records))
    source.add("partition", map(itemgetter(PARTITION), records), b"%d")
    source.add("offset", map(itemgetter(OFFSET), records), b"%d")
    ids = batch.ids[rows]
    fields = (
        Fields().add("id", ids, b"%d") if set(map(type, ids)) == {int} else Fields().add_values("id", ids)
    )
    fields.add_constant("learner", setup.name).extend(answer)
    if paths := setup.supervision.keep:
        fields.add_object("kept", _kept(paths, batch, rows))
    if all(times := batch.times[rows]):
        fields.add("time", times, b"%d")
    else:
        fields.add_values("time", [time or None for time in times])  # a file's rows may have none
    fields.add_constant("shard", setup.shard).add("seq", batch.seqs[rows], b"%d").add_object("source", source)
    return fields.objects()


def _kept(paths: list[str], batch: Batch, rows: slice) -> Fields:
    kept = Fields()
    for path in dict.fromkeys(paths):
        if path.startswith(HEADER):
            kept.add_values(
                path, [_header(record, path.removeprefix(HEADER)) for record in batch.records[rows]]
            )
        else:
            kept.add_values(path, batch.columns[path][rows])
    return kept


def _header(record: Record, name: str) -> str | None:
    value = dict(record[HEADERS] or ()).get(name)
    return None if value is None else value.decode("utf-8", "backslashreplace")


def class_records(
    setup: Setup, batch: Batch, steps: Steps, loop: ClassifierLoop, answers: Answers
) -> list[bytes]:
    """A record lists only the classes learned before it, so a new class or an error starts a new form."""
    scores, table, decided = answers.scores, answers.stance.probabilities, answers.decided
    answering = steps.predicts.nonzero()[0]
    forms, learned = scores.known[answering], answers.learned[answering].tolist()
    if scores.errors:
        forms = np.where(np.isin(answering, list(scores.errors)), _FAILED, forms)
    records = []
    cuts = [0, *((forms[1:] != forms[:-1]).nonzero()[0] + 1).tolist(), len(forms)]
    for start, end in pairwise(cuts if len(forms) else ()):
        rows, classes = slice(start, end), loop.scorer.classes[: max(forms[start], 0)]
        answer = Fields()
        if classes:
            answer.add_choices("prediction", classes, table[rows, : len(classes)].argmax(axis=1))
        else:
            answer.add_constant("prediction", None)
        answer.add_table("probabilities", classes, table[rows])
        if forms[start] == _FAILED:
            answer.add_values("error", [scores.errors[step] for step in answering[rows]])
        if loop.decisions and decided:
            answer.add_choices("action", loop.decisions.choices, decided.chosen[rows])
            answer.add_table("risks", loop.decisions.offered, decided.risks[rows])
            answer.add_choices("note", NOTES, decided.notes[rows])
        for name, values in scores.extras.items():
            answer.add_values(name, values[rows])
        if setup.supervision.shadow_of:
            answer.add_constant("shadow", True)
        answer.add("model_version", learned[rows], b'"%d.%%d"' % loop.revision)
        records += prediction_records(
            setup, batch, slice(steps.rows.start + start, steps.rows.start + end), answer
        )
    return records
