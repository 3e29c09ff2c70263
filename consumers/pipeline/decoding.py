"""A record's value as an event."""

from collections.abc import Collection
from contextlib import suppress
from operator import itemgetter
from typing import Any

import orjson

from consumers.config.input import InputSettings
from consumers.json_twin import read_json
from consumers.limits import MAX_RECORD_BYTES, Rejections, too_complex
from consumers.pipeline.connect import key_id
from consumers.pipeline.mending import mend
from consumers.records import KEY, VALUE, Record
from stream_nb.events.paths import Event
from stream_nb.events.tidying import tidy

_JSON_TYPES = {list: "an array", str: "a string", int: "a number", float: "a number", bool: "a boolean"}
_FORMATS = {
    (b"\0\0",): "it looks like Avro or Protobuf, which need `input.registry`",
    (b"\x1f\x8b",): "it is compressed with gzip; let the producer's `compression.type` do that instead",
    (b"\xff\xfe", b"\xfe\xff", b"{\0", b"\0{"): "it looks like UTF-16, and JSON must be UTF-8",
}
"""By their first bytes."""


class Decoder:
    def __init__(
        self, settings: InputSettings, kept: Collection[str] = (), labels: Collection[str] = ()
    ) -> None:
        """A string at one of the `kept` paths is never read as JSON. `labels` are the paths of labels."""
        self._kept, self._labels = frozenset(kept), tuple(labels)
        self._unframer = None
        if settings.registry:
            from consumers.registry.framing import unframer  # needs the extra

            self._unframer = unframer(settings.registry)

    def decode(self, records: list[Record]) -> tuple[list[Event], Rejections]:
        """One event for each record, which the caller may change. It is empty where the record is rejected.

        Raises `RegistryUnavailable`, after which the same records must be tried again.
        """
        if self._unframer is None:
            return self._parse(list(map(itemgetter(VALUE), records)))
        values, unread = self._unframer.unframe(records, VALUE, self._labels)
        events, rejected = self._parse(values)
        return events, rejected | unread

    def _parse(self, values: list[Any]) -> tuple[list[Event], Rejections]:
        if events := _parse_all(values):
            rejected = too_complex(events, values)
            texts = values
        elif self._unframer is None and set(map(type, values)) == {dict}:  # a table's rows, which are tidy
            return list(map(dict.copy, values)), too_complex(values, None)
        else:
            rejected = {}
            events = [_parse_one(value, row, rejected) for row, value in enumerate(values)]
            rejected |= too_complex(events, None)
            texts = [value if type(value) is bytes else self._as_text(value) for value in values]
        if rejected:
            texts = [b"" if row in rejected else text for row, text in enumerate(texts)]
        if not (mended := mend(events, texts, self._kept)):
            return events, rejected
        grown = too_complex([events[row] for row in mended], None)
        return events, rejected | {mended[at]: why for at, why in grown.items()}

    def _as_text(self, event: Event | None) -> bytes:
        with suppress(orjson.JSONEncodeError):  # nested past the limit
            return orjson.dumps(event) if self._unframer else b""
        return b""

    def key_ids(self, records: list[Record], rejected: Rejections) -> list[Any]:
        """Each record's key as an id. Keys that cannot be read are added to `rejected`."""
        ids = list(map(_plain_key, map(itemgetter(KEY), records)))
        if self._unframer is None:
            return ids
        framed, unread = self._unframer.key_ids(records)
        rejected |= unread
        return [key_id(framed[row]) if row in framed else text for row, text in enumerate(ids)]


def _plain_key(key: bytes | None) -> Any:
    if key and key[0] in b'{"':
        with suppress(orjson.JSONDecodeError):
            # A fraction, or an integer past 64 bits, would not be exact.
            if type(found := key_id(orjson.loads(key))) is not float:
                return tidy(found) if type(found) is str else found
    return None if key is None else tidy(key.decode("utf-8", "backslashreplace"))


def _parse_all(values: list[bytes]) -> list[Event]:
    """The usual batch, in which all is JSON and nothing is wrong; otherwise nothing."""
    try:
        events = list(map(orjson.loads, values)) if max(map(len, values)) <= MAX_RECORD_BYTES else []
    except (orjson.JSONDecodeError, TypeError):
        return []
    return events if set(map(type, events)) == {dict} else []


def _other_format(value: bytes) -> str | None:
    """What a value is, if it is not even UTF-8 text. The parser would blame its first character."""
    if known := next((words for start, words in _FORMATS.items() if value.startswith(start)), None):
        return known
    try:
        value.decode()
    except UnicodeDecodeError as error:
        place = f"byte {error.start + 1:,} is 0x{value[error.start]:02x}"
        guess = ", but perhaps Latin-1" if value.lstrip().startswith(b"{") else ""
        return f"it is not UTF-8 ({place}){guess}"
    return None


def _parse_one(value: bytes | Event | None, row: int, rejected: Rejections) -> Event:
    if value is None:
        rejected[row] = ("tombstone", "the record has no value (a tombstone)")
        return {}
    if len(value) > MAX_RECORD_BYTES:
        rejected[row] = (
            "limit",
            f"the record has {len(value):,} bytes, and the limit is {MAX_RECORD_BYTES:,}",
        )
        return {}
    try:
        event = value.copy() if isinstance(value, dict) else read_json(value)
        if isinstance(event, str) and event.lstrip().startswith("{"):  # encoded twice
            event = read_json(event.encode())
    except orjson.JSONDecodeError as error:
        cause = (_other_format(value) if isinstance(value, bytes) else None) or error
        rejected[row] = ("undecodable", f"not valid JSON: {cause}")
        return {}
    if not isinstance(event, dict):
        rejected[row] = (
            "undecodable",
            f"the value is {_JSON_TYPES.get(type(event), 'null')}, not a JSON object",
        )
        return {}
    return event
