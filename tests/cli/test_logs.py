"""From a file of logs to a timeline of incidents, with no configuration written by hand."""

import random

import pytest

from consumers.config.loading import load_config
from tests.harness.command import write_lines
from tests.shared_data import data_file

START = 1_771_156_800  # the middle of February 2026, in every time zone


@pytest.fixture
def init(stream_nb, tmp_path):
    def init(sample, *options):
        sample = write_lines(tmp_path / "logs.jsonl", sample) if isinstance(sample, list) else sample
        stream_nb("init", sample, "--output", tmp_path / "made.yaml", *options)
        return load_config(tmp_path / "made.yaml")

    return init


def requests(rows, failing=range(0)):
    rng = random.Random(0)
    for row in range(rows):
        host = f"web-{rng.randrange(4)}"
        failed = rng.random() < (0.4 if row in failing and host == "web-2" else 0.005)
        yield {
            "@timestamp": START + row / 5,
            "request_id": f"r{row}",
            "level": "ERROR" if failed else "INFO",
            "host": {"name": host},
            "build": "v1",
            "user_id": rng.randrange(3000),
            "tags": rng.sample("abc", 2),
            "http": {"status_code": 503 if failed else 200},
            "latency_ms": rng.randrange(20, 100),
            "region": rng.choice(["eu", "us"]),
        }


@pytest.mark.parametrize("name", ["version", "build"])
def test_a_version_that_looks_like_a_fraction_is_sliced_by(init, name):
    config = init([one | {name: ["1.9", "1.10"][row % 2]} for row, one in enumerate(requests(300))])
    assert name in config.learners["ops"].section["fields"]


def test_init_writes_a_job_whose_run_prints_a_timeline(init, stream_nb, tmp_path):
    config = init(list(requests(18_000, failing=range(9000, 12_000))))
    assert (config.input.time, config.input.id) == ("@timestamp", "request_id")
    assert config.learners["ops"].section == {
        "type": "incidents",
        "fields": ["host.name", "build", "region"],
        "watch": {"errors": {"http.status_code": ">= 500"}, "slow": {"latency_ms": "> 190"}},
        "client": "user_id",
        "silence": ["host.name"],
    }
    run = ("run", tmp_path / "made.yaml", "--input", tmp_path / "logs.jsonl", "--output")
    opened, *_, closed, total = stream_nb(*run, tmp_path).out.splitlines()
    assert opened.startswith("2026-02-1") and "#1   opened   ops: errors: host.name=web-2" in opened
    assert ("#1   closed" in closed, total) == (True, "1 incident.")
    printed = stream_nb(*run, "-")
    assert opened in printed.err and printed.json_lines()[0]["kind"] == "incident_opened"


def test_a_real_access_log(init):
    (learner,) = init(data_file("events/nasa_http.jsonl.gz")).learners.values()
    assert learner.section == {
        "type": "incidents",
        "fields": ["method", "path"],
        "watch": {"errors": {"status": ">= 500"}},
        "client": "client",
    }


@pytest.mark.parametrize(
    ("field", "values", "test"),
    [
        ("level", ["info", "warn"], ["error", "fatal", "critical"]),
        ("severity", ["INFO", "SEVERE"], ["ERROR", "FATAL", "CRITICAL", "SEVERE"]),
        ("level", [30, 40], ">= 50"),
        ("status", ["200", "404"], ">= 500"),
        ("result", ["OK", "OK", "timeout"], "!= OK"),
        ("success", [True, False], False),
    ],
)
def test_ways_to_say_that_something_failed(init, field, values, test):
    lines = [{"ts": START + n, "service": "ab"[n % 2], field: values[n % len(values)]} for n in range(60)]
    assert init(lines).learners["ops"].section["watch"] == {"errors": {field: test}}


@pytest.mark.parametrize(("label", "options"), [("is_fraud", ()), ("region", ("--label", "region"))])
def test_events_with_a_label_are_no_logs(init, label, options):
    events = [event | {"is_fraud": row % 2} for row, event in enumerate(requests(100))]
    assert init(events, *options).learners["classifier"].supervision.label == label
