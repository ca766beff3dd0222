"""The server as its clients meet it: its sockets, its metrics and the canary."""

from collections.abc import Collection, Hashable, Iterator

from hangdog.sidecar import profiles, server
from hangdog.sidecar.paced import Pace
from hangdog.sidecar.server import Addresses, Server
from hangdog.sidecar.settings import Settings
from hangdog.sidecar.signals.canary import Canary
from hangdog.sidecar.signals.scraper import Scraper
from hangdog.sidecar.signals.sockets import Client, Sockets
from hangdog.sidecar.suspicion import Observation, Suspicion

_UNKNOWN = "no known server is among the processes; --metrics-url or --profile describes one"
_OUT_OF_REACH = "the server is in another network namespace; --metrics-url names a way in"
_CLOSED = "no permission to see which sockets are its own"


class Front:
    def __init__(self, settings: Settings) -> None:
        self.server: Server | None = None
        self._settings = settings
        self._profiles = (*settings.profiles, *profiles.built_in())
        self._sockets = Sockets(settings.limits.tick)
        self._pace = Pace(settings.limits.tick, ticks=5, allowance=0.0002)
        self._is_closed = False
        self._begin(None)

    @property
    def name(self) -> str | None:
        profile = self._scraper.engines.profile or (self.server and self.server.profile)
        return profile.name if profile else None

    def clients(self) -> list[Client]:
        """Of the API where we know its port, since workers connect to each other too."""
        api = self._addresses.api or self._scraper.found
        return self._sockets.clients(int(api.rpartition(":")[2]) if api else None)

    def sense(self, now: float, pids: Collection[int], seen: Observation) -> None:
        self._recognise(now, pids)
        probes = (self._scraper.request, self._canary.request)
        self._sockets.sense(
            now,
            pids,
            [probe.local_port for probe in probes if probe],
            self._scraper.engines.progress.at,
        )
        self._locate()
        self._is_closed = not self._sockets.ports and server.is_closed(next(iter(pids)))
        no_port = _CLOSED if self._is_closed else "it listens on no TCP port"
        seen.signals["sockets"] = None if self._sockets.ports else no_port
        self._scrape(now, seen)
        if self._settings.canary:
            self._ask_canary(now, seen)
        else:
            seen.signals["canary"] = "not asked for (--canary)"
        seen.suspicions += self._unread(seen)

    def _begin(self, found: Server | None) -> None:
        named = self._settings.metrics_url or not found
        candidates = self._profiles if named or not found else [found.profile]
        self._scraper = Scraper(self._settings, found, candidates)
        self._canary = Canary(self._settings)
        self._addresses, self._located, self._reachable = Addresses(), -1, True
        self._kept_waiting: Hashable = None

    def _recognise(self, now: float, pids: Collection[int]) -> None:
        old = self.server
        lost = old is not None and not all(pid in pids for pid in old.pids)
        hint = tuple(pids), self._sockets.changes
        if lost or (not (old and self._scraper.answered) and self._pace.is_due(now, hint)):
            new = self._pace.run(now, hint, lambda: server.recognise(pids, self._profiles))
            if new is None and not lost:
                return  # a server may rename itself
            self.server = new
            if old != new and not (old and new and self._is_same(old, new)):
                self._begin(new)
            elif old != new:
                self._located = -1

    def _is_same(self, old: Server, new: Server) -> bool:
        """A shell that restarts the server matches as well, and so do the workers that it forks."""
        listening = set(self._sockets.owners.values()).intersection(old.pids)
        return not (listening or {old.pids[-1]}).isdisjoint(new.pids)

    def _locate(self) -> None:
        if self.server and self._located != self._sockets.changes:
            self._located = self._sockets.changes
            self._reachable = server.shares_our_network(self.server.pids[-1])
            owners = self._sockets.owners if self._reachable else {}
            self._addresses = server.addresses(self.server, owners)

    def _scrape(self, now: float, seen: Observation) -> None:
        scraper, named = self._scraper, self._settings.metrics_url
        if not (self.server or named):
            seen.signals["metrics"] = _UNKNOWN
            return
        if self.server and not (self._reachable or named):
            port = self.server.port or self.server.profile.default_port
            scraper.answered |= port in self._sockets.ports
            seen.signals["metrics"] = _CLOSED if self._is_closed else _OUT_OF_REACH
        else:
            scraper.sense(now, self._addresses)
            seen.signals["metrics"] = scraper.fault
        seen.serving = scraper.answered or bool(self._canary.progress.sign)
        seen.starting = not seen.serving
        seen.advance(scraper.engines.progress)
        seen.suspicions += scraper.engines.suspicions
        if (since := scraper.silent_since) is not None and since < now:
            # It may be only the metrics that are broken, unless a client has waited as well.
            if any(now - c.since >= self._settings.limits.stall / 2 for c in self.clients()):
                self._kept_waiting = since
            sure = self._kept_waiting == since
            phrase = "a request for its metrics gets no answer"
            seen.suspicions.append(Suspicion("scrape", since, (sure,), phrase, decisive=sure))

    def _ask_canary(self, now: float, seen: Observation) -> None:
        canary, paused = self._canary, self._scraper.engines.paused
        own = (self._addresses.api or self._scraper.found) if seen.serving else None
        api = self._settings.canary_url or own
        blocked = paused or self._is_silent(now)
        canary.sense(now, None if blocked else api, seen.progress.at)
        seen.signals["canary"] = canary.fault if api else "we know of no port that answers"
        seen.advance(canary.progress)
        if canary.silent_since is not None and not paused and not seen.starting:
            phrase = "a canary request gets no answer"
            seen.suspicions.append(Suspicion("canary", canary.silent_since, True, phrase, True))

    def _is_silent(self, now: float) -> bool:
        since = self._scraper.silent_since
        return since is not None and since < now

    def _unread(self, seen: Observation) -> Iterator[Suspicion]:
        waiting = [client for client in self.clients() if client.unread]
        if waiting and not seen.starting:
            # A server that answers us only has a queue. Of a stranger we know no protocol.
            answers = seen.serving and not any(s.key == "scrape" for s in seen.suspicions)
            sure = not answers and (seen.serving or not all(c.accepted for c in waiting))
            since = min(client.unread_since or client.since for client in waiting)
            phrase = f"requests lie unread on {len(waiting)} of its connections"
            yield Suspicion("unread", since, (sure,), phrase, decisive=sure)
