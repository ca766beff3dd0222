"""The server's clients, and requests that lie unread on its sockets."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from hangdog.capture import tcp
from hangdog.devices.listeners import socket_inodes
from hangdog.sidecar.paced import Pace


class Client(NamedTuple):
    port: int
    since: float
    unread: int
    unread_since: float | None
    accepted: bool
    stays: bool = False  # it was there in the reading before, too


class Sockets:
    def __init__(self, tick: float) -> None:
        self.owners: dict[int, int] = {}  # the pid of each listening socket of ours, by inode
        self.ports: set[int] = set()
        self.changes = 0  # of the listeners, strangers' too
        self._pace = Pace(tick, ticks=30, allowance=0.0007)
        self._tick = tick
        self._listening: set[int] = set()
        self._pids: set[int] = set()
        self._clients: dict[tuple[int, tuple[bytes, int]], Client] = {}

    def sense(
        self,
        now: float,
        pids: Collection[int],
        own_ports: Collection[int | None],
        progressed: float,
    ) -> None:
        """`own_ports` are those from which our probes connect."""
        if self.owners and now - progressed < 2.5 * self._tick:
            self._clients = {}  # while it works, nobody waits in vain
            return
        pid = next(iter(pids))
        hint = tcp.in_use(pid), progressed
        unsure = any(client.unread or not client.stays for client in self._clients.values())
        if self._pace.is_due(now, hint) or (unsure and self._pace.has_waited(now, 2)):
            sockets = self._pace.run(now, hint, lambda: tcp.table(pid))
            self._find_owners([s for s in sockets if s.state == tcp.LISTEN], pids)
            served = (s for s in sockets if s.port in self.ports and s.state != tcp.LISTEN)
            self._follow(now, (s for s in served if s.peer[1] not in own_ports))

    def clients(self, port: int | None) -> list[Client]:
        return [c for c in self._clients.values() if c.stays and port in (None, c.port)]

    def _find_owners(self, listeners: list[tcp.Socket], pids: Collection[int]) -> None:
        listening = {listener.inode for listener in listeners}
        # Listing descriptors is slow, so only when there is a new listener or a new process.
        search = pids if listening - self._listening else set(pids) - self._pids
        owners = {i: pid for i, pid in self.owners.items() if i in listening}
        for pid in search if listening - set(owners) else ():
            for inode in socket_inodes(pid) & listening:
                owners.setdefault(inode, pid)
        self.changes += listening != self._listening or owners != self.owners
        self.owners, self._listening, self._pids = owners, listening, set(pids)
        self.ports = {listener.port for listener in listeners if listener.inode in owners}
        self.ports -= {listener.port for listener in listeners if listener.inode not in owners}

    def _follow(self, now: float, sockets: Iterable[tcp.Socket]) -> None:
        known, self._clients = self._clients, {}
        for socket in sockets:
            unread = socket.unread - (socket.state == tcp.CLOSE_WAIT and socket.unread > 0)
            if unread or socket.state == tcp.ESTABLISHED:
                key = socket.port, socket.peer
                before = known.get(key) or Client(socket.port, now, 0, None, False)
                since = now if before.unread_since is None else before.unread_since
                self._clients[key] = Client(
                    socket.port,
                    before.since,
                    unread,
                    since if unread else None,
                    socket.inode != 0,
                    key in known,
                )
        # A long queue that moves is a busy server, so any request that is read restarts the count.
        moving = {
            before.port
            for key, before in known.items()
            if before.unread > (self._clients[key].unread if key in self._clients else 0)
        }
        for key, client in self._clients.items():
            if client.unread and client.port in moving:
                self._clients[key] = client._replace(unread_since=now)
