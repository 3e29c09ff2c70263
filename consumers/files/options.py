"""What a caller can say about a file. Light enough for `--help` to import."""

from dataclasses import dataclass, field
from enum import StrEnum

MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")


class Format(StrEnum):
    csv = "csv"
    tsv = "tsv"
    jsonl = "jsonl"
    json = "json"
    parquet = "parquet"


class DecimalMark(StrEnum):
    point = "point"
    comma = "comma"


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is None is worked out from the file."""

    format: Format | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: DecimalMark | None = None
    missing: tuple[str, ...] = MISSING
    split: dict[str, str] = field(default_factory=dict)
    """The columns that hold lists, each with the text between its items."""


@dataclass(frozen=True)
class Wanted:
    """The fields that the caller will look for. A table's columns are renamed to these spellings."""

    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    expected: tuple[str, ...] = ()
    """These may be absent, unless a column looks like a misspelling of one."""
    id: str | None = None
    """Its cells are never read as fractions: "12e3" is an id, not 12000."""
    baskets: tuple[str, ...] = ()
    """The columns that should hold lists."""

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.required, *self.expected, *self.optional)
