"""A TCP relay on loopback between the workers and one broker, whose connections can be cut."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, target_port):
        self._target, self._listener = target_port, socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.losing_replies = False
        """Requests arrive and take effect, but the worker never learns of it."""
        self._open = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            worker, _ = self._listener.accept()
            try:
                broker = socket.create_connection(("127.0.0.1", self._target))
            except OSError:
                worker.close()
                continue
            self._open.add(worker)
            for source, sink in ((worker, broker), (broker, worker)):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._relay, args=(source, sink, sink is worker), daemon=True).start()

    def _relay(self, source, sink, replies):
        broken = False
        with suppress(OSError):
            while data := source.recv(1 << 16):
                broken |= replies and self.losing_replies
                if not broken:
                    sink.sendall(data)
                elif not self.losing_replies:
                    break
        self._open.discard(source)
        _hang_up(source, sink)

    def cut(self):
        self.losing_replies = False
        _hang_up(*self._open.copy())


def _hang_up(*connections):
    for connection in connections:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
