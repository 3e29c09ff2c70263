import re
import time

import pytest

from consumers.config.loading import load_config
from tests.harness.command import read_lines, write_lines
from tests.harness.payments import DAY, payments

PAYMENTS = payments(scale=0.02, days=25)
EVENTS = PAYMENTS.events()
CHARGEBACKS = [
    {"id": one["id"], "time": one["time"]} for one in PAYMENTS.with_chargebacks(5 * DAY) if "outcome" in one
]


@pytest.fixture
def init(stream_nb, tmp_path):
    def init(labels, *options, events=EVENTS, name="chargebacks", code=0):
        files = (
            write_lines(tmp_path / "payments.jsonl", events),
            write_lines(tmp_path / f"{name}.jsonl", labels),
        )
        result = stream_nb(
            "init", files[0], "--labels", files[1], "-o", tmp_path / "made.yaml", *options, code=code
        )
        return result.err if code else load_config(tmp_path / "made.yaml").learners["classifier"]

    return init


def test_payments_and_chargebacks_give_the_whole_job_and_it_runs(init, stream_nb, tmp_path):
    job = init(CHARGEBACKS).supervision
    assert job.profiles.keys == ["customer_id", "terminal_id"]
    assert (job.labels.topic, job.labels.wait, job.labels.means, job.labels.assume) == (
        "chargebacks",
        5000 * DAY,
        "fraud",
        "ok",
    )
    assert job.decision.loss["pass"] == {"fraud": "amount", "ok": 0}
    files = ["--input", tmp_path / "payments.jsonl", "--labels", tmp_path / "chargebacks.jsonl"]
    stream_nb("run", tmp_path / "made.yaml", *files, "--output", tmp_path / "out")
    assert set(read_lines(tmp_path / "out" / "predictions.jsonl")[-1]["probabilities"]) == {"fraud", "ok"}


@pytest.mark.parametrize("name", ["total_cents", "amountUSD", "gross_value"])
def test_an_amount_may_be_named_with_its_unit(init, name):
    events = [
        {
            "id": one["id"],
            "time": one["time"],
            "total_items": one["id"] % 30,
            "tax_amount": one["amount"] / 5,
            name: round(100 * one["amount"]),
        }
        for one in EVENTS
    ]
    assert init(CHARGEBACKS, events=events).supervision.decision.loss["pass"]["fraud"] == name


def test_without_an_amount_the_decision_is_there_to_be_completed(init, tmp_path):
    events = [{"id": one["id"], "time": one["time"], "betrag": one["amount"]} for one in EVENTS]
    assert init(CHARGEBACKS, events=events).supervision.decision is None
    made = tmp_path / "made.yaml"
    text = re.sub(r"# (decision:|  +\w+:)", r"\1", made.read_text().partition("learners:")[2])
    made.write_text("input: {id: id, time: time}\nlearners:" + text.replace("FIELD", "betrag"))
    assert load_config(made).learners["classifier"].supervision.decision.loss["pass"]["fraud"] == "betrag"


def test_recent_events_whose_chargebacks_are_mostly_to_come_do_not_shorten_the_wait(init, tmp_path):
    events = [one | {"time": EVENTS[0]["time"] + one["id"]} for one in EVENTS[:3000]]
    quickest = [{"id": one["id"], "time": one["time"] + one["id"]} for one in events[:1500:50]]
    assert init(quickest, events=events).supervision.labels.wait == 7000 * DAY
    assert "a guess" in (tmp_path / "made.yaml").read_text()


def test_keys_that_the_sample_does_not_repeat_are_known_by_their_names(init):
    events = [
        {"id": n, "time": one["time"], "buyer": f"b{n}", "card_fingerprint": f"c{n}", "trace": f"t{n}"}
        for n, one in enumerate(EVENTS)
    ]
    assert init(CHARGEBACKS, events=events).supervision.profiles.keys == ["buyer", "card_fingerprint"]


def test_the_labels_may_name_the_id_and_the_time_otherwise(init):
    labels = [
        {
            "id": n,
            "payment": one["id"],
            "paid_at": one["time"] - 5 * DAY,
            "filed_at": one["time"],
            "reason": n % 3,
        }
        for n, one in enumerate(CHARGEBACKS)
    ]
    late = init(labels).supervision.labels
    assert (late.id, late.time, late.means) == ("payment", "filed_at", "fraud")


@pytest.mark.parametrize(("every", "assume"), [(1, "none"), (2, "false")])
def test_labels_that_hold_their_class(init, every, assume):
    labels = [
        {"id": one["id"], "time": one["time"] + 50, "clicked": one["id"] % 2 == 0} for one in EVENTS[::every]
    ]
    job = init(labels, name="clicks").supervision
    assert (job.label, job.labels.assume, job.labels.wait, job.decision) == ("clicked", assume, 60_000, None)


def test_an_answer_left_in_the_events_is_excluded(init):
    events = [one | {"is_fraud": bool(fraud)} for one, fraud in zip(EVENTS, PAYMENTS.fraud, strict=True)]
    assert init(CHARGEBACKS, events=events).options.exclude == ["is_fraud"]


def test_an_ambiguous_date_is_named(stream_nb, tmp_path):
    labels = write_lines(
        tmp_path / "labels.jsonl", [{"id": n, "date": "03/04/2018"} for n in range(0, 99, 9)]
    )
    result = stream_nb("init", write_lines(tmp_path / "events.jsonl", EVENTS), "--labels", labels)
    assert "`date` may have the day or the month first" in result.err


@pytest.mark.parametrize("of_labels", ["%d.%m.%Y %H:%M", "%Y-%m-%dT%H:%M:00Z"])
def test_a_spreadsheets_dates_give_the_wait_and_the_job_runs(init, stream_nb, tmp_path, of_labels):
    def dated(records, name, form="%d.%m.%Y %H:%M"):
        return [one | {"time": None, name: time.strftime(form, time.gmtime(one["time"]))} for one in records]

    labels = dated(CHARGEBACKS, "Reported On", of_labels)
    late = init(labels, "--time-format", "%d.%m.%Y %H:%M", events=dated(EVENTS, "Booked")).supervision.labels
    assert (late.time, late.wait) == ("Reported On", 5000 * DAY)
    files = ["--input", tmp_path / "payments.jsonl", "--labels", tmp_path / "chargebacks.jsonl"]
    stream_nb("run", tmp_path / "made.yaml", *files, "--output", tmp_path / "out")
    assert set(read_lines(tmp_path / "out" / "predictions.jsonl")[-1]["probabilities"]) == {"fraud", "ok"}
    assert read_lines(tmp_path / "out" / "dead-letters.jsonl") == []


@pytest.mark.parametrize("stray", [None, "soon"])
def test_a_stray_time_does_not_cost_the_job_its_clock(init, stray):
    events = [one | {"time": stray} if one["id"] == CHARGEBACKS[0]["id"] else one for one in EVENTS]
    assert init(CHARGEBACKS, events=events).supervision.labels.wait == 5000 * DAY


def test_the_fields_of_the_labels_may_show_that_they_report_fraud(init):
    labels = [{"id": one["id"], "disputed_at": one["time"]} for one in CHARGEBACKS]
    assert init(labels, name="export").supervision.decision.loss["pass"] == {"fraud": "amount", "ok": 0}


def test_labels_that_may_report_fraud_get_a_decision_to_switch_on(init, tmp_path):
    assert init(CHARGEBACKS, name="cb").supervision.decision is None
    assert "#     pass: {reported: amount, ok: 0}" in (tmp_path / "made.yaml").read_text()


def test_labels_that_cannot_be_joined_are_refused(init):
    assert "No field of the labels holds the events' `id`" in init([{"case": "x1"}, {"case": "x2"}], code=1)
    assert "The labels have no field 'verdict'" in init(CHARGEBACKS, "--label", "verdict", code=1)
