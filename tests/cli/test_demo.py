import re
import socket


def test_the_demo_ends_by_itself_and_shows_the_change(stream_nb):
    text = stream_nb("demo", "--count", 20_000, "--port", 0).out
    before, after = text.split("From order 10,001")
    assert "generated" in before
    assert "  coffee -> milk" in before and "  coffee -> oat milk" not in before
    assert "  coffee -> oat milk" in after and "  coffee -> milk" not in after
    caught = [float(share) for share in re.findall(r"risk +[\d.]+% +([\d.]+)%", after)]
    assert caught[-1] > 70
    assert "ALERT" not in before and "ALERT baskets: coffee -> " in after
    loss, if_passed = map(float, re.findall(r"([\d.]+) \(([\d.]+) passing all", after)[-1])
    assert loss < if_passed / 3


def test_the_same_seed_emits_the_same_orders(stream_nb):
    first, again, other = (stream_nb("demo", "--emit", "--count", 50, "--seed", s) for s in (1, 1, 2))
    assert first.out == again.out != other.out
    assert [order["order_id"] for order in first.json_lines()] == list(range(1, 51))


def test_a_chosen_port_that_is_taken_is_an_error(stream_nb):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use" in stream_nb("demo", "--port", taken.getsockname()[1], code=2).err
