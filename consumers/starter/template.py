"""The text of a first configuration."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from consumers.config.learner import DEFAULT_TYPE
from consumers.config.supervision import AUTO
from consumers.starter.changes import INSERTS, UPDATE
from consumers.starter.late_labels import LateJob
from consumers.starter.logs import Logs
from consumers.starter.roles import Roles
from consumers.starter.survey import FieldSurvey
from consumers.wording import counted, printable

FIELDS_LISTED = 60
VALUES_LISTED = 4
COMMENT_COLUMN = 36
USUAL_SLIDE = 500
SHORT_SLIDE = 50
WRONG_BLOCK = 5
_FEWEST_SLIDES = 4  # so that a run on the sample itself gives rules
_NAME_WIDTH, _VALUE_WIDTH = 40, 24
_COMMON_SHARE, _COMMON_COUNT = 0.05, 5

_BARE = re.compile(r"(?!(true|false|null|yes|no|on|off|y|n)$)[A-Za-z_][\w.-]*", re.ASCII | re.IGNORECASE)


@dataclass
class Starter:
    sample: str
    events: int
    fields: list[FieldSurvey]
    roles: Roles
    name: str
    topic: str
    kafka: dict[str, str]
    """Values as the configuration is to hold them, references included."""
    registry: str | None
    late: LateJob | None = None

    def text(self) -> str:
        logs = self.roles.logs
        learners = _incidents(logs) if logs else [*self._classifier(), *self._miner()]
        parts = (self._findings(), self._service(), ["learners:", *learners])
        return "\n\n".join("\n".join(part) for part in parts) + "\n"

    def _findings(self) -> Iterator[str]:
        yield f"# Made from {counted(self.events, 'event')} of {printable(self.sample)}, which have these fields:"
        yield "#"
        names = [printable(each.path) for each in self.fields[:FIELDS_LISTED]]
        width = min(max(map(len, names), default=0), _NAME_WIDTH)
        for name, each in zip(names, self.fields, strict=False):
            gaps = f"; missing in {1 - each.share:.1%}" if 0 < each.share < 1 else ""
            kind, summary = ("time", "") if each.path == self.roles.time else (each.kind, _summary(each))
            yield f"#   {name:<{width}}  {kind:<9} {summary}{gaps}".rstrip()
        if len(self.fields) > FIELDS_LISTED:
            yield f"#   and {len(self.fields) - FIELDS_LISTED:,} more"

    def _service(self) -> Iterator[str]:
        roles = self.roles
        yield _line(
            f"name: {_quoted(self.name)}", f"names the group and the topics, such as {self.name}.predictions"
        )
        yield "kafka:"
        yield from (f"  {_quoted(key)}: {json.dumps(value)}" for key, value in self.kafka.items())
        yield "input:"
        yield f"  topic: {_quoted(self.topic)}"
        if self.registry:
            yield f"  registry: {{url: {_quoted(self.registry)}}}"
        if roles.changes:
            inserts = f"{{{_quoted(roles.changes.operation)}: [{', '.join(INSERTS)}]}}"
            yield _line(f"  where: {inserts}", "an update or a delete is not a new event")
        if roles.features:
            yield _line(f"  features: {_quoted(roles.features)}", "the rest of the event is its envelope")
        if roles.id:
            yield _line(f"  id: {_quoted(roles.id)}", "copied to each prediction, and never a feature")
        else:
            yield _line("  # id: FIELD", "none found; late labels are joined by it")
        if roles.time:
            needed = roles.keys or roles.logs or roles.order or self.late
            use = (
                "when the event happened" if needed else "for windows of time, in place of Kafka's timestamp"
            )
            start = "  " if needed else "  # "
            yield _line(f"{start}time: {_quoted(roles.time)}", use)
            if roles.time_format:
                yield f"{start}time_format: {_quoted(roles.time_format)}"
        yield "http:"
        yield _line("  port: ${HTTP_PORT:-8000}", "the live page, /metrics, /healthz and /readyz")

    def _classifier(self) -> Iterator[str]:
        roles = self.roles
        if roles.label is None:
            yield _line("  # classifier: {label: FIELD}", "no field looks like a label")
            return
        yield "  classifier:"
        yield f"    type: {DEFAULT_TYPE}"
        guess = f"; guessed from {roles.label_reason}" if roles.label_reason else ""
        yield _line(f"    label: {_quoted(roles.label)}", f"the right answer{guess}")
        if roles.other_labels:
            yield f"    # Other fields with two values: {', '.join(map(printable, roles.other_labels))}"
        if roles.keys:
            keys = ", ".join(map(_quoted, roles.keys))
            yield _line(f"    profiles: [{keys}]", "the history of each becomes features")
        if self.late:
            yield from self._late_labels(self.late)
        elif (changes := roles.changes) and changes.assume:
            yield "    labels:"
            yield _line(
                f"      updates: {{{_quoted(changes.operation)}: {UPDATE}}}",
                "an update brings its row's label",
            )
            yield _line(
                f"      wait: {changes.wait}", "in events, or a time such as 7d; no longer is a label awaited"
            )
            yield _line(f"      assume: {_quoted(changes.assume)}", "the class that silence means, or none")
        inside = f"{roles.features}." if roles.features else ""
        declared = {
            each.path.removeprefix(inside): "text" if each.kind == "text" else "category"
            for each in self.fields
            if each.kind in ("text", "code")
            and each.path.startswith(inside)
            and each.path not in (roles.id, roles.label)
        }
        if declared:
            yield _line("    types:", "the others are inferred as events arrive")
            yield from (f"      {_quoted(path)}: {kind}" for path, kind in declared.items())
        leak = roles.leak if roles.leak != roles.label else None
        exclusion = f"exclude: [{_quoted(leak.removeprefix(inside))}]" if leak else "# exclude: [FIELD]"
        yield _line(f"    {exclusion}", "anything that is known only after the outcome")

    def _late_labels(self, late: LateJob) -> Iterator[str]:
        yield "    labels:"
        yield f"      topic: {_quoted(late.topic)}"
        if late.id != self.roles.id:
            yield _line(f"      id: {_quoted(late.id)}", "holds the event's id")
        if late.time and late.time != self.roles.time:
            yield f"      time: {_quoted(late.time)}"
        if late.time and late.time_format != self.roles.time_format:
            yield f"      time_format: {_quoted(late.time_format or AUTO)}"
        if late.means:
            yield _line(
                f"      means: {_quoted(late.means)}", "the class of an event that has a label record"
            )
        basis = f"from the delays of {counted(late.matched, 'label')}" if late.matched else "a guess"
        yield _line(f"      wait: {late.wait}", f"how long a label may take; {basis}")
        yield _line(f"      assume: {_quoted(late.assume)}", "the class that silence means, or none")
        if late.fraud and late.amount:
            yield from _decision(late.fraud, late.assume, late.amount)
        elif late.fraud:
            yield "    # No field looks like an amount. To decide on each event, name it below and remove the #s."
            yield from (f"    # {line[4:]}" for line in _decision(late.fraud, late.assume, "FIELD"))
        elif late.means and late.amount:
            yield "    # If these labels report fraud, remove the #s below to decide on each event."
            yield from (f"    # {line[4:]}" for line in _decision(late.means, late.assume, late.amount))

    def _miner(self) -> Iterator[str]:
        roles = self.roles
        if not (roles.items or roles.mined_fields):
            return
        yield "  rules:"
        yield "    type: apriori"
        if roles.items:
            yield f"    items: {_quoted(roles.items)}"
            if roles.order:
                group = f"    group: {{by: {_quoted(roles.order)}, gap: 30m}}"
                yield _line(group, "these lines are one basket, which ends after the gap")
        else:
            yield _line(
                f"    fields: [{', '.join(map(_quoted, roles.mined_fields))}]", "mined as field=value items"
            )
        yield _line("    window: 10000", "baskets, or a time such as 15m")
        baskets = min(
            (len(each.counts) for each in self.fields if each.path == roles.order), default=self.events
        )
        yield _line(f"    slide: {_slide_for(baskets)}", "the rules are brought up to date this often")
        yield "    min_support: 0.01"
        yield "    min_confidence: 0.5"


def _slide_for(baskets: int) -> int:
    if baskets >= _FEWEST_SLIDES * USUAL_SLIDE:
        return USUAL_SLIDE
    return SHORT_SLIDE if baskets >= SHORT_SLIDE else 1


def _decision(fraud: str, honest: str, amount: str) -> Iterator[str]:
    fraud, honest = _quoted(fraud), _quoted(honest)
    yield "    decision:"
    yield "      loss:"
    yield _line(
        f"        block: {{{fraud}: 0, {honest}: {WRONG_BLOCK}}}", "put your price of a wrong block here"
    )
    yield _line(
        f"        pass: {{{fraud}: {_quoted(amount)}, {honest}: 0}}", "a missed fraud costs this field"
    )
    yield _line("      fallback: pass", "until there are labels to go on")
    yield _line("      observed: [pass]", "add block, if nothing acts on the decisions yet")


def _incidents(logs: Logs) -> Iterator[str]:
    yield _line("  ops:", "these look like logs; to classify them instead, use --label")
    yield "    type: incidents"
    yield _line(
        f"    fields: [{', '.join(map(_quoted, logs.fields))}]", "a slice combines up to three of these"
    )
    yield _line("    watch:", "an incident opens when one of these becomes more common")
    for name, (path, test) in logs.watch.items():
        written = _quoted(test) if isinstance(test, str) else json.dumps(test)
        yield f"      {name}: {{{_quoted(path)}: {written}}}"
    if logs.client:
        yield _line(f"    client: {_quoted(logs.client)}", "one of these alone opens no incident")
    if logs.machine:
        yield _line(
            f"    silence: [{_quoted(logs.machine)}]",
            "none may stop sending; remove this if they come and go",
        )


def _line(setting: str, comment: str) -> str:
    return f"{setting:<{COMMENT_COLUMN}}  # {comment}"


def _quoted(text: str) -> str:
    if _BARE.fullmatch(text):
        return text
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("${", "$${")
    return '"' + "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in escaped) + '"'


def _summary(each: FieldSurvey) -> str:
    """Configurations get committed, so only values that many events share are quoted."""
    if each.kind == "number":
        return f"{min(each.numbers):.6g} to {max(each.numbers):.6g}"
    if each.kind in ("empty", "list", "text", "boolean"):
        return ""
    if each.is_unique:
        return "all different"
    common = [
        value
        for value, times in each.counts.most_common(VALUES_LISTED)
        if times >= max(_COMMON_SHARE * len(each.values), _COMMON_COUNT)
    ]
    examples = ", ".join(printable(value)[:_VALUE_WIDTH] for value in common)
    if len(common) < len(each.counts):
        examples += ", ..."
    return counted(len(each.counts), "value") + (f": {examples}" if common else "")
