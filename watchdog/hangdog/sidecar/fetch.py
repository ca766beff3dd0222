"""One HTTP request to the server: no proxy, no redirect, a bounded answer."""

import base64
import contextlib
import http.client
import io
import socket
import time
from typing import Any, NamedTuple, cast
from urllib.parse import SplitResult, unquote, urlsplit

from hangdog.sidecar.background import Background

MOST_BYTES = 4 << 20
_CONNECT_SECONDS = 5.0
_ANSWER_SECONDS = 5.0  # from its first byte to its last
# Hanging up does not free a server's stuck thread, and a dozen of those can take its /health
# down. So a request that we have given up keeps its place for this long.
LINGER_SECONDS = 600.0


class Answer(NamedTuple):
    status: int | None = None  # None if what came was no HTTP
    body: bytes = b""
    fault: str | None = None
    heard: bool = True  # False if it refused or never answered


class Request:
    """Runs beside the caller, who starts no other until `answer` has come."""

    def __init__(
        self,
        now: float,
        url: str,
        patience: float,
        api_key: str | None = None,
        body: bytes | None = None,
        linger: float = LINGER_SECONDS,
    ) -> None:
        self.began = now
        self.local_port: int | None = None
        self._url, self._patience, self._linger = urlsplit(url), patience, linger
        self._message = _message(self._url, api_key, body)
        self._job = Background(self._fetch)

    def answer(self) -> Answer | None:
        return self._job.result() if self._job.wait() else None

    def _fetch(self) -> Answer:
        try:
            connection = self._connect()
        except OSError as error:
            return Answer(fault=f"cannot connect: {_reason(error)}", heard=False)
        with connection:
            stream = _Stream(connection, self._patience)
            try:
                connection.sendall(self._message)
                return _read(stream)
            except (OSError, ValueError, http.client.HTTPException) as error:
                if stream.has_begun or not isinstance(error, TimeoutError):
                    return Answer(fault=f"its answer is unusable: {_reason(error)}")
            self._wait_for_hang_up(connection)
            return Answer(fault="it does not answer", heard=False)

    def _connect(self) -> socket.socket:
        secure = self._url.scheme == "https"
        address = self._url.hostname, self._url.port or (443 if secure else 80)
        connection = socket.create_connection(address, _CONNECT_SECONDS)
        self.local_port = connection.getsockname()[1]
        if not secure:
            return connection
        import ssl

        return ssl.create_default_context().wrap_socket(connection, server_hostname=address[0])

    def _wait_for_hang_up(self, connection: socket.socket) -> None:
        if self._linger:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_WR)
                connection.settimeout(self._linger)
                connection.recv(1)


class _Stream(io.RawIOBase):
    """A socket as http.client wants one, under a deadline that dripping bytes do not extend."""

    def __init__(self, connection: socket.socket, patience: float) -> None:
        self.has_begun = False
        self._connection, self._deadline = connection, time.monotonic() + patience
        self._left = 2 * MOST_BYTES  # with headers and chunk sizes

    def makefile(self, _: str) -> io.BufferedReader:
        return io.BufferedReader(self, 1 << 16)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        if self._left < 0:
            raise ValueError
        self._connection.settimeout(seconds)
        count = self._connection.recv_into(buffer)
        self._left -= count
        if not self.has_begun:
            self.has_begun, self._deadline = True, time.monotonic() + _ANSWER_SECONDS
        return count


def _read(stream: _Stream) -> Answer:
    response = http.client.HTTPResponse(cast(socket.socket, stream))
    response.begin()
    body = bytearray()
    while chunk := response.read1(1 << 16):
        body += chunk
        if len(body) > MOST_BYTES:
            return Answer(response.status, fault=f"its answer is over {MOST_BYTES >> 20} MB")
    if response.length:
        return Answer(response.status, fault="its answer was cut short")
    fault = None if response.status == 200 else f"it answers {response.status}"
    return Answer(response.status, bytes(body), fault)


def _message(url: SplitResult, api_key: str | None, body: bytes | None) -> bytes:
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    lines = [
        f"{'GET' if body is None else 'POST'} {target} HTTP/1.1",
        f"Host: {url.netloc.rpartition('@')[2]}",
        "User-Agent: hangdog",
        "Connection: close",
    ]
    if credentials := basic_credentials(url) or (api_key and f"Bearer {api_key}"):
        lines.append(f"Authorization: {credentials}")
    if body is not None:
        lines += ["Content-Type: application/json", f"Content-Length: {len(body)}"]
    return "\r\n".join([*lines, "", ""]).encode() + (body or b"")


def basic_credentials(url: SplitResult) -> str | None:
    if url.username is None:
        return None
    pair = unquote(f"{url.username}:{url.password or ''}")
    return f"Basic {base64.b64encode(pair.encode()).decode()}"


def _reason(error: Exception) -> str:
    """Never the error's own text, which may quote the URL or the answer."""
    return getattr(error, "strerror", None) or type(error).__name__
