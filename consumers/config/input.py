"""The `input:` section."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from consumers.config.conditions import ConditionSetting
from consumers.config.schema_registry import RegistrySettings
from consumers.config.section import FieldPath, Section, TopicName

TIME_UNITS = {"seconds": 1e3, "milliseconds": 1, "microseconds": 1e-3, "nanoseconds": 1e-6}
TIME_UNITS |= dict.fromkeys(("days", "excel"), 86_400_000)
"""The milliseconds in each. All count from 1970, but a spreadsheet's days from 1900."""


def check_time_format(form: str) -> str:
    if form not in TIME_UNITS:
        sample = datetime(2024, 3, 17, tzinfo=UTC)
        try:
            whole = datetime.strptime(sample.strftime(form), form).date() == sample.date()
        except (ValueError, re.error):
            whole = False
        if not whole:
            example = 'a pattern with the year, month and day, such as "%d/%m/%Y %H:%M"'
            raise ValueError(f"should be {example}, or one of {', '.join(TIME_UNITS)}")
    return form


TimeFormat = Annotated[str, AfterValidator(check_time_format)]


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


class InputSettings(Section):
    """Where events come from, and which of their fields have a special meaning."""

    topic: Annotated[
        list[TopicName], BeforeValidator(_as_list, json_schema_input_type=TopicName | list[TopicName])
    ] = []
    """The topic of events, or a list of topics."""
    start: Literal["earliest", "latest"] = "earliest"
    """Where a new deployment starts reading."""
    id: FieldPath | None = None
    """The field that identifies an event. It is copied to the prediction and is never a feature."""
    id_from_key: bool = False
    """Take the id from the record's key."""
    time: FieldPath | None = None
    """The field that holds the event time, in ISO 8601 or since the epoch. Default: the record's timestamp."""
    time_format: TimeFormat | None = None
    """For times that could be misread: a pattern such as "%d/%m/%Y %H:%M", a unit such as `seconds`, or `excel`."""
    where: ConditionSetting | None = None
    """Only the records that meet this condition are events. The others are skipped and counted."""
    features: FieldPath | None = None
    """The object that holds the features, for events in an envelope. Default: the whole event."""
    registry: RegistrySettings | None = None
    """The schema registry, for events in Avro, Protobuf or JSON Schema."""

    @property
    def topics(self) -> list[str]:
        return list(dict.fromkeys(self.topic))

    @property
    def features_prefix(self) -> str:
        """What the path of every feature starts with."""
        return f"{self.features}." if self.features else ""

    def stored(self) -> dict[str, Any]:
        """What a snapshot holds, so that its journal is read as it was at first."""
        return self.model_dump(mode="json", exclude={"registry"})

    @classmethod
    def restored(cls, stored: dict[str, Any], current: Self) -> Self:
        """The settings that `stored` saved. Addresses and secrets come from `current`."""
        return cls.model_validate({**stored, "registry": current.registry})

    @model_validator(mode="after")
    def _one_id(self) -> Self:
        if self.id and self.id_from_key:
            raise ValueError("set `id` or `id_from_key`, not both")
        return self
