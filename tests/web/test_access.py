import re
from ipaddress import ip_address

import pytest
from pydantic import SecretStr

from consumers.config.loading import parse_config
from consumers.config.problems import ConfigError
from consumers.web import server
from tests.web.shop import BASKETS, TOKEN

PRIVATE = ("/", "/api/rules", "/api/alerts", "/api/predict", "/api/stream", "/api/recent-event", "/new")
OPEN = ("/metrics", "/healthz", "/readyz")


def test_on_loopback_only_known_host_names_are_answered(open_shop):
    shop = open_shop({"baskets": BASKETS}, allowed_hosts=["Proxy.example"])
    for host in ("localhost:8000", "127.0.0.1", "[::1]:80", "LOCALHOST", "proxy.example:443"):
        assert shop.call("/api/rules", Host=host).code == 200, host
    for host in (
        "other.example",
        "127.0.0.1.other.example",
        "localhost.other.example:80",
        "localhost@other",
        "",
    ):
        assert {shop.call(path, Host=host).code for path in PRIVATE + OPEN} == {400}, host


def test_a_token_opens_the_page_and_the_api_and_nothing_else_does(open_shop):
    shop = open_shop({"baskets": BASKETS}, token=SecretStr(TOKEN))
    for given in ("", "Bearer", "Bearer wrong", f"Bearer {TOKEN}x", "Bearer é", TOKEN):
        assert {shop.call(path, Authorization=given).code for path in PRIVATE} == {401}, given
    assert shop.call("/static/../api/rules").code == 404
    assert {shop.call(path).code for path in OPEN} == {200}
    reply = shop.call("/", Authorization=f"Bearer {TOKEN}")
    assert reply.code == 200 and "default-src 'self'" in reply.headers["content-security-policy"]


def test_beyond_loopback_all_but_metrics_and_health_is_closed_without_a_token(open_shop, monkeypatch, caplog):
    # The socket stays on loopback; the server is told that it is not.
    monkeypatch.setattr(server, "ip_address", lambda _: ip_address("0.0.0.0"))
    shop = open_shop({"baskets": BASKETS})
    for reply in (shop.call(path, Authorization="Bearer ") for path in PRIVATE):
        assert reply.code == 401 and "Set http.token" in reply.text
    assert shop.call("/", b"token=").code == 401
    assert {shop.call(path, Host="pod.example").code for path in OPEN} == {200}
    assert "http.token" in caplog.text


def test_a_weak_token_is_refused_without_being_repeated():
    def token(text):
        return parse_config({"http": {"token": text}, "learners": {"baskets": BASKETS}}).http.token

    assert token("") is None
    assert token(f"{TOKEN}\n").get_secret_value() == TOKEN
    for weak in ("hunter2", 12345):
        with pytest.raises(ConfigError, match=r"http\.token") as refusal:
            token(weak)
        assert str(weak) not in str(refusal.value)


def test_metrics_repeat_no_event_text_but_class_names_and_stay_bounded(open_shop):
    shop = open_shop()
    sizes = []
    for start in (0, 3000):
        events = [
            {
                f"field-{n % 1000}": "text-1" if n > 2000 else n,
                "items": [f"text-{n}", "text-a", "text-b"],
                "fraud": n % 3 == 0,
            }
            for n in range(start, start + 3000)
        ]
        shop.send([*events, b"text-broken", {"fraud": ["text-label"]}])
        text = shop.call("/metrics").text
        assert "text-" not in text and len(set(re.findall(r"field-\d+", text))) <= 20
        sizes.append(len([line for line in text.splitlines() if "field-" not in line and line[0] != "#"]))
    assert sizes[0] == sizes[1]
