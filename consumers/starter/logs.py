"""Recognising logs: what counts as a failure in them, and by which fields to slice them."""

from dataclasses import dataclass
from statistics import quantiles

from consumers.starter.survey import FieldSurvey

MOST_FIELDS = 6
MOST_NUMBERED_VALUES = 20
"""A number with more values than this is a measurement, and no name."""
MOST_MACHINES = 200
SLOW_FACTOR = 2
"""Slow is this many times the 95th percentile: rare today, and common once latency has risen severalfold."""

_HTTP_CODES, _HTTP_SUCCESSES = range(100, 600), range(200, 205)
_SHARE_OF_CODES = 0.9
_STATUS_WORDS = {"status", "statuscode", "code", "response"}
_LEVEL_WORDS = {"level", "levelname", "loglevel", "lvl", "severity"}
_CALM_LEVELS = {"trace", "debug", "info", "information", "notice", "warn", "warning"}
_BAD_LEVELS = ("error", "fatal", "critical")
_RARER_BAD_LEVELS = {"err", "crit", "severe", "alert", "emerg", "panic"}
_NUMBERED_LEVELS, _NUMBERED_ERROR = {10, 20, 30, 40, 50, 60}, 50  # as pino and Bunyan write them
_RESULT_WORDS = {"status", "result", "outcome"}
_GOOD_RESULTS = {"ok", "success", "succeeded"}
_LATENCY_WORDS = {"latency", "duration", "elapsed", "took", "ms", "millis", "rt"}
_TIMED_WORDS = {"request", "response", "upstream"}
_MACHINE_WORDS = {"host", "hostname", "node", "server", "instance"}
_PLACE_WORDS = _MACHINE_WORDS | {"service", "app", "pod", "region", "zone", "cluster", "build", "version"}
_PLACE_WORDS |= {"ver", "release", "route", "endpoint", "path", "url", "uri", "method", "logger"}
_CLIENT_WORDS = {"client", "clientip", "user", "ip", "remote", "caller", "customer"}
_SYMPTOM_WORDS = {"error", "err", "exception", "message", "msg", "reason", "bytes", "size", "success", "ok"}


@dataclass
class Logs:
    watch: dict[str, tuple[str, str | bool | list[str]]]
    """For each name, a field and its test."""
    fields: list[str]
    client: str | None
    machine: str | None
    """A field whose values should each keep sending."""


def recognise_logs(fields: list[FieldSurvey], timed: bool) -> Logs | None:
    """None unless the events have a status, level or latency, and look like a program's own records."""
    places = sum(_named(each, _PLACE_WORDS) for each in fields)
    tests = (_http_error, _bad_level, _bad_result) if places else (_http_error, _bad_level)
    errors = [(each.path, found) for test in tests for each in fields if (found := test(each)) is not None]
    slow = [(each.path, _slow(each)) for each in fields if _is_latency(each)]
    if not ((errors and (timed or places > 1)) or (slow and timed and places > 1)):
        return None
    outcomes = {path for path, _ in (*errors, *slow)}
    # A field that tells of the failure itself would always be the slice that explains it best.
    names = [f for f in fields if f.path not in outcomes and _is_name(f) and not _named(f, _SYMPTOM_WORDS)]
    client = next((each for each in names if _is_client(each)), None)
    sliced = [
        each for each in names if each is not client and (len(each.counts) > 1 or _named(each, _PLACE_WORDS))
    ]
    likeliest = sorted(sliced, key=lambda each: (not _named(each, _PLACE_WORDS), len(each.counts) == 1))
    chosen = {each.path for each in likeliest[:MOST_FIELDS]}
    machines = [f.path for f in sliced if _named(f, _MACHINE_WORDS) and 1 < len(f.counts) <= MOST_MACHINES]
    return Logs(
        {name: found[0] for name, found in (("errors", errors), ("slow", slow)) if found},
        [each.path for each in sliced if each.path in chosen],
        client.path if client else None,
        machines[0] if machines else None,
    )


def _named(each: FieldSurvey, words: set[str]) -> bool:
    """By its own name, or by that of the object that holds it, as in `host.name`."""
    holder = each.path.lower().split(".")[-2:-1] if each.words[-1] in ("name", "id", "address") else []
    return not words.isdisjoint([*each.words, *holder])


def _http_error(each: FieldSurvey) -> str | None:
    codes = [number for number in each.numbers if number in _HTTP_CODES]
    mostly_codes = len(codes) > _SHARE_OF_CODES * len(each.values) and any(
        code in _HTTP_SUCCESSES for code in codes
    )
    return ">= 500" if mostly_codes and _named(each, _STATUS_WORDS) else None


def _bad_level(each: FieldSurvey) -> str | list[str] | None:
    if not each.counts or not _named(each, _LEVEL_WORDS):
        return None
    if each.counts.keys() <= _NUMBERED_LEVELS:
        return f">= {_NUMBERED_ERROR}"
    seen = [level for level in each.counts if isinstance(level, str)]
    if not (calm := [level for level in seen if level.lower() in _CALM_LEVELS]):
        return None
    # A calm sample may hold no error, so those are spelt as its other levels are.
    spell = str.upper if calm[0].isupper() else str.title if calm[0].istitle() else str.lower
    bad = [level for level in seen if level.lower() in {*_BAD_LEVELS, *_RARER_BAD_LEVELS}]
    return list(dict.fromkeys([*map(spell, _BAD_LEVELS), *bad]))


def _bad_result(each: FieldSurvey) -> str | bool | None:
    if each.kind == "boolean" and each.words[-1] in ("error", "failed", "success", "ok"):
        return each.words[-1] in ("error", "failed")
    good = [value for value, _ in each.counts.most_common(1) if str(value).lower() in _GOOD_RESULTS]
    return f"!= {good[0]}" if good and _named(each, _RESULT_WORDS) else None


def _is_latency(each: FieldSurvey) -> bool:
    named = _named(each, _LATENCY_WORDS) or ("time" in each.words and _named(each, _TIMED_WORDS))
    return named and each.kind == "number" and len(each.counts) > 2 and max(each.numbers) > 0


def _slow(each: FieldSurvey) -> str:
    high = quantiles(each.numbers, n=20, method="inclusive")[-1] or max(each.numbers)
    rounded = float(f"{SLOW_FACTOR * high:.2g}")
    return f"> {rounded:.12g}"  # without an exponent


def _is_name(each: FieldSurvey) -> bool:
    numbered = len(each.counts) <= MOST_NUMBERED_VALUES and (
        all(type(one) is int for one in each.numbers) or _named(each, _PLACE_WORDS)  # such as build 4.2
    )
    named = each.kind in ("category", "code", "boolean") or (each.kind == "number" and numbered)
    return (named and (each.repeats or len(each.counts) <= MOST_NUMBERED_VALUES)) or _is_client(each)


def _is_client(each: FieldSurvey) -> bool:
    # In web servers' logs, `host` is often the visitor.
    visitors = each.words == ["host"] and len(each.counts) > MOST_MACHINES
    named = _named(each, _CLIENT_WORDS) and not _named(each, {"agent", "port", "server", "version"})
    return (named or visitors) and each.kind != "tags" and len(each.counts) > MOST_NUMBERED_VALUES
