"""Serves /healthz, /livez and /metrics from one thread, which no client can hold up."""

import json
import selectors
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus

from prometheus_client import generate_latest

from hangdog.sidecar.status import Status

_MOST_CLIENTS = 128
_LONGEST_REQUEST = 16 << 10
_CLIENT_SECONDS = 10.0
_JSON, _METRICS = "application/json", "text/plain; version=0.0.4; charset=utf-8"


@dataclass
class _Client:
    deadline: float
    request: bytes = b""


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=_MOST_CLIENTS)


def respond(request: bytes, status: Status) -> bytes:
    method, target, *_ = [*request.partition(b"\n")[0].split(), b"", b""]
    code, kind, body = HTTPStatus.OK, _JSON, b""
    match target.partition(b"?")[0] if method in (b"GET", b"HEAD") else None:
        case b"/healthz":
            # If our own loop has stopped, we no longer know, and a restart is not ours to cause.
            code = HTTPStatus.SERVICE_UNAVAILABLE if status.hung and status.is_current else code
            body = json.dumps(status.health()).encode() + b"\n"
        case b"/livez":
            code = code if status.is_current else HTTPStatus.SERVICE_UNAVAILABLE
            body = json.dumps({"live": status.is_current}).encode() + b"\n"
        case b"/metrics":
            kind, body = _METRICS, generate_latest(status)
        case None:
            code = HTTPStatus.METHOD_NOT_ALLOWED
        case _:
            code = HTTPStatus.NOT_FOUND
    head = (
        f"HTTP/1.1 {code.value} {code.phrase}\r\nContent-Type: {kind}\r\n"
        f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    )
    return head.encode() + (b"" if method == b"HEAD" else body)


class Endpoints:
    """http.server gives each client a thread, so slow ones would add up to our memory."""

    def __init__(self, listener: socket.socket, status: Callable[[], Status]) -> None:
        self._listener, self._status = listener, status
        self._selector = selectors.DefaultSelector()
        self._clients: dict[socket.socket, _Client] = {}  # oldest first
        listener.setblocking(False)
        self._selector.register(listener, selectors.EVENT_READ)
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        while True:
            for key, _ in self._selector.select(_CLIENT_SECONDS if self._clients else None):
                if key.data is None:
                    self._accept()
                elif key.data in self._clients:
                    self._receive(key.data)
            for connection, client in list(self._clients.items()):
                if client.deadline < time.monotonic() or len(self._clients) > _MOST_CLIENTS:
                    self._drop(connection)

    def _accept(self) -> None:
        try:
            connection, _ = self._listener.accept()
        except OSError:
            time.sleep(0.01)  # out of descriptors, the listener would stay readable
            return
        connection.setblocking(False)
        self._clients[connection] = _Client(time.monotonic() + _CLIENT_SECONDS)
        self._selector.register(connection, selectors.EVENT_READ, connection)

    def _receive(self, connection: socket.socket) -> None:
        client = self._clients[connection]
        with suppress(OSError):
            data = connection.recv(_LONGEST_REQUEST)
            client.request += data
            if b"\n\n" in client.request.replace(b"\r", b""):
                # An answer is a few kilobytes, which a new socket's buffer takes whole.
                connection.send(respond(client.request, self._status()))
            elif data and len(client.request) < _LONGEST_REQUEST:
                return
        self._drop(connection)

    def _drop(self, connection: socket.socket) -> None:
        del self._clients[connection]
        self._selector.unregister(connection)
        connection.close()
