import re
import socket

from consumers.config.loading import load_config
from consumers.demo.shop import LEARNERS
from tests.harness.prometheus import DEPLOY


def test_the_demo_ends_by_itself_and_shows_the_change(stream_nb):
    text = stream_nb("demo", "--count", 20_000, "--port", 0).out
    before, after = text.split("From order 10,001")
    assert "generated" in before
    assert "  coffee -> milk" in before and "  coffee -> oat milk" not in before
    assert "  coffee -> oat milk" in after and "  coffee -> milk" not in after
    caught = [float(share) for share in re.findall(r"boosted +[\d.]+% +([\d.]+)%", after)]
    assert caught[-1] > 70


def test_the_same_seed_emits_the_same_orders(stream_nb):
    first, again, other = (stream_nb("demo", "--emit", "--count", 50, "--seed", s) for s in (1, 1, 2))
    assert first.out == again.out != other.out
    assert [order["order_id"] for order in first.json_lines()] == list(range(1, 51))


def test_a_chosen_port_that_is_taken_is_an_error(stream_nb):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use" in stream_nb("demo", "--port", taken.getsockname()[1], code=2).err


def test_compose_runs_the_demo_learners(monkeypatch):
    monkeypatch.setenv("KAFKA", "127.0.0.1:9092")
    config = load_config(DEPLOY / "shop.yaml")
    assert {name: learner.section for name, learner in config.learners.items()} == LEARNERS
