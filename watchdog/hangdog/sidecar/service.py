"""Acts on what the watcher finds: saves, logs, serves, posts and, if asked, kills."""

import resource
import socket
import time
import traceback
from collections import Counter
from contextlib import suppress

from hangdog.errors import HangdogError
from hangdog.model.report import FAILING_STATES, Report
from hangdog.sidecar import endpoints, kill
from hangdog.sidecar.incidents import Incidents
from hangdog.sidecar.journal import Journal, Level, entry
from hangdog.sidecar.narrator import Narrator, describe
from hangdog.sidecar.options import DEFAULT_LISTEN, Options
from hangdog.sidecar.senses import SIGNALS
from hangdog.sidecar.status import Status
from hangdog.sidecar.store import Store
from hangdog.sidecar.targets import Targets
from hangdog.sidecar.watcher import Fault, Notice, Recovered, Repeated, Stalled, Watcher

_TICKS_BETWEEN_FLUSHES = 10
# Seconds that we may take over our last words. A hang's webhook is worth more than a log line.
_LOG_PATIENCE, _WEBHOOK_PATIENCE = 0.5, 3.0


def open_listener(options: Options) -> socket.socket:
    """Raises OSError. With several watchdogs on one host, only the first has the default port."""
    if options.listen:
        return endpoints.listen(*options.listen)
    with suppress(OSError):
        return endpoints.listen(*DEFAULT_LISTEN)
    return endpoints.listen(DEFAULT_LISTEN[0], 0)


class Service:
    def __init__(self, targets: Targets, options: Options, journal: Journal) -> None:
        self.status = Status()
        self._options, self._journal = options, journal
        self._watcher = Watcher(targets, options.settings)
        self._narrator = Narrator(journal, options.settings.limits)
        store = Store(options.out, options.most_bytes)
        self._incidents = Incidents(store, lambda why: self._fail("save", why))
        self._webhook = None
        if options.webhook:
            from hangdog.sidecar.webhook import Webhook

            self._webhook = Webhook(options.webhook, lambda why: self._fail("webhook", why))
        self._latest: Stalled | None = None
        self._is_counted = self._is_killed = False
        self._stalls: Counter[str] = Counter()
        self._faults: Counter[str] = Counter()
        self._hangs = self._kills = 0
        self._next_flush = 0.0

    def run(self, listener: socket.socket | None) -> None:
        _allow_many_files()
        if listener:
            endpoints.Endpoints(listener, lambda: self.status)
        self._narrator.begin(listener, self._options)
        try:
            with self._watcher:
                while not self._watcher.ended:
                    self._step()
                    self._watcher.wait()
        finally:
            self._incidents.flush()
            if self._webhook:
                self._webhook.outbox.drain(_WEBHOOK_PATIENCE)
            self._journal.drain(_LOG_PATIENCE)

    def stop(self) -> None:
        """From any thread, or from a signal handler."""
        self._watcher.stop()

    def _step(self) -> None:
        try:
            for notice in self._watcher.step():
                self._handle(notice)
            self._publish()
            self._narrator.follow(self._watcher)
            if time.monotonic() >= self._next_flush:
                self._incidents.flush()
                pause = _TICKS_BETWEEN_FLUSHES * self._options.settings.limits.tick
                self._next_flush = time.monotonic() + pause
        except Exception as error:
            self._handle(Fault(error))
            self._publish()

    def _handle(self, notice: Notice) -> None:
        match notice:
            case Stalled():
                self._stalled(notice)
            case Repeated(signature):
                incident = self._incidents.repeat(signature)
                if incident and incident.state in FAILING_STATES:
                    self._stalls[incident.cause] += 1
            case Recovered(gone):
                incident = self._incidents.current
                self._incidents.end(recovered=not gone)
                self._latest, self._next_flush = None, 0
                self._publish()
                event = "ended" if gone else "recovered"
                self._journal.say("info", event, incident=incident and incident.id)
            case Fault(error):
                self._fail("internal", "".join(traceback.format_exception(error)))

    def _stalled(self, stall: Stalled) -> None:
        before, self._latest = None if stall.first else self._latest, stall
        saved = self._incidents.record(stall)
        if before is None:
            self._is_counted = self._is_killed = False
        if stall.report.state in FAILING_STATES and not self._is_counted:
            self._is_counted = True
            self._stalls[stall.report.findings[0].cause] += 1
        turned = stall.hung and not (before and before.hung)
        self._hangs += turned
        self._publish()
        same = before and (before.signature, before.report.state) == (
            stall.signature,
            stall.report.state,
        )
        if turned or not same:
            self._announce(stall.report, saved, turned)
        if stall.hung and self._options.kill and not self._is_killed:
            self._kill(stall.report, saved)

    def _announce(self, report: Report, saved: bool, is_hang: bool) -> None:
        incident = self._incidents.current
        assert incident
        fields = describe(report, incident, self._incidents.store.path(incident) if saved else None)
        if not is_hang:
            level: Level = "warning" if report.state in FAILING_STATES else "info"
            self._journal.say(level, "incident", **fields)
            return
        self._journal.say("error", "hang", **fields)
        if self._webhook:
            self._webhook.outbox.put(entry("error", "hang", **fields))

    def _kill(self, report: Report, saved: bool) -> None:
        if not saved:
            self._fail("kill", "the evidence is not on disk, so the server is left as it is")
            return
        try:
            doomed = kill.doomed(report, self._watcher.targets.roots)
            # If we are in the server's container, its end may be ours too.
            if self._webhook:
                self._webhook.outbox.drain(_WEBHOOK_PATIENCE)
            self._journal.say("warning", "kill", pids=list(doomed))
            self._journal.drain(_LOG_PATIENCE)
            self._is_killed = True
            kill.kill_all(doomed)
            self._kills += 1
        except HangdogError as error:
            self._fail("kill", str(error).replace("\n", ". "))

    def _fail(self, kind: str, message: str) -> None:
        self._faults[kind] += 1
        count = self._faults[kind]
        if count & (count - 1) == 0:  # the first, second, fourth: it may fail every tick
            self._journal.say("error", "error", kind=kind, message=message, count=count)

    def _publish(self) -> None:
        """Before any log line about a change, since whoever reads that may ask at once."""
        watcher, seen, stall = self._watcher, self._watcher.seen, self._watcher.stall
        report = self._latest.report if self._latest and stall else None
        if not watcher.targets.members:
            state = "waiting"
        elif report and (report.state in FAILING_STATES or not seen.phase):
            state = report.state
        elif None not in seen.signals.values():
            state = "unknown"  # nothing can be read
        else:
            state = "slow" if seen.phase else "starting" if seen.starting else "ok"
        incident = self._incidents.current
        self.status = Status(
            state=state,
            hung=bool(report and stall and stall.hung),
            cause=report.findings[0].cause if report else None,
            incident=incident.id if incident else None,
            stalled_for=time.monotonic() - stall.since if stall and state in FAILING_STATES else 0,
            server=watcher.server,
            processes=len(watcher.targets.members),
            phase=seen.phase,
            signals={name: seen.signals.get(name, "") is None for name in SIGNALS},
            looks=watcher.looks,
            stalls=self._stalls.copy(),
            hangs=self._hangs,
            kills=self._kills,
            faults=self._faults.copy(),
        )


def _allow_many_files() -> None:
    """One stays open for each of the server's threads."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
