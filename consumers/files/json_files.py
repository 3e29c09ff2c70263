"""JSON Lines, and JSON documents that hold an array of events or one event after another."""

from collections.abc import Iterable, Iterator
from itertools import compress, count, repeat

from consumers.errors import UserError
from consumers.files.blocks import Block, records_of, whole_lines


def line_blocks(name: str, chunks: Iterable[bytes]) -> Iterator[Block]:
    """Each line that is not blank, unparsed. The offset is the line number."""
    first = 1
    for lines in whole_lines(name, chunks):
        filled = list(map(bytes.strip, lines))
        values = map(bytes.rstrip, compress(lines, filled), repeat(b"\r\n"))
        yield Block(records_of(name, compress(count(first), filled), values))
        first += len(lines)


def document_blocks(name: str, chunks: Iterable[bytes], *, array: bool) -> Iterator[Block]:
    """The offset counts the events from 1."""
    import ijson
    import orjson

    found = ijson.sendable_list()
    parser = ijson.items_coro(found, "item" if array else "", multiple_values=True)
    first = 1

    def drain() -> Block:
        nonlocal first
        # Fractions arrive as Decimal: ijson's own float mode fails on an integer past 64 bits.
        values = [_dump(item) for item in found]
        found.clear()
        first += len(values)
        return Block(records_of(name, count(first - len(values)), values))

    def _dump(item: object) -> bytes:
        try:
            return orjson.dumps(item, default=float)
        except TypeError:
            import json

            return json.dumps(item, default=float).encode()

    try:
        for chunk in chunks:
            if chunk:
                parser.send(chunk)
                yield drain()
        parser.close()
    except (ijson.JSONError, UnicodeDecodeError) as error:
        yield drain()
        detail = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        cause = " ".join(" ".join(detail.splitlines()[:2]).split())
        raise UserError(f"{name} is not valid JSON after event {first - 1}: {cause}") from error
    yield drain()
