import json
import shlex
from itertools import islice

import pytest

from consumers.config.loading import load_config
from consumers.demo.orders import orders
from tests.harness.command import read_lines, write_lines
from tests.shared_data import data_file


@pytest.fixture
def init(stream_nb, tmp_path):
    """The configuration that `init` writes for a file or a list of events, loaded, and its text."""

    def init(sample, *options):
        sample = write_lines(tmp_path / "My Orders.jsonl", sample) if isinstance(sample, list) else sample
        text = stream_nb("init", sample, *options).out
        (tmp_path / "made.yaml").write_text(text, encoding="utf-8")
        return load_config(tmp_path / "made.yaml"), text

    return init


def test_the_id_the_label_and_the_basket_are_found(init):
    config, text = init(list(islice(orders(), 500)))
    assert (config.input.topics, config.input.id) == (["my-orders"], "order_id")
    assert config.learners["classifier"].supervision.label == "fraud"
    assert config.learners["rules"].options.items == "items"
    assert "6 values: DE" in text


@pytest.mark.parametrize(
    ("name", "types"), [("adult", None), ("sms_spam", {"text": "text"}), ("shuttle", None)]
)
def test_real_tables(init, name, types):
    config, _ = init(data_file(f"streams/{name}.csv.gz"))
    (learner,) = config.learners.values()
    assert (config.input.id, learner.supervision.label, learner.options.types) == (None, "label", types)


def test_codes_are_declared_and_private_values_are_not_quoted(init):
    events = [
        {
            "userId": n % 9,
            "plz": ["02139", "10001"][n % 2],
            "mail": f"u{n // 2}@example.com",
            "at": 1.7e9 + n,
            "ok": n % 2,
        }
        for n in range(200)
    ]
    config, text = init(events)
    assert config.learners["classifier"].options.types == {"userId": "category", "plz": "category"}
    assert (config.input.time, config.learners["classifier"].supervision.profiles.keys) == ("at", ["mail"])
    assert "label: ok" in text and "example.com" not in text


def test_an_envelope_is_opened(init):
    events = [
        {"payload": {"op": "c", "before": None, "after": {"id": n, "x": 0.5, "spam": n % 2}}}
        for n in range(9)
    ]
    config, _ = init(events)
    assert config.fields_read() == ["payload.after.id", "payload.after", "payload.op", "payload.after.spam"]


@pytest.mark.parametrize(("first", "assume"), [(None, "none"), (False, "false")])
def test_updates_are_no_events_and_may_bring_the_label(init, stream_nb, tmp_path, first, assume):
    rows = [{"id": n, "amount": n * 37 % 100 + 0.5} for n in range(200)]
    stream = []
    for row, earlier in zip(rows[3:], rows, strict=False):
        stream += [{"op": "c", "after": row | {"fraud": first}}, {"op": "d", "after": None}]
        stream += [{"op": "u", "after": earlier | {"fraud": earlier["amount"] > 60}}]
    config, _ = init(stream)
    labels = config.learners["classifier"].supervision.labels
    assert (config.input.where, labels.updates, labels.assume) == ({"op": ["c", "r"]}, {"op": "u"}, assume)
    result = stream_nb("evaluate", tmp_path / "My Orders.jsonl", "--config", tmp_path / "made.yaml", "--json")
    (scores,) = result.json_lines()
    assert (scores["events"], scores["unusable"]) == (197, 0) and scores["auc"] > 0.9


@pytest.mark.parametrize(("reported", "assume"), [("ok", "other"), ("yes", "no")])
def test_silence_does_not_mean_the_one_class_that_updates_bring(init, reported, assume):
    rows = [{"id": n, "amount": n % 7 + 0.5, "outcome": None} for n in range(20)]
    stream = [{"op": "c", "after": row} for row in rows]
    stream += [{"op": "u", "after": row | {"outcome": reported}} for row in rows[::3]]
    config, _ = init(stream, "--label", "after.outcome")
    assert config.learners["classifier"].supervision.labels.assume == assume


def test_decimals_that_lost_their_scale_are_named(stream_nb, tmp_path):
    rows = [{"op": "c", "after": {"amount": text, "fraud": True}} for text in ("ARiW", "ZA==")]
    assert "decimal.handling.mode" in stream_nb("init", write_lines(tmp_path / "a.jsonl", rows)).err


def test_order_lines_are_grouped_and_line_items_are_opened(init):
    config, _ = init([{"order_id": n // 3, "sku": f"s{n % 7}", "quantity": 1 + n % 2} for n in range(60)])
    (miner,) = config.learners.values()
    assert (miner.options.items, miner.options.group.by) == ("sku", ("order_id",))
    config, _ = init([{"order_id": n, "lines": [{"sku": f"s{n % 7}", "price": 0.5}]} for n in range(60)])
    assert config.learners["rules"].options.items == "lines.sku"


def test_logs_with_no_label_are_mined(init):
    config, _ = init([{"path": f"/{n % 5}", "status": 200 + n % 2, "ms": n / 7} for n in range(50)])
    assert config.learners["rules"].options.fields == ("path", "status")


@pytest.mark.parametrize("name", ["no", "1", "a: b # c", 'q"\\\n', "${HOME}", "naïve 🙂", "a.b"])
def test_any_field_name_survives(init, stream_nb, tmp_path, name):
    config, _ = init([{"x": n, name: ["a\nb", "c"][n % 2]} for n in range(20)], "--label", name)
    assert config.learners["classifier"].supervision.label == name
    stream_nb("run", tmp_path / "made.yaml", "--input", tmp_path / "My Orders.jsonl", "--output", tmp_path)
    assert read_lines(tmp_path / "predictions.jsonl")[-1]["probabilities"].keys() == {"a\nb", "c"}


def test_a_secret_is_not_written(stream_nb, tmp_path):
    result = stream_nb(
        "init", write_lines(tmp_path / "a.jsonl", islice(orders(), 9)), "-X", "sasl.password=hunter2"
    )
    assert "${KAFKA_SASL_PASSWORD}" in result.out and "hunter2" not in result.out + result.err


def test_what_init_refuses(stream_nb, tmp_path):
    sample = write_lines(tmp_path / "a.jsonl", [{"price": n / 3} for n in range(9)])
    assert "--label or --items" in stream_nb("init", sample, code=1).err
    assert "Did you mean 'price'" in stream_nb("init", sample, "--label", "prize", code=1).err
    assert "exists" in stream_nb("init", sample, "--output", sample, code=1).err
    assert json.loads(sample.read_text().splitlines()[0]) == {"price": 0}


@pytest.mark.parametrize("date", ["01/02/2026", 46082])
def test_an_ambiguous_time_is_named_and_not_taken(stream_nb, tmp_path, date):
    events = [{"id": float(n), "date": date, "fraud": n % 2} for n in range(20)]
    result = stream_nb("init", write_lines(tmp_path / "a.jsonl", events))
    assert "input.time_format" in result.err and "time: date" not in result.out and "  id: id" in result.out


def dated(name, dates):
    return [{"order_id": n // 3, "sku": f"s{n % 7}", name: date} for n, date in enumerate(dates)]


@pytest.mark.parametrize(
    ("date", "form"),
    [
        ("{}.03.2026 09:30", "%d.%m.%Y %H:%M"),
        ("3/{}/26 9:30:00 PM", "%m/%d/%y %I:%M:%S %p"),
        ("2026-03-{:02}T09:30:00+02:00", None),
    ],
)
def test_rising_dates_are_the_time_under_any_name_if_they_have_one_reading(init, date, form):
    config, _ = init(dated("Verkauft", map(date.format, range(1, 29))))
    assert (config.input.time, config.input.time_format) == ("Verkauft", form)


def test_one_date_past_the_twelfth_settles_the_order_despite_a_stray_row(init):
    config, _ = init(dated("date", ["Total", *["12/03/2026"] * 300, "13/03/2026"]))
    assert (config.input.time, config.input.time_format) == ("date", "%d/%m/%Y")


def test_dates_of_birth_are_not_the_time(init):
    config, _ = init(dated("born", (f"{1991 + n * 7 % 11}-03-01" for n in range(28))))
    assert config.input.time is None


def test_the_format_that_it_offers_settles_an_ambiguous_time(init, stream_nb, tmp_path):
    sample = write_lines(tmp_path / "a.jsonl", dated("Sold", (f"5/1/2026 9:{n} AM" for n in range(10, 40))))
    assert '"%m/%d/%Y %I:%M %p"' in stream_nb("init", sample).err
    config, _ = init(sample, "--time-format", "%m/%d/%Y %I:%M %p")
    assert (config.input.time, config.input.time_format) == ("Sold", "%m/%d/%Y %I:%M %p")
    assert "times that fit" in stream_nb("init", sample, "--time-format", "%d.%m.%Y", code=1).err
    assert "a pattern with the year" in stream_nb("init", sample, "--time-format", "%d%d", code=2).err


def test_the_command_that_it_suggests_for_a_file_needs_no_broker(stream_nb, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sample = write_lines(tmp_path / "My Orders.jsonl", islice(orders(), 200))
    advice = stream_nb("init", sample, "--output", "shop.yaml").err.partition("then: stream-nb")[2]
    stream_nb(*shlex.split(advice))
    assert len(read_lines(tmp_path / "results" / "predictions.jsonl")) == 200
