"""The HTTP server, on a thread beside the loop that drives the pipelines."""

import errno
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from consumers.errors import UserError
from consumers.metrics.collector import register_pipelines
from consumers.status import Status
from consumers.web.app import build_app


class PortInUse(UserError):
    pass


@contextmanager
def serving(status: Status, host: str, port: int) -> Iterator[str]:
    """Serve until the block ends. Gives the address; port 0 takes any free one."""
    with _listen(host, port) as listener:
        register_pipelines(status)
        options = uvicorn.Config(
            build_app(status),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        server = uvicorn.Server(options)
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        thread.start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(timeout=5)


def _listen(host: str, port: int) -> socket.socket:
    """Bound here, because uvicorn answers a failure by ending its own thread and nothing else."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise PortInUse(f"Port {port} on {host} is in use. Choose another with `http.port`.") from error
        raise UserError(f"Cannot listen on {host}, port {port}: {error.strerror}") from error
