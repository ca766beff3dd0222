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
from hangdog.sidecar.suspicion import Observation, Suspicion

SIGNALS = ("locks", "metrics", "sockets", "devices", "log", "canary", "heartbeat")
_NO_LOG = "its output goes to no file; --log names one"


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

    def sense(self, now: float, members: Mapping[int, procfs.Stat], sampled: bool) -> Observation:
        """`sampled` is whether a look has been under way since the last tick."""
        seen = Observation()
        ranks = self._processes.sense(now, members, sampled, seen)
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
        return seen

    def close(self) -> None:
        self._processes.close()
        for log in self._logs:
            log.tail.close()

    def _unless_idle(
        self, now: float, ranks: list[Suspicion], seen: Observation
    ) -> Iterator[Suspicion]:
        """An idle server's ranks spin or sleep too. Those that always have need a client."""
        raised, self._raised = self._raised, {}
        client = min((client.since for client in self.front.clients()), default=None)
        for suspicion in ranks:
            since = suspicion.since
            if self._serving_since is not None and since < self._serving_since + self._limits.stall:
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
