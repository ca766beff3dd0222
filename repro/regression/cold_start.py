"""One cold start of the user's own command, under the sidecar's watching loop."""

import contextlib
import time

from hangdog.capture import access
from hangdog.capture.tree import Tree
from hangdog.errors import HangdogError
from hangdog.model.report import Report
from hangdog.sidecar.settings import Limits
from hangdog.sidecar.settings import Settings as WatchSettings
from hangdog.sidecar.targets import Targets
from hangdog.sidecar.watcher import Fault, Stalled, Watcher
from repro.aftermath import manner_of_exit
from repro.drivers import simulated_machine
from repro.regression.host import Host
from repro.regression.kept import Kept
from repro.regression.model import Record
from repro.regression.probe import Probe
from repro.regression.settings import Settings
from repro.trial import Outcome, notes_for
from repro.watch import PATIENCE_SECONDS

TIMEOUT_SECONDS = 3600.0  # past the time that the sidecar grants a server to start
LAST_SERVER_SECONDS = 5.0  # for that of a killed run, or in a container, to finish stopping
_STALL_SECONDS = 1.5
_POLL_SECONDS = 0.02
_PARTING_SECONDS = 0.2  # for helpers that end when their parent has
_LEFT_BEHIND = "it left processes running, which were ended unjudged; a daemon needs --probe"


def cold_start(settings: Settings, host: Host, record: Record) -> Report | None:
    """Fills in the record, and gives the report of a hang."""
    assert settings.command
    began, timeout = time.monotonic(), settings.timeout or TIMEOUT_SECONDS
    with contextlib.ExitStack() as stack:
        variables: dict[str, str] = {}
        probe = None
        if settings.driver != "real":
            variables = stack.enter_context(simulated_machine(settings.driver, host.gpus))
        if settings.probe:
            probe = Probe(settings.probe, variables, timeout)
            stack.callback(probe.close)
            _refuse_an_early_success(probe)
        command = stack.enter_context(Kept(settings.command, variables))
        started = time.monotonic()
        access.check(command.keeper_pid)
        watching = WatchSettings(_limits(settings), device_environment=variables)
        watcher = stack.enter_context(Watcher(_Children(command.keeper_pid), watching))
        attempt = _Attempt(command, probe, watcher, settings)
        record.outcome, record.detail = attempt.follow(timeout)
        if record.outcome == "clean":
            record.startup = round(time.monotonic() - started, 4)
            if not probe and not command.is_gone(_PARTING_SECONDS):
                record.detail = _LEFT_BEHIND
    record.total = round(time.monotonic() - began, 4)
    if record.outcome == "hang" and attempt.report:
        attempt.report.notes[:0] = notes_for(settings.driver, one_gpu=False)
        return attempt.report
    return None


def _limits(settings: Settings) -> Limits:
    if (limit := settings.fail_after) is None:
        return Limits(stall=_STALL_SECONDS)
    return Limits(stall=min(_STALL_SECONDS, limit), fail_after=limit, startup_timeout=limit)


def _refuse_an_early_success(probe: Probe) -> None:
    deadline = time.monotonic() + LAST_SERVER_SECONDS
    while probe.succeeds_now():
        if time.monotonic() >= deadline:
            raise HangdogError(
                "the probe succeeds before the command has started, so it would prove nothing",
                "Stop the server that answers it, or probe something that only a new one can do.",
            )


class _Children(Targets):
    """The command, and the daemons that the keeper has adopted from it."""

    def __init__(self, keeper: int) -> None:
        super().__init__()
        self._keeper, self._family = keeper, Tree([keeper])

    def refresh(self) -> None:
        family = self._family.members().items()
        self.roots = {pid: stat.started for pid, stat in family if stat.parent == self._keeper}
        super().refresh()


class _Attempt:
    def __init__(self, command: Kept, probe: Probe | None, watcher: Watcher, settings: Settings):
        self.report: Report | None = None  # of the stall that is going on
        self._command, self._probe, self._watcher = command, probe, watcher
        self._deadlock_limit = settings.fail_after or PATIENCE_SECONDS
        self._fault = ""

    def follow(self, timeout: float) -> tuple[Outcome, str]:
        deadline = time.monotonic() + timeout
        while (status := self._ending()) is None:
            if self._probe and self._probe.has_succeeded():
                return "clean", ""
            if verdict := self._watch():
                return verdict
            if time.monotonic() >= deadline:
                return "inconclusive", f"not done after {timeout:g} s, and {self._doubt()}"
        if status == 0 and (not self._probe or self._probe.succeeds_now()):
            return "clean", ""
        early = " before its probe succeeded" * bool(self._probe)
        text = f"the command {manner_of_exit(status)}{early}\n{self._command.last_output()}"
        return "error", text.strip()

    def _ending(self) -> int | None:
        """The exit status. A launcher may leave a daemon to answer the probe."""
        status = self._command.exit_status(_POLL_SECONDS)
        is_daemon = status == 0 and self._probe and not self._command.is_gone(_POLL_SECONDS)
        return None if is_daemon else status

    def _watch(self) -> tuple[Outcome, str] | None:
        for notice in self._watcher.step():
            if isinstance(notice, Stalled):
                self.report = notice.report
            elif isinstance(notice, Fault):
                self._fault = f"the watchdog failed: {notice.error!r}"
        if not (stall := self._watcher.stall) or not self.report:
            self.report = None
            return None
        if faults := [f.summary for f in self.report.findings if f.cause == "gpu-fault"]:
            return "error", f"the watchdog says: {faults[0]}"
        # A verdict here restarts nobody's server, so a deadlock gets the harness's patience.
        lasting = stall.stuck_looks > 1 and time.monotonic() - stall.since >= self._deadlock_limit
        return ("hang", "") if stall.hung or (stall.deadlock and lasting) else None

    def _doubt(self) -> str:
        if self.report and self.report.findings:
            verdict = f"{self.report.state}: {self.report.findings[0].summary}"
            early = "; --fail-after sets when that is a hang" * (self.report.state == "stall")
            return f"the watchdog says {verdict}{early}"
        hint = "the probe never succeeded" if self._probe else "a server needs --probe"
        return self._fault or f"the watchdog saw no hang; {hint}"
