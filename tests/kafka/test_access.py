"""TLS, SCRAM and ACLs, on a broker of this module's own."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from tests.harness.broker import can_run_jars
from tests.harness.command import write_config, write_lines
from tests.harness.fixtures import skip_without_broker
from tests.harness.secure_broker import KEY_PASSWORD, PASSWORD, secure_broker
from tests.harness.service import STREAM_NB, Service
from tests.harness.workers import BAYES, events

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "access.md"
_KINDS = {"Topic": "TOPIC", "Group": "GROUP", "Transactional id": "TRANSACTIONAL_ID"}


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    if not (can_run_jars() and shutil.which("openssl")):
        skip_without_broker("a broker with TLS needs Java 17, Maven and openssl")
    with secure_broker(tmp_path_factory.mktemp("secure")) as broker:
        yield broker


def documented_rights(config):
    """The first table of ACLs in the manual, which is thereby tested."""
    rows = re.findall(
        rf"^\| ({'|'.join(_KINDS)}) \| `(\S+)` \| ([\w, ]+) \|", MANUAL.read_text(), re.MULTILINE
    )
    return [
        (
            _KINDS[kind],
            name.replace("NAME", config["name"]).replace("INPUT", config["input"]["topic"]),
            re.sub(r"(?<=[a-z])(?=[A-Z])", "_", operation).upper(),
        )
        for kind, name, operations in rows
        for operation in operations.split(", ")
    ]


def configuration(secure, client, properties):
    source = {"topic": secure.topics.create(), "id": "id"}
    kafka = {"client": client, **properties}
    return {"name": secure.topics.unique_name(), "kafka": kafka, "input": source, "learners": BAYES}


def test_the_service_runs_on_scram_with_the_documented_acls_and_shows_no_secret(
    secure, client, stream_nb, tmp_path
):
    config = configuration(secure, client, secure.scram() | {"sasl.password": "${SHOP_PASSWORD}"})
    secure.allow(documented_rights(config))
    verbose = os.environ | {"SHOP_PASSWORD": PASSWORD, "STREAM_NB_LOG_LEVEL": "debug"}
    service, shown = Service(config, tmp_path, STREAM_NB, verbose), ""
    try:
        for count in (20, 40):  # the second start recovers, and its snapshot deletes old records
            secure.topics.produce(config["input"]["topic"], [b"broken", *events(count - 20, count)])
            service.start()
            found = secure.topics.read_json(f"{config['name']}.predictions", count, service.check_running)
            shown += "".join(service.get(path)[1] for path in ("/", "/metrics", "/healthz"))
            service.stop()
    finally:
        service.kill()
    assert [each["id"] for each in found] == list(range(40))
    assert "authoriz" not in service.log().lower()
    assert PASSWORD not in shown + service.log()
    assert not any(
        PASSWORD.encode() in (each.value() or b"") for each in secure.topics.read(f"{config['name']}.state")
    )

    path = write_config(tmp_path, config | {"kafka": {"client": client, **secure.scram("SCRAM-SHA-256")}})
    assert "no problems" in stream_nb("check", path, "--connect").out
    assert len(stream_nb("tail", path, "--all").out.splitlines()) == 40
    stream_nb("state", "reset", path, "--yes")


def test_a_client_certificate_with_its_password_in_a_file(secure, client, stream_nb, tmp_path):
    (tmp_path / "secret").write_text(KEY_PASSWORD + "\n")
    config = configuration(secure, client, secure.mutual_tls() | {"ssl.key.password": "${file:secret}"})
    secure.allow([*documented_rights(config), ("TOPIC", config["input"]["topic"], "WRITE")])
    stream_nb("send", write_lines(tmp_path / "a.jsonl", events(0, 3)), "-c", write_config(tmp_path, config))
    assert secure.topics.read_json(config["input"]["topic"], 3) == events(0, 3)


def test_check_names_each_missing_right(secure, client, stream_nb, tmp_path):
    config = configuration(secure, client, secure.scram())
    name, topic = config["name"], config["input"]["topic"]
    withheld = {(topic, "READ"), (f"{name}.*", "CREATE"), (name, "READ")}
    secure.allow(
        right
        for right in documented_rights(config)
        if right[1:] not in withheld and right[0] != "TRANSACTIONAL_ID"
    )
    secure.allow([("TOPIC", topic, "DESCRIBE")])
    report = json.loads(stream_nb("check", write_config(tmp_path, config), "--connect", "--json", code=1).out)
    errors = {each["subject"]: each["message"] for each in report["checks"] if each["level"] == "error"}
    assert errors[f"topic {topic}"] == "this user lacks Read"
    for subject in (f"topic {name}.state", f"group {name}", f"transactional id {name}.shard-check"):
        assert "authoriz" in errors[subject].lower()
    assert f"group {name}.workers" not in errors


FAULTS = {
    "wrong password": ("scram", {"sasl.password": "wrong-horse-battery"}, "authentication"),
    "untrusted broker": ("scram", {"ssl.ca.location": "{folder}/shop.crt"}, "certificate verify failed"),
    "wrong host name": (
        "scram",
        {"bootstrap.servers": "localhost:{scram_port}"},
        "certificate verify failed",
    ),
    "no such file": ("scram", {"ssl.ca.location": "{folder}/absent.crt"}, "ssl.ca.location"),
    "no password": ("scram", {"sasl.password": None}, "password"),
    "wrong key password": ("mutual_tls", {"ssl.key.password": "wrong-staple-phrase"}, "ssl.key"),
    "no rights": ("scram", {}, "authoriz"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_refused_login_stops_the_service_with_the_cause(
    secure, client, stream_nb, tmp_path, monkeypatch, fault
):
    monkeypatch.setattr("consumers.kafka.adapters.confluent.client.REQUEST_SECONDS", 2)
    monkeypatch.setattr("consumers.kafka.adapters.kafka_python.opening.REQUEST_MS", 2000)
    base, changes, cause = FAULTS[fault]
    properties = getattr(secure, base)() | changes
    properties = {name: value.format_map(vars(secure)) for name, value in properties.items() if value}
    config = configuration(secure, client, properties) | {"http": {"port": 0}}
    errors = stream_nb("run", write_config(tmp_path, config), code=1).err
    assert cause in errors.splitlines()[-1].lower()
    assert "-battery" not in errors and "-phrase" not in errors
