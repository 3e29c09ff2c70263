"""Incidents in a stream of events."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from datetime import timedelta
from itertools import islice
from typing import Any, Self

import numpy as np

from stream_nb.events.conditions import Condition
from stream_nb.events.paths import column
from stream_nb.events.times import Time, milliseconds
from stream_nb.incidents.alert import IncidentAlert
from stream_nb.incidents.detector import IncidentDetector
from stream_nb.incidents.settings import MIN_RATE, UNIT, Settings
from stream_nb.incidents.slides import IdOf, Slide, SlideCounter
from stream_nb.rules.arrays import Flags
from stream_nb.rules.windows import MILLISECOND
from stream_nb.storage import State, Stored
from stream_nb.versions import versioned

_PART = 8192
"""The events that are taken from an iterable at a time."""


@versioned("incident monitor")
class IncidentMonitor(Stored):
    """Opens an incident when an outcome becomes more common in a slice of the events, and closes it after.

    Parameters
    ----------
    fields
        Slices are combinations of the values of up to three of these.
    watch
        Each outcome's name and its condition, such as `{"errors": {"status": ">= 500"}}`.
    client
        A field of which one value alone opens no incident.
    silence
        Fields whose values must not stop coming.
    slide
        The time between tests. By default it is 30 seconds, or as many more as it takes to get 30 events.
    accept_after
        When a level that lasts becomes the usual one. By default after 240 slides, and at least two hours.
    min_rate
        The least share of a slice's events that must match.
    unit
        What messages call the events.

    Examples
    --------
    >>> def request(second):
    ...     zone = "abc"[second % 3]
    ...     return {"zone": zone, "status": 503 if zone == "b" and 1800 <= second < 2400 else 200}
    >>> monitor = IncidentMonitor(["zone"], {"errors": {"status": ">= 500"}})
    >>> for alert in monitor.update_many(map(request, range(3600)), times=range(3600)):
    ...     print(alert.kind, alert.slice)
    incident_opened {'zone': 'b'}
    incident_closed {'zone': 'b'}
    """

    def __init__(
        self,
        fields: Sequence[str],
        watch: Mapping[str, Mapping[str, Any]],
        *,
        client: str | None = None,
        silence: Sequence[str] = (),
        slide: timedelta | None = None,
        accept_after: timedelta | None = None,
        min_rate: float = MIN_RATE,
        unit: str = UNIT,
    ) -> None:
        self.fields, self.client, self.silence = _names(fields), client, _names(silence)
        self.slide, self.accept_after, self.min_rate, self.unit = slide, accept_after, min_rate, unit
        self._conditions = {name: _condition(name, watch[name]) for name in sorted(watch)}
        self.watch = {name: condition.tests for name, condition in self._conditions.items()}
        deciding = {name: condition.paths for name, condition in self._conditions.items()}
        spans = _span("slide", slide), _span("accept_after", accept_after)
        self.settings = Settings(self.fields, deciding, client, self.silence, *spans, min_rate, unit)
        self.settings.check()
        tested = (path for paths in deciding.values() for path in paths)
        self.paths = tuple(dict.fromkeys((*self.settings.columns, *self.silence, *tested)))
        """All the fields that it reads."""
        self.counter, self.detector = SlideCounter(self.settings), IncidentDetector(self.settings)
        self.events = 0

    @property
    def open(self) -> list[IncidentAlert]:
        """The latest alert of each incident that is open now."""
        return self.detector.open

    def update(self, event: Mapping[str, Any], time: Time, id: Any = None) -> list[IncidentAlert]:
        """Add an event at a time, given as a `datetime` or a number since 1970. Returns the alerts that it raised.

        Alerts quote `id` as an example. It is the event's position in the stream by default.
        """
        return self.update_many([event], [time], None if id is None else [id])

    def update_many(
        self, events: Iterable[Mapping[str, Any]], times: Iterable[Time], ids: Iterable[Any] | None = None
    ) -> list[IncidentAlert]:
        events, times, ids = iter(events), iter(times), None if ids is None else iter(ids)
        alerts: list[IncidentAlert] = []
        while part := list(map(_as_dict, islice(events, _PART))):
            stamps = list(map(milliseconds, islice(times, len(part))))
            named = (
                range(self.events, self.events + len(part)) if ids is None else list(islice(ids, len(part)))
            )
            if not len(part) == len(stamps) == len(named):
                raise ValueError("each event needs its time, and its id if any has one")
            columns = {path: column(part, path) for path in self.paths}
            alerts += (alert for _, alert in self.feed(columns, stamps, named.__getitem__))
        return alerts

    def feed(
        self, columns: Mapping[str, Sequence[Any]], times: Sequence[int], id_of: IdOf
    ) -> Iterator[tuple[int, IncidentAlert]]:
        """Add events as their values at each of `paths`, with times in milliseconds. Iterate to the end.

        Gives each alert with the row that raised it.
        """
        self.events += len(times)
        for row, slide in self.counter.feed(columns, self.matches(columns, len(times)), times, id_of):
            yield from ((row, alert) for alert in self.detector.look(slide))

    def matches(self, columns: Mapping[str, Sequence[Any]], events: int) -> Flags:
        """A line for each watch."""
        masks = [condition.holds(columns) for condition in self._conditions.values()]
        return np.array(masks, np.bool_).reshape(len(masks), events)

    def join(self, part: Slide, time: int) -> list[IncidentAlert]:
        """Like `feed`, for events that the counter of a monitor with the same settings has counted."""
        self.events += part.events
        ended = self.counter.join(part, time)
        return list(self.detector.look(ended)) if ended else []

    def to_state(self) -> State:
        settings = self.settings
        return {
            "fields": list(self.fields),
            "watch": deepcopy(self.watch),
            "options": {
                "client": self.client,
                "silence": list(self.silence),
                "min_rate": self.min_rate,
                "unit": self.unit,
            },
            "spans": {"slide": settings.slide, "accept_after": settings.accept_after},
            "events": self.events,
            "counter": self.counter.to_state(),
            "detector": self.detector.to_state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        spans = {name: span and span * MILLISECOND for name, span in state["spans"].items()}
        monitor = cls(state["fields"], state["watch"], **state["options"], **spans)
        monitor.restore(state)
        return monitor

    def restore(self, state: State) -> None:
        """Take over what another monitor learned. Its `accept_after`, `min_rate` and `unit` may have differed."""
        self.events = int(state["events"])
        self.counter.restore(state["counter"])
        self.detector.restore(state["detector"])

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.to_state(),)


def _names(names: Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))


def _condition(name: str, tests: Mapping[str, Any]) -> Condition:
    try:
        return Condition(tests)
    except ValueError as error:
        raise ValueError(f"the watch `{name}`: {error}") from None


def _span(name: str, span: timedelta | None) -> int | None:
    if not isinstance(span, timedelta | None):
        raise TypeError(f"`{name}` is a timedelta, not {type(span).__name__}")
    return None if span is None else span // MILLISECOND


def _as_dict(event: Mapping[str, Any]) -> dict[str, Any]:
    if type(event) is dict:
        return event
    if not hasattr(event, "items"):
        raise TypeError(f"an event is a dict of fields, not {type(event).__name__}")
    return dict(event.items())
