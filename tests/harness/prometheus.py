"""A real Prometheus on loopback, and its `promtool`."""

import json
import os
import shutil
import subprocess
import urllib.parse
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from tests.harness.broker import free_ports

DEPLOY = Path(__file__).resolve().parents[2] / "deploy"


def program(name):
    """Its path. Without it the test skips, or under CI fails."""
    if (path := shutil.which(name)) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return path


def promtool(*arguments, text=None):
    """What it prints. It must succeed."""
    done = subprocess.run([program("promtool"), *arguments], input=text, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


class Prometheus:
    def __init__(self, port, process):
        self.url, self._process = f"http://127.0.0.1:{port}", process

    def query(self, expression):
        """The labels and value of each series; nothing while Prometheus is starting."""
        assert self._process.poll() is None, "Prometheus has exited"
        address = f"{self.url}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        try:
            with urllib.request.urlopen(address, timeout=60) as response:
                series = json.load(response)["data"]["result"]
        except OSError as error:
            assert getattr(error, "code", 503) == 503, f"Prometheus refused {expression}"
            return []
        return [(each["metric"], float(each["value"][1])) for each in series]

    def value(self, expression):
        """The value of the first series, or None."""
        return next((value for _, value in self.query(expression)), None)


@contextmanager
def scraping(service_port, folder, **overrides):
    """Prometheus with the configuration of deploy/, aimed at a service on loopback."""
    config = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["scrape_configs"] = [
        {**config["scrape_configs"][0], "static_configs": [{"targets": [f"127.0.0.1:{service_port}"]}]}
    ]
    config.pop("alerting", None)
    file = Path(folder, "prometheus.yml")
    file.write_text(yaml.safe_dump(config | overrides))
    (port,) = free_ports(1)
    command = [
        program("prometheus"),
        f"--config.file={file}",
        f"--storage.tsdb.path={Path(folder, 'tsdb')}",
        f"--web.listen-address=127.0.0.1:{port}",
        "--log.level=warn",
    ]
    with subprocess.Popen(command) as process:
        try:
            yield Prometheus(port, process)
        finally:
            process.kill()
