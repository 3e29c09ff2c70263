"""Guessing which fields are the id, the time, the label and the basket."""

import logging
from dataclasses import dataclass, field

from consumers.errors import UserError
from consumers.files.columns import suggestion
from consumers.starter.baskets import basket_fields
from consumers.starter.changes import Changes
from consumers.starter.keys import profile_keys
from consumers.starter.logs import Logs, recognise_logs
from consumers.starter.survey import FieldSurvey
from stream_nb.events.line_items import gathered
from stream_nb.events.paths import Event

MOST_CLASSES = 100
MOST_CLASSES_UNNAMED = 30
MOST_VALUES_MINED = 200
_FEWEST_VALUES_OF_AN_ID = 100
_OTHER_LABELS_LISTED = 5

_ID_WORDS = {"id", "uuid", "guid", "key", "no", "number", "ref"}
_LABEL_NAMES = ("label", "target", "y", "class", "outcome")
_OUTCOME_WORDS = {
    "fraud",
    "fraudulent",
    "spam",
    "churn",
    "churned",
    "chargeback",
    "clicked",
    "converted",
    "anomaly",
}
_ALSO_IN_LOGS = {"class", "target", "outcome"}
_BASKET_WORDS = {"items", "basket", "products", "cart", "skus"}
# The object that holds the features, and a field that shows the envelope.
_ENVELOPES = (
    ("payload.after", "payload.op"),
    ("after", "op"),
    ("data", "specversion"),
    ("payload", "schema.type"),
)

_log = logging.getLogger(__name__)


@dataclass
class Roles:
    features: str | None = None
    id: str | None = None
    time: str | None = None
    time_format: str | None = None
    label: str | None = None
    label_reason: str = ""
    other_labels: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    """Those to profile."""
    leak: str | None = None
    """A field that looks like a label, though the labels come separately."""
    items: str | None = None
    order: str | None = None
    """The field that the lines of one basket share."""
    changes: Changes | None = None
    mined_fields: list[str] = field(default_factory=list)
    """Only if there is neither a label nor a basket."""
    logs: Logs | None = None


def guess_roles(
    events: list[Event],
    fields: list[FieldSurvey],
    label: str | None,
    id: str | None,
    items: str | None,
    labels_apart: bool = False,
) -> Roles:
    """What the user named is taken as it is. With `labels_apart`, the events need no label."""
    paths = [each.path for each in fields]
    for named in (label, id, items):
        if named is not None and named not in paths and not any(gathered(events, named)):
            raise UserError(f"The sample has no field {named!r}. {suggestion(named, paths)}")
    roles = Roles()
    for inner, sign in _ENVELOPES:
        if sign in paths and any(path.startswith(f"{inner}.") for path in paths):
            roles.features = inner
            fields = [f for f in fields if f.path.startswith(f"{inner}.") or f.path in ("id", "time")]
            break

    def free() -> list[FieldSurvey]:
        taken = (label, id, items, roles.id, roles.time, roles.label, roles.items)
        return [each for each in fields if each.path not in taken]

    times = [each for each in free() if each.is_time and not each.time_doubt]
    if times:
        asked_for = [
            each for each in times if each.offered_format and each.time_format == each.offered_format
        ]
        best = max(asked_for or times, key=lambda each: (each.named_like_a_time, each.share))
        roles.time, roles.time_format = best.path, best.time_format
    for each in () if roles.time else free():
        if each.time_doubt:
            _log.warning("`%s` is not taken as `input.time`, since it %s.", each.path, each.time_doubt)
    roles.id = id or _id([each for each in free() if not (each.is_time or each.time_doubt)])
    roles.logs = None if label or items or labels_apart else _logs(free(), timed=bool(roles.time))
    if roles.logs:
        return roles
    lists = [each for each in free() if each.kind == "tags" and len(each.counts) > 1]
    baskets = [each for each in lists if each.words[-1] in _BASKET_WORDS] or lists
    items_found, order = basket_fields(events, roles.features, items)
    # Labelled events that name a session and a product are to be classified.
    if order and not items and (label or labels_apart or guess_label(free(), by_name_only=True)[0]):
        items_found = order = None
    roles.items, roles.order = items or items_found or next((each.path for each in baskets), None), order
    if labels_apart:
        roles.leak = guess_label(free(), by_name_only=True)[0]
        roles.keys = profile_keys(free())
        return roles
    if label:
        roles.label = label
    else:
        roles.label, roles.label_reason = guess_label(
            free(), has_basket=bool(roles.items), by_name_only=bool(order)
        )
    roles.keys = profile_keys(free()) if roles.label else []
    roles.other_labels = (
        [] if label else [each.path for each in free() if _has_classes(each, 2)][:_OTHER_LABELS_LISTED]
    )
    if not (roles.label or roles.items):
        roles.mined_fields = [each.path for each in free() if _has_classes(each, MOST_VALUES_MINED)]
        if len(roles.mined_fields) < 2:
            raise UserError(
                "No field looks like a label or a basket. Name one with --label or --items, "
                "or give labels that come separately with --labels."
            )
    return roles


def _logs(fields: list[FieldSurvey], timed: bool) -> Logs | None:
    """A field that is named as a label or a basket says that these are no logs."""
    logs = recognise_logs(fields, timed)
    if logs is None or any(each.kind == "tags" and each.words[-1] in _BASKET_WORDS for each in fields):
        return None
    telling = [each for each in fields if "errors" not in logs.watch or each.words[-1] not in _ALSO_IN_LOGS]
    return None if guess_label(telling, by_name_only=True)[0] else logs


def _id(fields: list[FieldSurvey]) -> str | None:
    unique = [f for f in fields if f.is_unique and f.kind != "text" and not f.has_fractions]
    named = [each for each in unique if each.words[-1] in _ID_WORDS]
    # In a small sample, any field may happen not to repeat.
    proven = [each for each in unique if len(each.values) >= _FEWEST_VALUES_OF_AN_ID]
    unnamed = [each for each in proven if each.kind == "category" or counts_up(each.numbers)]
    likeliest = sorted(named, key=lambda each: each.words != ["id"]) + unnamed
    return likeliest[0].path if likeliest else None


def counts_up(numbers: list[int | float]) -> bool:
    return bool(numbers) and numbers == [numbers[0] + step for step in range(len(numbers))]


def _has_classes(each: FieldSurvey, most: int, least: int = 2) -> bool:
    scalar = each.kind in ("boolean", "category", "code", "number")
    return scalar and least <= len(each.counts) <= most and not each.has_fractions


def guess_label(
    fields: list[FieldSurvey], has_basket: bool = False, by_name_only: bool = False
) -> tuple[str | None, str]:
    """The field, and why."""
    # A rare class may be absent from the sample, so one value is enough where the name is telling.
    named = [each for each in fields if _has_classes(each, MOST_CLASSES, least=1)]
    for word in _LABEL_NAMES:
        if found := [each for each in named if each.words == [word]]:
            return found[0].path, "its name"
    for words in (_OUTCOME_WORDS, {"label", "target"}):
        if found := [each for each in named if not words.isdisjoint(each.words)]:
            return found[-1].path, "its name"
    last = fields[-1] if fields and not by_name_only else None
    if last and _has_classes(last, 2 if has_basket else MOST_CLASSES_UNNAMED) and not last.is_unique:
        return last.path, "its being the last field, with few values"
    return None, ""
