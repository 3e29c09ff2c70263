"""The keys of a learner's section that the service reads, whatever the learner's type."""

from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from consumers.config.conditions import ConditionSetting
from consumers.config.durations import Duration, Span
from consumers.config.input import InputSettings, check_time_format
from consumers.config.profiles import Profiles
from consumers.config.section import FieldPath, Section, TopicName
from stream_nb.decision.losses import REJECT, LossMatrix, check_caps, check_reject_options
from stream_nb.events.spelling import MAX_LABEL_CHARACTERS, class_name

NOTHING = "none"
HEADER = "header:"
"""In `keep`, it marks the name of a header."""
AUTO = "auto"
"""As the labels' `time_format`: their times need none, whatever the events' need."""
_TimeFormat = Annotated[str, AfterValidator(lambda form: form if form == AUTO else check_time_format(form))]

Name = Annotated[
    str,
    StringConstraints(min_length=1, max_length=MAX_LABEL_CHARACTERS),
    BeforeValidator(
        lambda value: class_name(value) if isinstance(value, int | float) else value,
        json_schema_input_type=str | float | bool,
    ),
]
"""Of a class or an action. YAML reads `true` and `1` as a boolean and a number."""


class LateLabels(Section):
    """Labels that come later, on a topic of their own, and are joined to events by id."""

    topic: TopicName = "labels"
    updates: ConditionSetting | None = None
    """In place of a topic: the input's own records that meet this condition are the label records."""
    wait: Span
    """How long an event waits for its label: event time such as `7d`, or a number of events."""
    assume: Name
    """What silence means: a class, or `none`."""
    id: FieldPath | None = None
    """The label record's field that holds the event's id. Default: as in `input`."""
    id_from_key: bool = False
    """Take the event's id from the label record's key."""
    label: FieldPath | None = None
    """The label record's field that holds the label. Default: the learner's `label`."""
    means: Name | None = None
    """The label of a record that has none, as on a topic where every record is a chargeback."""
    time: FieldPath | None = None
    """The label record's field that holds its own time. Default: as in `input`."""
    time_format: _TimeFormat | None = None
    """Default: as in `input`. `auto` reads the times that need no format, such as ISO 8601."""
    max_memory_mb: float = Field(default=1024, ge=0.1, le=65_536)
    """The most that waiting events may take. Near it, a uniform sample of them is kept."""

    @property
    def assumed(self) -> str | None:
        return None if self.assume == NOTHING else self.assume

    def source(self, events: InputSettings) -> InputSettings:
        """How the label records are read."""
        own = {"id": self.id, "id_from_key": self.id_from_key} if self.id or self.id_from_key else {}
        form = None if self.time_format == AUTO else self.time_format or events.time_format
        time = {"time": self.time or events.time, "time_format": form}
        return events.model_copy(update={**own, **time, "features": None, "where": None})

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.updates and "topic" in self.model_fields_set:
            raise ValueError("set `topic` or `updates`, not both")
        return self

    @model_validator(mode="before")
    @classmethod
    def _silence_is_chosen(cls, section: Any) -> Any:
        if isinstance(section, dict) and "wait" in section and section.get("assume") is None:
            raise ValueError(
                "say what silence means: `assume: CLASS`, or `assume: none` if every event is labelled"
            )
        return section


class DecisionSettings(Section):
    """Take the action with the least expected loss."""

    loss: dict[Name, dict[Name, Any]]
    """For each action, its loss in each class: a number, a field, or `{field: NAME, times: 0.02, plus: 1}`."""
    reject_cost: float | None = None
    """The price of not deciding, as by sending the event to a person."""
    max_reject_share: float | None = None
    """Hold the share of rejects to this, by raising their price."""
    max_share: dict[Name, float] = {}
    """For any action, the share of events that it is held to, by raising its price."""
    fallback: Name = REJECT
    """The action when there is not enough to go on."""
    min_labels: int = Field(default=100, ge=0)
    """The labels, of at least two classes, that it takes to start deciding."""
    observed: list[Name] | None = None
    """The actions after which silence means the assumed class."""
    applied: FieldPath | None = None
    """The field that holds the action which was really applied, in the events that have one. It is no feature."""

    @property
    def fields(self) -> list[str]:
        return LossMatrix(self.loss).fields

    @field_validator("loss")
    @classmethod
    def _is_a_matrix(cls, loss: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        LossMatrix(loss)
        return loss

    @model_validator(mode="after")
    def _names_its_own_actions(self) -> Self:
        check_reject_options(LossMatrix(self.loss), self.reject_cost, self.max_reject_share, self.fallback)
        check_caps(LossMatrix(self.loss), self.max_share)
        if self.applied and self.observed is None:
            raise ValueError("`applied` needs `observed`, which says what its values mean for the labels")
        if unknown := set(self.observed or ()) - {*self.loss, REJECT}:
            raise ValueError(f"`observed` lists {min(unknown)}, which is not one of the actions")
        return self


class CheckpointSettings(Section):
    """On Kafka, copies of the model that `stream-nb model rollback` can go back to."""

    every: Duration = Field(default="1d", validate_default=True)
    """In event time."""
    keep: int = Field(default=14, ge=0, le=1000)
    """The most that are kept for each shard. With 0, none is taken."""


class Supervision(Section):
    label: FieldPath | None = None
    """The field that holds the right answer. It is never a feature."""
    where: ConditionSetting | None = None
    """The learner takes only the events that meet this condition, and gives no record for the others."""
    profiles: Profiles | None = None
    """Keys, such as a customer's id, whose history becomes features."""
    labels: LateLabels | None = None
    decision: DecisionSettings | None = None
    calibrate: bool | None = None
    """Calibrate the probabilities online. Default: with `decision`, unless the learner does so itself."""
    reasons: int = Field(default=0, ge=0, le=100)
    """Attach this many of the most telling fields to each prediction."""
    reasons_for: list[Name] | None = None
    """Only the predictions with one of these actions get reasons."""
    keep: list[FieldPath] = []
    """Fields to copy into each prediction, under `kept`. `header:NAME` copies a header."""
    shadow_of: str | None = None
    """The learner that acts. This one then only answers beside it, and is compared with it."""
    checkpoints: CheckpointSettings = CheckpointSettings()
    drift_alerts: bool = True
    """Raise an alert when a field, or the share of an action, suddenly changes."""
    error_alerts: bool = True
    """Raise an alert when the error rises and stays up."""

    @property
    def late_label(self) -> str:
        """The field that holds the label in a label record."""
        return (self.labels.label if self.labels else None) or self.label or ""

    @property
    def hides_labels(self) -> bool:
        """Whether some action leaves an event's silence without meaning."""
        return self.decision is not None and self.decision.observed is not None

    def hidden(self) -> list[str]:
        """The fields that no learner may use, since they are not known when an event must be answered."""
        return [path for path in (self.label, self.decision and self.decision.applied) if path]

    def reads(self) -> list[str]:
        """The fields that events must have."""
        label = [self.label] if self.label and not self.labels else []
        kept = [path for path in self.keep if not path.startswith(HEADER)]
        profiled = self.profiles.paths if self.profiles else []
        tested = [*(self.where or ()), *(self.labels.updates or () if self.labels else ())]
        return label + tested + kept + profiled + (self.decision.fields if self.decision else [])

    @model_validator(mode="after")
    def _profiles_leak_nothing(self) -> Self:
        if self.profiles and (leaks := set(self.hidden()).intersection(self.profiles.paths)):
            raise ValueError(f"`profiles` names `{min(leaks)}`, which would give the answer away")
        return self

    @model_validator(mode="after")
    def _explains_its_own_actions(self) -> Self:
        if self.reasons_for is not None:
            if not (self.reasons and self.decision):
                raise ValueError("`reasons_for` needs `reasons` and `decision`")
            if unknown := set(self.reasons_for) - {*self.decision.loss, REJECT}:
                raise ValueError(f"`reasons_for` lists {min(unknown)}, which is not one of the actions")
        return self

    @model_validator(mode="after")
    def _silence_fits_the_decision(self) -> Self:
        if self.labels and self.decision:
            if self.labels.assumed and self.decision.observed is None:
                raise ValueError(
                    "`decision.observed` is required with `labels.assume`: list the actions after which silence "
                    "means that class. A blocked payment causes no chargeback, so silence says nothing about it"
                )
            priced = LossMatrix(self.decision.loss).classes
            for name in (self.labels.assumed, self.labels.means):
                if name is not None and name not in priced:
                    raise ValueError(
                        f"`labels` names the class {name}, but `decision.loss` has {', '.join(priced)}"
                    )
            unchosen = "fallback" not in self.decision.model_fields_set
            if self.labels.assumed and unchosen and REJECT not in (self.decision.observed or ()):
                raise ValueError(
                    "choose `decision.fallback`: a new model would reject every event, and learn nothing from "
                    "the silence after it. Name an `observed` action, or `reject` if rejected events get labels"
                )
        return self
