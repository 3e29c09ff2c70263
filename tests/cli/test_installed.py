"""The package as users get it, in a new environment that cannot be written. It needs a package index."""

import os
import shutil
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest

from consumers.demo.orders import orders
from tests.harness.command import read_lines, write_lines

CHECKOUT = Path(__file__).resolve().parents[2]
# File modes do not bind root unless it gives up the right to override them.
WITHIN_MODES = (
    ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_demo_and_run_work_from_a_read_only_installation(tmp_path, topics, source):
    if WITHIN_MODES and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv to make a folder read-only")
    home, env = tmp_path / "venv", {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def call(*command):
        done = subprocess.run(command, cwd=tmp_path, env=env, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    call(sys.executable, "-m", "venv", home)
    package = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        call(home / "bin/pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, CHECKOUT)
        (package,) = tmp_path.glob("*.whl")
    call(home / "bin/pip", "install", "--no-compile", package)
    call("chmod", "-R", "a-w", home)
    try:
        assert subprocess.run([*WITHIN_MODES, "touch", home / "proof"], capture_output=True).returncode != 0
        program = [*WITHIN_MODES, home / "bin/stream-nb"]
        assert "coffee -> oat milk" in call(*program, "demo", "--count", "12000", "--port", "0")

        name, env["KAFKA"], env["HTTP_PORT"] = topics.unique_name(), topics.servers, "0"
        write_lines(tmp_path / "orders.jsonl", islice(orders(), 100))
        call(*program, "init", "orders.jsonl", "--topic", f"{name}-in", "--name", name, "-o", "shop.yaml")
        call(*program, "run", "shop.yaml", "--input", "orders.jsonl", "--output", "out")
        assert len(read_lines(tmp_path / "out" / "predictions.jsonl")) == 100
        call(*program, "send", "orders.jsonl", "-c", "shop.yaml")
        with subprocess.Popen([*program, "run", "shop.yaml"], cwd=tmp_path, env=env) as service:
            try:
                topics.read(f"{name}.predictions", 100, lambda: service.poll() and pytest.fail("it exited"))
            finally:
                service.terminate()
        assert service.returncode == 0
    finally:
        call("chmod", "-R", "u+w", home)
        shutil.rmtree(home)
