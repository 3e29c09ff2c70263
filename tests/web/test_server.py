import socket
import urllib.error
import urllib.request

import pytest

from consumers.errors import UserError
from consumers.status import STUCK_AFTER_SECONDS, Status
from consumers.web.server import serving


def get(url):
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def test_readiness_and_health_follow_the_loop():
    status = Status()
    with serving(status, "127.0.0.1", 0) as url:
        assert (get(f"{url}/healthz")[0], get(f"{url}/readyz")[0]) == (200, 503)
        status.ready = True
        assert (get(f"{url}/healthz")[0], get(f"{url}/readyz")[0]) == (200, 200)
        status.last_beat -= STUCK_AFTER_SECONDS + 1
        code, text = get(f"{url}/healthz")
        assert code == 503 and "has not turned" in text


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with (
            pytest.raises(UserError, match=f"Port {port} .* is in use"),
            serving(Status(), "127.0.0.1", port),
        ):
            pass
