"""Asks NCCL's RAS service for a job's status. Such queries have crashed jobs: only on request.

The exchange is that of NCCL's own client, src/ras/client.cc.
"""

import socket
import time
from collections.abc import Iterable

from hangdog.devices.listeners import Listener, listeners, socket_inodes
from hangdog.errors import HangdogError
from hangdog.model.threads import Process

DEFAULT_PORT = 28028
# RAS itself waits 5 s for a silent rank and as long again for relays, and then names the rank.
TIMEOUT_SECONDS = 12.0
MOST_BYTES = 64 << 20


def find_service(processes: Iterable[Process]) -> Listener:
    """The job's RAS socket, once it is certain that a query cannot reach another job."""
    ports, inodes = set(), set()
    for process in processes:
        named = process.environment.get("NCCL_RAS_ADDR", "").rpartition(":")[2]
        ports.add(int(named) if named.isdecimal() else DEFAULT_PORT)
        inodes |= socket_inodes(process.pid) if process.pid else set()
    candidates = [listener for listener in listeners() if listener.port in ports]
    ours = [listener for listener in candidates if listener.inode in inodes]
    # Processes share the port, and the kernel picks any one of them for a connection.
    shared = {listener.port for listener in candidates if listener.inode not in inodes}
    for listener in ours:
        if listener.port not in shared:
            return listener
    if candidates:
        raise HangdogError(
            f"a process outside this dump listens on port {min(shared)}",
            "Name all of the job's processes, or give each job its own NCCL_RAS_ADDR.",
        )
    raise HangdogError(
        f"nothing listens on port {min(ports, default=DEFAULT_PORT)}",
        "It needs NCCL 2.24 or newer, and hangdog in the job's network namespace.",
    )


def query(service: Listener, timeout: float = TIMEOUT_SECONDS, as_json: bool = True) -> str:
    """The status: JSON if asked for, from NCCL 2.28.7 on, else text."""
    deadline = time.monotonic() + timeout
    try:
        with socket.create_connection((service.host, service.port), timeout) as connection:
            greeting = _ask(connection, "CLIENT PROTOCOL 2", deadline)
            if not greeting.startswith("SERVER PROTOCOL"):
                raise HangdogError(f"port {service.port} is not NCCL's")
            if as_json:  # an older NCCL refuses, and goes on
                _ask(connection, "SET FORMAT json", deadline)
            return _ask(connection, "VERBOSE STATUS", deadline, to_the_end=True)
    except TimeoutError:
        raise HangdogError(f"it did not answer within {timeout:g} s") from None
    except OSError as error:
        raise HangdogError(f"port {service.port}: {error.strerror}") from None


def _ask(connection: socket.socket, command: str, deadline: float, to_the_end: bool = False) -> str:
    connection.sendall(f"{command}\n".encode())
    answer = bytearray()
    while to_the_end or not answer.endswith(b"\n"):
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        connection.settimeout(left)
        if not (chunk := connection.recv(1 << 16)):
            break
        answer += chunk
        if len(answer) > MOST_BYTES:
            raise HangdogError(f"its answer is longer than {MOST_BYTES >> 20} MB")
    return answer.decode(errors="replace")
