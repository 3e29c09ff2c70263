import json
import subprocess
import sys


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "consumers", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded and "demo" in done.stdout
    assert not loaded & {"numba", "numpy", "pydantic", "river", "rich", "pyarrow", "confluent_kafka", "kafka"}


def test_wrong_usage_exits_with_2(stream_nb):
    assert "go together" in stream_nb("run", "a.yaml", "--input", "a.csv", code=2).err
    assert "not a text encoding" in stream_nb("run", "a.yaml", "--encoding", "hex", code=2).err


def test_any_command_logs_json_on_request(stream_nb, monkeypatch):
    assert json.loads(stream_nb("--log-format", "json", "run", "absent.yaml", code=2).err)["level"] == "error"
    monkeypatch.setenv("STREAM_NB_LOG_FORMAT", "json")
    assert "absent.csv" in json.loads(stream_nb("init", "absent.csv", code=1).err)["message"]


def test_version(stream_nb):
    assert stream_nb("--version").out.startswith("stream-nb 0.")
