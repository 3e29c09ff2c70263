"""Guessing, from a sample of events and one of labels, how the two are joined."""

import logging
import re
from dataclasses import dataclass
from statistics import median_low
from typing import Any

from consumers.config.supervision import NOTHING
from consumers.errors import UserError
from consumers.files.columns import suggestion
from consumers.pipeline.event_time import epoch_column, epoch_milliseconds, why_unread
from consumers.starter.roles import Roles, counts_up, guess_label
from consumers.starter.survey import OPPOSITES, FieldSurvey, survey
from stream_nb.events.paths import Event, column
from stream_nb.events.spelling import spell

FRAUD = "fraud"
USUAL_WAIT = "7d"

_MINUTE, _HOUR, _DAY = 60_000, 3_600_000, 86_400_000
_WAITS = {
    **{f"{count}m": count * _MINUTE for count in (1, 5, 15)},
    **{f"{count}h": count * _HOUR for count in (1, 3, 6, 12)},
    **{f"{count}d": count * _DAY for count in (1, 2, 3, 5, 7, 10, 14, 21, 30, 45, 60, 90, 120, 180)},
}
_COVERED_SHARE = 0.98  # of the labels, by the wait; the stragglers would hold all learning back
_FEWEST_DELAYS = 20
_ABOUT_FRAUD = re.compile("fraud|chargeback|dispute", re.IGNORECASE)
_AMOUNT_WORDS = {"amount", "amt", "total", "price", "value", "sum"}
_UNIT_WORDS = {"cents", "pence", "minor", "usd", "eur", "gbp"}
_log = logging.getLogger(__name__)


@dataclass
class LateJob:
    """The settings under `labels`, and what a decision needs."""

    topic: str
    id: str
    time: str | None
    label: str | None
    means: str | None
    assume: str
    wait: str
    matched: int
    """The labels from whose delays the wait follows, or 0 if it is a guess."""
    time_format: str | None = None
    fraud: str | None = None
    """The class of fraud, if that is what the labels report."""
    amount: str | None = None


def guess_late_job(
    events: list[Event],
    fields: list[FieldSurvey],
    roles: Roles,
    labels: list[Event],
    topic: str,
    label: str | None,
    time_format: str | None,
) -> LateJob:
    """It also settles the id, the time and the label of `roles`. `label` is a field of the labels."""
    own = survey(labels, time_format or roles.time_format)
    if label is not None and label not in (paths := [each.path for each in own]):
        raise UserError(f"The labels have no field {label!r}. {suggestion(label, paths)}")
    if roles.id is None:
        raise UserError("Labels are joined to events by id, and no field looks like one. Name it with --id.")
    ids = list(map(spell, column(events, roles.id)))
    id_field = _id_field(own, roles.id, set(ids))
    by_id = dict(zip(ids, events, strict=True))
    pairs = [
        (by_id[key], one)
        for one, key in zip(labels, map(spell, column(labels, id_field)), strict=True)
        if key in by_id
    ]
    formats = {each.path: each.time_format for each in own if each.is_time}
    delays = {path: _delays(pairs, roles, path, form) for path, form in formats.items()}
    # A label may repeat its event's time beside its own, which is the later.
    time = max(delays, key=lambda path: sum(delays[path]), default=None) if roles.time else None
    if time is None:
        if roles.time:
            _warn_of_no_time("labels", own)
        else:
            _warn_of_no_time("events", fields)
        roles.time = None

    rest = [each for each in own if each.path not in (id_field, *delays)]
    most_are_labelled = 2 * len(pairs) > len(events)
    label = label or guess_label(rest, by_name_only=not most_are_labelled)[0]
    classes = {spell(value) for each in rest if each.path == label for value in each.values}
    about_fraud = bool(_ABOUT_FRAUD.search(" ".join([topic, *(each.path for each in own), *classes])))
    reported = min(classes) if classes else FRAUD if about_fraud else "reported"
    assume = NOTHING if len(classes) > 1 else OPPOSITES.get(reported, "ok")
    wait, matched = _wait(delays[time]) if time else USUAL_WAIT, 0
    form = formats[time] if time else None
    if (
        time
        and roles.time
        and _shows_the_wait(
            delays[time], _times(events, roles.time, roles.time_format), _times(labels, time, form)
        )
    ):
        matched = len(pairs)
    elif about_fraud:
        wait = max(wait, USUAL_WAIT, key=_WAITS.__getitem__)
    job = LateJob(topic, id_field, time, label, None if classes else reported, assume, wait, matched, form)
    job.amount = _amount(fields)
    if about_fraud and assume != NOTHING:
        job.fraud = reported
    # The label is kept from the features, so it must not take the name of a field that the events have.
    taken = {each.path for each in fields}
    roles.label = label or next(name for name in ("outcome", "late_outcome", "_outcome") if name not in taken)
    return job


def _amount(fields: list[FieldSurvey]) -> str | None:
    """`amount` comes before `tax_amount`, and then the largest, since a total holds its parts."""
    merits = {}
    for each in fields:
        words = [word for word in each.words if word not in _UNIT_WORDS]
        # The last word tells `total_cents` from `total_items`.
        if each.kind == "number" and words and words[-1] in _AMOUNT_WORDS:
            merits[each.path] = (words in (["amount"], ["amt"], ["total"]), sum(each.numbers))
    return max(merits, key=merits.__getitem__, default=None)


def _id_field(own: list[FieldSurvey], events_id: str, ids: set[str]) -> str:
    """Small numbers match by chance, so the same name outweighs the matches, unless it is just `id`."""
    name = events_id.rpartition(".")[2].lower()

    def merit(each: FieldSurvey) -> tuple[bool, bool, bool, int]:
        matches = len(ids.intersection(map(spell, each.values)))
        alike = each.path.lower().endswith(name)
        # Beside `payment_id`, a plain `id` that counts up is the label's own.
        return alike and name != "id", bool(matches), not counts_up(each.numbers), matches + alike

    best = max(own, key=merit, default=None)
    if best is None or not merit(best)[-1]:
        raise UserError(
            f"No field of the labels holds the events' `{events_id}`. Name the events' id with --id."
        )
    return best.path


def _warn_of_no_time(side: str, fields: list[FieldSurvey]) -> None:
    why = ""
    for each in fields:
        if each.time_doubt:
            # A doubt about the events' time has been logged already.
            why = f" `{each.path}` {each.time_doubt}." if side == "labels" else ""
            break
        unread = [
            value for value in each.values if each.named_like_a_time and epoch_milliseconds(value) is None
        ]
        if unread or (each.named_like_a_time and each.share < 1):
            why = f" `{each.path}` {why_unread(unread[0] if unread else None, None)}."
            break
    _log.warning(
        "The %s have no readable time, so this job cannot run on files. On Kafka, timestamps stand in.%s",
        side,
        why,
    )


def _delays(pairs: list[tuple[Event, Event]], roles: Roles, labels_time: str, form: str | None) -> list[int]:
    if roles.time is None:
        return []
    starts = _times([event for event, _ in pairs], roles.time, roles.time_format)
    ends = _times([label for _, label in pairs], labels_time, form)
    return sorted(end - start for start, end in zip(starts, ends, strict=True) if start and end)


def _times(records: list[Event], path: str, form: str | None) -> list[Any]:
    return epoch_column(column(records, path), form)


def _shows_the_wait(delays: list[int], event_times: list[Any], label_times: list[Any]) -> bool:
    """Recent events, such as the last of a topic, have had only their quickest labels."""
    event_times, label_times = list(filter(None, event_times)), list(filter(None, label_times))
    watched_for = max(*event_times, *label_times) - median_low(event_times)
    return len(delays) >= _FEWEST_DELAYS and watched_for >= 2 * _covering(delays)


def _covering(delays: list[int]) -> int:
    return delays[int(_COVERED_SHARE * len(delays))]


def _wait(delays: list[int]) -> str:
    if not delays:
        return USUAL_WAIT
    needed = _covering(delays)
    return next((text for text, length in _WAITS.items() if length >= needed), list(_WAITS)[-1])
