"""Puts into the log what is watched, which signals are live, and each report."""

import os
import socket
import time

from hangdog.model.report import Report
from hangdog.sidecar.journal import Journal
from hangdog.sidecar.options import DEFAULT_LISTEN, Options
from hangdog.sidecar.settings import Limits
from hangdog.sidecar.store import Incident
from hangdog.sidecar.suspicion import NEVER
from hangdog.sidecar.watcher import Watcher

# Container runtimes split a line at 16 kB, and a report's first lines say the most.
_LONGEST_REPORT = 12_000
# In multiples of --stall, between lines about something that keeps changing.
_SIGNALS_PAUSE, _PHASE_PAUSE = 0.4, 6
_LONGEST_SIGNALS_PAUSE = 120


class Narrator:
    def __init__(self, journal: Journal, limits: Limits) -> None:
        self._journal, self._stall = journal, limits.stall
        self._subject: object = None
        self._signals: dict[str, str | None] = {}
        self._signals_pause, self._signals_at = _SIGNALS_PAUSE, NEVER
        self._phase: tuple[str | None, float] = None, NEVER

    def begin(self, listener: socket.socket | None, options: Options) -> None:
        address = None
        if listener:
            host, port = listener.getsockname()[:2]
            address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
            if not options.listen and port != DEFAULT_LISTEN[1]:
                message = f"port {DEFAULT_LISTEN[1]} is taken, so we listen on {address}"
                self._journal.say("warning", "listen", message=message)
        out = os.path.abspath(options.out)
        self._journal.say("info", "start", pid=os.getpid(), listen=address, out=out)

    def follow(self, watcher: Watcher) -> None:
        now, roots = time.monotonic(), list(watcher.targets.roots)
        if self._subject != (subject := (roots, watcher.server)):
            self._subject, self._signals_pause = subject, _SIGNALS_PAUSE
            if roots:
                self._journal.say("info", "watching", pids=roots, server=watcher.server)
            elif not watcher.ended:
                self._journal.say("info", "waiting", message="no process matches")
        signals = watcher.seen.signals
        due = now >= self._signals_at + self._signals_pause * self._stall
        if signals and signals != self._signals and due:
            self._signals, self._signals_at = signals, now
            self._signals_pause = min(1.5 * self._signals_pause, _LONGEST_SIGNALS_PAUSE)
            live = [name for name, why in signals.items() if why is None]
            off = {name: why for name, why in signals.items() if why}
            self._journal.say(
                "warning" if "locks" in off else "info", "signals", live=live, off=off
            )
        name, said_at = self._phase
        phase = watcher.seen.phase
        if phase and (phase.name != name or now >= said_at + _PHASE_PAUSE * self._stall):
            self._phase = phase.name, now
            self._journal.say("info", "phase", state="slow", **phase._asdict())


def describe(report: Report, incident: Incident, folder: str | None) -> dict[str, object]:
    """The fields of a log line or a webhook. A pod's disk dies with it, so they hold the report."""
    from hangdog.render.text import to_text

    finding, text = report.findings[0], to_text(report)
    if len(text) > _LONGEST_REPORT:
        text = text[:_LONGEST_REPORT].rpartition("\n")[0] + "\n… the rest is in report.txt\n"
    host = os.uname().nodename
    return {
        "text": f"{report.state} on {host}: {finding.summary}",
        "host": host,
        "state": report.state,
        "cause": finding.cause,
        "ranks": finding.ranks,
        "signature": incident.signature,
        "incident": incident.id,
        "count": incident.count,
        "folder": folder,
        "report": text,
    }
