"""`stream-nb init`"""

import logging
import re
import shlex
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from consumers.cli.deployment import settings_for, validated
from consumers.cli.file_options import reads_file
from consumers.cli.options import takes
from consumers.errors import UserError
from consumers.files.options import ReadOptions, Wanted
from consumers.records import OFFSET, VALUE, Record

SAMPLE_EVENTS = 5000
SAMPLE_LABELS = 100_000  # more, since few of them are those of the sampled events

SAMPLE_PARTITIONS = 16  # enough for a fair sample, however many there are
_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,200}")
# These leave room for the endings of the service's own topics.
_LONGEST_GUESSED_TOPIC, _LONGEST_GUESSED_NAME = 100, 150
_log = logging.getLogger(__name__)


@reads_file
def init(
    sample: Annotated[
        Path,
        typer.Argument(metavar="SAMPLE", help="A file, - for a pipe, or a topic with --bootstrap-servers."),
    ],
    reading: ReadOptions,
    output: Annotated[Path | None, takes("FILE", "A new file. [default: print it]", "--output", "-o")] = None,
    label: Annotated[str | None, takes("FIELD", "The field that holds the right answer.")] = None,
    labels: Annotated[
        Path | None, takes("SAMPLE", "Labels that come separately: a file, or a topic.")
    ] = None,
    id: Annotated[str | None, takes("FIELD", "The field that identifies an event.")] = None,
    items: Annotated[str | None, takes("FIELD", "The field that lists a basket's items.")] = None,
    time_format: Annotated[
        str | None, takes("FORMAT", "As `input.time_format`, if the sample leaves it in doubt.")
    ] = None,
    name: Annotated[str | None, takes("NAME", "The service's name. [default: after the topic]")] = None,
    topic: Annotated[str | None, takes("NAME", "The input topic. [default: after the sample]")] = None,
    bootstrap_servers: Annotated[
        str | None, takes("HOST:PORT", "[default: $KAFKA, or 127.0.0.1:9092]")
    ] = None,
    registry: Annotated[
        str | None, takes("URL", "The schema registry of a topic in Avro or Protobuf.")
    ] = None,
    properties: Annotated[
        list[str] | None, takes("NAME=VALUE", "A Kafka client property. Repeatable.", "--property", "-X")
    ] = None,
) -> None:
    """Write a commented configuration for a sample of events."""
    from consumers.config.input import InputSettings
    from consumers.starter.changes import changes_in
    from consumers.starter.late_labels import guess_late_job
    from consumers.starter.roles import guess_roles
    from consumers.starter.survey import survey
    from consumers.starter.template import Starter

    if output is not None and output.exists():
        raise UserError(f"{output} exists, and is left as it is. Remove it, or choose another --output.")
    for given in (name, topic):
        if given is not None and not _TOPIC.fullmatch(given):
            raise typer.BadParameter(f"{given!r} should be made of letters, digits, `.`, `_` and `-`")
    validated(InputSettings, {"time": "time", "time_format": time_format}, "input")
    kafka = {"bootstrap.servers": bootstrap_servers or "${KAFKA:-127.0.0.1:9092}"}
    kafka |= dict(each.partition("=")[::2] for each in properties or ())

    def read(
        source: Path, options: ReadOptions, wanted: Wanted, count: int
    ) -> tuple[str, list[dict[str, Any]]]:
        """The topic that the sample is from or suggests, and its events."""
        if bootstrap_servers and _TOPIC.fullmatch(str(source)) and str(source) != "-" and not source.exists():
            return str(source), _events(source, _sample_topic(str(source), kafka, count), registry)
        return _topic_for(source), _events(source, _sample_file(source, options, wanted, count), registry)

    inline = None if labels else label
    wanted = Wanted(tuple(filter(None, (inline, id, items))), id=id, baskets=(items,) if items else ())
    suggested, events = read(sample, reading, wanted, SAMPLE_EVENTS)
    topic = topic or suggested
    changes = changes_in(events)
    events = changes.inserts if changes else events
    fields = changes.fields(time_format) if changes else survey(events, time_format)
    roles = replace(guess_roles(events, fields, inline, id, items, labels is not None), changes=changes)
    if changes and roles.id and roles.label:
        changes.follow_label(roles.id, roles.label)
    late = None
    if labels:
        label_topic, reports = read(labels, replace(reading, split={}), Wanted(id=roles.id), SAMPLE_LABELS)
        if label_topic == topic:
            label_topic += "-labels"
        late = guess_late_job(events, fields, roles, reports, label_topic, label, time_format)
    if time_format and time_format not in (roles.time_format, late and late.time_format):
        raise UserError(f"No field of the sample holds times that fit --time-format {time_format!r}.")
    name = name or f"{topic[:_LONGEST_GUESSED_NAME]}-nb"
    text = Starter(
        sample.name, len(events), fields, roles, name, topic, _without_secrets(kafka), registry, late
    ).text()
    if output is None:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    else:
        with output.open("x", encoding="utf-8") as file:
            file.write(text)
        _log.info("Wrote %s. Check its guesses, then: %s", output, _next_command(output, sample, labels))


def _next_command(config: Path, sample: Path, labels: Path | None) -> str:
    """Whoever starts from files may have no broker yet."""
    if not all(source.is_file() for source in (sample, labels) if source):
        return shlex.join(["stream-nb", "check", str(config), "--connect"])
    inputs = ["--input", str(sample), *(["--labels", str(labels)] if labels else [])]
    return shlex.join(["stream-nb", "run", str(config), *inputs, "--output", "results"])


def _events(sample: Path, records: list[Record], registry: str | None) -> list[dict[str, Any]]:
    from consumers.config.input import InputSettings
    from consumers.pipeline.decoding import Decoder

    settings = validated(InputSettings, {"registry": {"url": registry}} if registry else {}, "input")
    decoded, rejected = Decoder(settings).decode(records) if records else ([], {})
    events = [event for row, event in enumerate(decoded) if row not in rejected]
    cause = f" The first: {rejected[min(rejected)][1]}" if rejected else ""
    if not events:
        values = (record[VALUE] for record in records)
        framed = not registry and any(
            isinstance(value, bytes) and value.startswith(b"\0") for value in values
        )
        advice = " For Avro or Protobuf, add --registry URL." if framed else cause
        raise UserError(f"{sample} holds no events: JSON objects, or rows under a header.{advice}")
    if rejected:
        _log.warning("%d of the %d records sampled are not events.%s", len(rejected), len(records), cause)
    return events


def _topic_for(sample: Path) -> str:
    stem = sample.name.partition(".")[0].lower()
    return re.sub(r"[^a-z0-9_]+", "-", stem).strip("-_")[:_LONGEST_GUESSED_TOPIC] or "events"


def _sample_file(path: Path, reading: ReadOptions, wanted: Wanted, count: int) -> list[Record]:
    from consumers.files.reading import open_input

    with open_input(path, reading, wanted) as source:
        rows = list(islice(((one, block.faults) for block in source for one in block.records), count))
    bad = [f"{source.position(one)}: {faults[one[OFFSET]]}" for one, faults in rows if one[OFFSET] in faults]
    if bad:
        _log.warning(
            "%d of the %d rows sampled cannot be read. The first, at %s.", len(bad), len(rows), bad[0]
        )
    return [one for one, faults in rows if one[OFFSET] not in faults]


def _sample_topic(topic: str, kafka: dict[str, str], count: int) -> list[Record]:
    from consumers.kafka.browsing import partitions_of, read_last
    from consumers.kafka.connecting import connected

    with connected(settings_for(kafka)) as client:
        if not (partitions := partitions_of(client, topic)):
            raise UserError(f"There is neither a file nor a topic named {topic}.")
        ends = client.log_offsets(partitions[:SAMPLE_PARTITIONS], "stable")
        return read_last(client, "stream-nb", ends, count)


def _without_secrets(kafka: dict[str, str]) -> dict[str, str]:
    """Each secret becomes a reference to a variable."""
    shown, written = settings_for(kafka).model_dump(), dict(kafka)
    for key, value in kafka.items():
        if shown[key] != value:
            variable = re.sub(r"\W", "_", f"KAFKA_{key.upper()}")
            written[key] = f"${{{variable}}}"
            _log.info("The configuration reads %s from the variable %s.", key, variable)
    return written
