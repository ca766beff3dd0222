"""Every signal of one server, read once a tick into an Observation."""

import os
from collections.abc import Hashable, Iterator, Mapping

from hangdog.capture import procfs
from hangdog.sidecar.settings import Settings
from hangdog.sidecar.signals.devices import Devices
from hangdog.sidecar.signals.front import Front
from hangdog.sidecar.signals.heartbeat import Heartbeat
from hangdog.sidecar.signals.log import LogSignal
from hangdog.sidecar.signals.processes import Processes
from hangdog.sidecar.suspicion import NEVER, Observation, Suspicion

SIGNALS = ("locks", "metrics", "sockets", "devices", "log", "canary", "heartbeat")
_NO_LOG = "its output goes to no file; --log names one"
# How much later than it happened we may learn of progress, and of an exit.
_LAG_TICKS, _EXIT_LAG_TICKS = 2.5, 8


class Senses:
    def __init__(self, settings: Settings, devices: Devices, root: int) -> None:
        self.front = Front(settings)
        self._limits, self._devices = settings.limits, devices
        self._processes = Processes(settings.limits.tick)
        self._heartbeat = Heartbeat(settings.heartbeat) if settings.heartbeat else None
        paths = [settings.log] if settings.log else _output_files(root)
        self._logs = [LogSignal(path, settings.limits.stall) for path in paths]
        self._serving_since: float | None = None
        self._raised: dict[Hashable, float] = {}
        self._progressed = NEVER

    def sense(self, now: float, members: Mapping[int, procfs.Stat], sampled: bool) -> Observation:
        """`sampled` is whether a look has been under way since the last tick."""
        seen = Observation()
        working = now - self._progressed < _LAG_TICKS * self._limits.tick
        ranks = self._processes.sense(now, members, sampled, working, seen)
        self.front.sense(now, members, seen)
        gpus = self._devices.sense(now, members, lambda: self._processes.use_devices(now), seen)
        if self._heartbeat:
            self._heartbeat.sense(now, seen)
        else:
            seen.signals["heartbeat"] = "not asked for (--heartbeat)"
        for log in self._logs:
            log.sense(now, seen, counts_work=not seen.serving)
        seen.signals["log"] = self._logs[0].tail.fault if self._logs else _NO_LOG
        self._serving_since = (self._serving_since or now) if seen.serving else None
        seen.suspicions += [*self._unless_idle(now, ranks, seen), *gpus]
        seen.suspicions = list(map(self._with_loss, seen.suspicions))
        seen.recently_ran = self._recently_ran(now, seen)
        self._progressed = seen.progress.at
        return seen

    def close(self) -> None:
        self._processes.close()
        for log in self._logs:
            log.tail.close()

    def _recently_ran(self, now: float, seen: Observation) -> frozenset[int]:
        tick = self._limits.tick
        onset = min((s.since for s in seen.suspicions if s.pending), default=now)
        if self._serving_since is None or now - onset < _LAG_TICKS * tick:
            return frozenset()
        # At first sight, every thread seems to have run.
        return self._processes.ran_since(
            max(onset - _LAG_TICKS * tick, self._serving_since + tick / 2)
        )

    def _with_loss(self, suspicion: Suspicion) -> Suspicion:
        """An engine that stopped as one of the server's own first processes exited is dead."""
        if not suspicion.stands_alone or self._serving_since is None:
            return suspicion
        for pid, came, went in self._processes.losses:
            ticks_after = (went - suspicion.since) / self._limits.tick
            if came <= self._serving_since and -_LAG_TICKS < ticks_after < _EXIT_LAG_TICKS:
                phrase = f"{suspicion.pending} since pid {pid} exited"
                return suspicion._replace(scene=pid, pending=phrase, decisive=True)
        return suspicion

    def _unless_idle(
        self, now: float, ranks: list[Suspicion], seen: Observation
    ) -> Iterator[Suspicion]:
        """An idle server's ranks spin or sleep too. Those that always have need a client.

        Until it has shown progress they get one look without, as the hang may be older than we are.
        """
        raised, self._raised = self._raised, {}
        client = min((client.since for client in self.front.clients()), default=None)
        for suspicion in ranks:
            since = suspicion.since
            if self._serving_since is not None and since < self._serving_since + self._limits.stall:
                if not seen.progress.sign:
                    yield Suspicion(("from the start", suspicion.key), since, scene=True)
                # A client that gives up and leaves does not end the hang.
                earlier = raised.get(suspicion.key)
                if earlier is not None and earlier >= max(since, seen.progress.at):
                    since = earlier
                elif client is None:
                    continue
                else:
                    since = max(since, client, seen.progress.at)
                if now - since >= self._limits.stall / 2:
                    self._raised[suspicion.key] = since
            yield suspicion._replace(since=since)


def _output_files(pid: int) -> list[str]:
    """Standard error and output, where they are plain files."""
    paths = (f"/proc/{pid}/fd/{descriptor}" for descriptor in (2, 1))
    files = {os.path.realpath(path): path for path in paths if os.path.isfile(path)}
    return list(files.values())
