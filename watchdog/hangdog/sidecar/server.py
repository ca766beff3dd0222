"""Recognises a server among the watched processes, and finds the ports that are its own."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hangdog.capture import procfs
from hangdog.devices.listeners import Listener, listeners
from hangdog.sidecar import proc
from hangdog.sidecar.profiles import Profile
from hangdog.sidecar.signals.ranks import libraries_of

_MOST_GUESSES = 4


class Server(NamedTuple):
    profile: Profile
    pids: tuple[int, ...]  # those whose command line matches, outermost first
    command: str
    port: int | None  # as its command line or environment names them
    metrics_port: int | None


class Addresses(NamedTuple):
    api: str | None = None  # as the start of a URL
    metrics: str | None = None
    guesses: tuple[str, ...] = ()  # for a server that names no port


def recognise(pids: Iterable[int], profiles: Sequence[Profile]) -> Server | None:
    commands = {pid: proc.command_line(pid) for pid in pids}
    for profile in profiles:
        matching = tuple(p for p, line in commands.items() if re.search(profile.command, line))
        if matching:
            command = " ".join(commands[pid] for pid in matching)
            port, metrics_port = (
                next(_ports(options, command, matching), None)
                for options in (profile.port_options, profile.metrics_port_options)
            )
            return Server(profile, matching, command, port, metrics_port)
    return None


def _ports(options: Sequence[str], command: str, pids: Sequence[int]) -> Iterator[int]:
    for option in options:
        if option.startswith("-"):
            found = re.findall(rf" {re.escape(option)}[ =](\d{{1,5}})(?= |$)", command)
        else:
            environment = procfs.text(b"\0" + procfs.read(f"/proc/{pids[-1]}/environ"))
            found = re.findall(rf"\0{re.escape(option)}=(\d{{1,5}})(?=\0)", environment)
        yield from map(int, reversed(found))


def is_closed(pid: int) -> bool:
    return not procfs.link(f"/proc/{pid}/ns/net") and procfs.live_folder(pid) == f"/proc/{pid}"


def shares_our_network(pid: int) -> bool:
    return procfs.link(f"/proc/{pid}/ns/net") == procfs.link("/proc/self/ns/net")


def addresses(server: Server, owners: dict[int, int]) -> Addresses:
    """`owners` gives the pid of each listening socket of the watched processes, by inode.

    Workers listen too, for NCCL, gloo or a key-value store, and a stray request can crash those.
    """
    everyone = listeners()
    # Where a stranger listens on the same port, a connection may be given to either.
    foreign = {listener.port for listener in everyone if listener.inode not in owners}
    own = {x.port: x for x in reversed(everyone) if x.port not in foreign}
    profile = server.profile
    api = own.get(profile.default_port or 0 if server.port is None else server.port)
    if server.metrics_port is None:
        metrics = own.get(profile.default_metrics_port or 0, api)
    else:
        metrics = own.get(server.metrics_port)
    if metrics or server.metrics_port or (server.port and not profile.metrics_port_options):
        return Addresses(api and _url(api), metrics and _url(metrics))
    mine = [x for x in own.values() if _may_guess(server, owners[x.inode])]
    return Addresses(api and _url(api), None, tuple(map(_url, mine[:_MOST_GUESSES])))


def _may_guess(server: Server, pid: int) -> bool:
    if pid not in server.pids:
        return False
    return server.port == 0 or " --config" in server.command or not libraries_of(pid)


def _url(listener: Listener) -> str:
    host = f"[{listener.host}]" if ":" in listener.host else listener.host
    return f"http://{host}:{listener.port}"
