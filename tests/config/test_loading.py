import pytest

from consumers.config.loading import ConfigError, load_config

GOOD = """\
name: shop
kafka:
  bootstrap.servers: ${KAFKA}
input: {topic: ${TOPIC:-orders}, id: order_id}
learners:
  risk: {type: naive_bayes, label: no}
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("KAFKA", "127.0.0.1:1")

    def load(text, **options):
        (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(tmp_path / "c.yaml", **options)

    return load


def problems(load, text):
    with pytest.raises(ConfigError) as caught:
        load(text)
    return [(problem.line, problem.key, problem.message) for problem in caught.value.problems]


@pytest.mark.parametrize("text", [GOOD, "\ufeff" + GOOD.replace("\n", "\r\n")])
def test_a_good_file(load, text):
    config = load(text)
    assert (config.name, config.input.topics, config.fields_read()) == (
        "shop",
        ["orders"],
        ["order_id", "no"],
    )
    assert config.kafka.properties()["bootstrap.servers"] == "127.0.0.1:1"


def test_every_problem_is_listed_by_line_and_key(load):
    text = """\
kafka:
  bootstrap.servers: ${NOT_SET_ANYWHERE}
input: {topic: orders, idd: order_id}
http: {port: many}
learners:
  risk: {type: naive_bayes, lable: fraud}
  other: {type: naive_baye}
"""
    found = problems(load, text)
    assert [(line, key) for line, key, _ in found] == [
        (None, "name"),
        (2, "kafka.bootstrap.servers"),
        (3, "input.idd"),
        (4, "http.port"),
        (6, "learners.risk.lable"),
        (6, "learners.risk.label"),
        (7, "learners.other.type"),
    ]
    assert [message.split("did you mean ")[-1] for _, _, message in found[2::2]] == [
        "`id`?",
        "`label`?",
        "`naive_bayes`?",
    ]


def test_a_run_on_files_needs_no_kafka_variables(load, monkeypatch):
    monkeypatch.delenv("KAFKA")
    assert load(GOOD, use_kafka=False).kafka is None


def test_a_value_can_come_from_a_file(load, tmp_path):
    (tmp_path / "key").write_text("s3cret: {with} ${odd} text\n")
    assert load(GOOD + "secret: ${file:key}\n").secret.get_secret_value() == "s3cret: {with} ${odd} text"


@pytest.mark.parametrize(
    "text",
    [
        "secret: hunter2\n",
        "secret: 'hunter2\n",
        "secret: hunter2hunter2hunter2\nsecret: hunter2\n",
        "secret: *hunter2",
    ],
)
def test_a_secret_is_not_repeated_in_a_problem(load, text):
    assert "hunter2" not in str(problems(load, GOOD + text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "should hold `key: value` pairs"),
        ("a:\n\tb: 1", "not valid YAML"),
        (GOOD.encode("utf-16"), "not UTF-8"),
        (GOOD + "name: again", "a key is repeated"),
        (GOOD.replace("${TOPIC:-orders}", "shop.predictions"), "own outputs"),
        ("a: &a [*a]", "aliases"),
    ],
    ids=range(6),
)
def test_an_unusable_file_names_the_cause(load, text, cause):
    assert cause in str(problems(load, text))
