"""Reads a report as an operator must: is the server stuck, and would a restart help? Pure."""

from collections.abc import Callable, Collection
from itertools import pairwise

from msgspec.structs import replace

from hangdog.diagnosis.frames import in_driver
from hangdog.diagnosis.signs import sign_of
from hangdog.model.report import Cause, Finding, Report
from hangdog.model.snapshot import Snapshot
from hangdog.model.threads import Thread
from hangdog.model.waits import PROCESS_WAITS, THREAD_LOCKS
from hangdog.sidecar.machine import Look, Verdict

# A thread that is seen in different places with this share of a core is at work.
WORKING_SHARE = 0.05
# So is one that is always seen in the same pause, with more than polling takes.
PAUSING_SHARE = 0.15
_CYCLES = ("lock-cycle", "gil-cycle", "loader-lock")
# With these, whatever is waited for may well be on another host.
_ELSEWHERE = ("bootstrap-network", "input-starvation")
_AMONG_RANKS = ("no-progress", "gpu-kernel-stuck", "cuda-launch-blocking")
# Idle ranks wait in these for the first rank to hand out work.
_HANDING_OUT = ("broadcast", "recv", "barrier", "a collective")
_JOB_SIZES = ("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "RANK_SIZE", "PADDLE_TRAINERS_NUM")
_NODE_COUNTS = ("--nnodes", "--num-nodes")
_UNDECIDED = (
    "Flat counters alone cannot tell a hang from a long request, a paused engine or a stale "
    "gauge. A canary request (--canary) or a heartbeat file (--heartbeat) can."
)
_AT_WORK = "Some threads are at work, so this may be one long request."
_UNSEEN = "No stack could be read, so nothing shows that it is stuck."
_LOGGER = "No request is known to wait for it: the server may only have lost its log."
_REMOTE = "The wait may be for another host, so /healthz stays 200."


class Judge:
    def __init__(
        self,
        look: Look,
        first_sample: Snapshot,
        on_network: Collection[int],  # tids that sleep on a connection to another service
        owed_to_counters: Collection[Cause],
        serving: bool,
    ) -> None:
        self._look, self._on_network, self._serving = look, on_network, serving
        self._owed_to_counters = owed_to_counters
        self._cpu_before = {thread.id: thread.cpu_ns for thread in first_sample.threads}

    def weigh(self, report: Report) -> tuple[Report, Verdict]:
        self._report, self._threads = report, {thread.id: thread for thread in report.threads}
        kept = [self._tempered(f) for f in report.findings if not self._is_harmless(f)]
        if not kept:
            readable = report.state != "unknown" or self._has_stacks()
            return report, Verdict(clears=readable and not self._look.advancing)
        stuck = [finding for finding in kept if self._is_stuck(finding)]
        local = [finding for finding in stuck if not self._is_remote(finding)]
        deadlock = any(finding.state == "deadlock" for finding in local)
        slow = any(f.state == "slow" and f.cause != "lock-held" and f.threads for f in kept)
        verdict = Verdict(
            signature=report.signature
            if kept[0].cause == report.findings[0].cause
            else kept[0].cause,
            stuck=deadlock or (bool(local) and not slow),
            deadlock=deadlock,
            cycle=any(map(self._is_observed_cycle, local)),
            clears=not stuck and not self._busy(lambda t: t.motion in ("moving", "spinning")),
        )
        notes = report.notes + [_REMOTE] * bool(stuck and not local)
        return replace(report, state=kept[0].state, findings=kept, notes=notes), verdict

    def _is_harmless(self, finding: Finding) -> bool:
        if self._look.advancing and finding.state not in ("deadlock", "failed"):
            return True
        waits = [wait for wait in self._report.waits if wait.waiter in finding.victims]
        if finding.cause == "lock-held":
            held = [wait for wait in waits if wait.kind in THREAD_LOCKS | PROCESS_WAITS]
            tids = {self._threads[wait.waiter].tid for wait in held if wait.kind != "waitpid"}
            return bool(tids) and tids <= self._look.excused
        if finding.cause == "collective-missing-rank" and self._serving and not self._look.pending:
            calls = {wait.resource for wait in waits if wait.kind == "collective"}
            on_gpu = any(in_driver(self._threads[victim]) for victim in finding.victims)
            return bool(calls) and calls <= set(_HANDING_OUT) and not on_gpu
        return False

    def _tempered(self, finding: Finding) -> Finding:
        if doubt := self._doubt(finding):
            return replace(finding, state="unknown", details=[*finding.details, doubt])
        # A thread that was caught answering a health check, with next to no CPU time, is no work.
        decisive = _is_signalled(finding) and any(s.decisive for s in self._look.pending)
        return replace(finding, state="stall") if decisive else finding

    def _doubt(self, finding: Finding) -> str | None:
        if _is_signalled(finding) and self._may_be_at_work():
            return _AT_WORK
        if _has_unseen_holder(finding) and self._holder_may_work(finding):
            return _AT_WORK
        if finding.state == "stall" and finding.cause in self._owed_to_counters:
            return _UNDECIDED
        if _is_signalled(finding) and not self._has_stacks():
            return _UNSEEN
        return _LOGGER if self._is_blocked_logger(finding) else None

    def _may_be_at_work(self) -> bool:
        """A tight loop may be a long kernel on the CPU, unless a heartbeat was promised."""
        if any(s.decisive and s.stands_alone for s in self._look.pending):
            return False  # it is the other engines that work
        promised = any(suspicion.key == "heartbeat" for suspicion in self._look.due)
        motions = ("moving",) if promised else ("moving", "spinning")
        on_gpu = any(t.motion == "moving" and in_driver(t) for t in self._report.threads)
        active = (t for t in self._report.threads if t.motion == "polling" and not promised)
        pauses = any(self._share(thread) > PAUSING_SHARE for thread in active)
        return on_gpu or pauses or self._busy(lambda t: t.motion in motions and not _idles(t))

    def _holder_may_work(self, finding: Finding) -> bool:
        """Work with pauses in it is most often sampled asleep, so CPU time decides."""
        if not any(suspicion.stands_alone for suspicion in self._look.pending):
            return self._may_be_at_work() or self._busy(lambda t: t.motion == "polling")
        own = {self._threads[victim].process for victim in finding.victims}
        return self._busy(lambda thread: thread.process in own)

    def _is_blocked_logger(self, finding: Finding) -> bool:
        calls = {self._threads[thread].syscall for thread in finding.threads}
        writes = finding.cause == "lock-held" and not calls.isdisjoint(("write", "writev"))
        lives = self._serving or self._busy(lambda thread: thread.motion == "moving")
        return writes and lives and not self._look.pending

    def _is_stuck(self, finding: Finding) -> bool:
        if finding.cause == "peer-lost" and finding.victims:
            return True
        # What only a log says is no sample of the threads.
        shown = finding.threads or finding.victims or _is_signalled(finding)
        return finding.state in ("deadlock", "stall") and bool(shown)

    def _is_remote(self, finding: Finding) -> bool:
        if finding.state == "deadlock":
            return False
        if finding.cause in _ELSEWHERE:
            return True
        if finding.victims and finding.cause in _AMONG_RANKS:
            return self._spans_hosts()
        if finding.cause == "no-progress" or _has_unseen_holder(finding):
            return bool(self._on_network)
        return any(
            thread.tid in self._on_network or "nfs" in kernel or kernel.startswith("rpc_")
            for thread in map(self._threads.__getitem__, finding.threads)
            for kernel in [thread.kernel_function or ""]
        )

    def _spans_hosts(self) -> bool:
        ranks = len({thread.rank for thread in self._report.threads} - {None})
        for process in self._report.processes:
            sizes = (process.environment.get(name, "") for name in _JOB_SIZES)
            if any(size.isdecimal() and int(size[:9]) > max(ranks, 1) for size in sizes):
                return True
            words = " ".join(process.command).replace("=", " ").split()
            if any(a in _NODE_COUNTS and b != "1" for a, b in pairwise(words)):
                return True
        return False

    def _is_observed_cycle(self, finding: Finding) -> bool:
        if finding.cause not in _CYCLES or finding.state != "deadlock":
            return False
        edges = [wait for wait in self._report.waits if wait.waiter in finding.threads]
        sure = all(
            wait.evidence == "observed" and wait.confirmed and wait.holders and not wait.timed
            for wait in edges
        )
        return finding.evidence == "observed" and bool(edges) and sure

    def _busy(self, chosen: Callable[[Thread], bool]) -> bool:
        return sum(map(self._share, filter(chosen, self._report.threads))) > WORKING_SHARE

    def _share(self, thread: Thread) -> float:
        used = (thread.cpu_ns or 0) - (self._cpu_before.get(thread.id) or 0)
        return used / 1e9 / (self._report.span or 1)

    def _has_stacks(self) -> bool:
        return any(thread.frames or thread.python_frames for thread in self._report.threads)


def _is_signalled(finding: Finding) -> bool:
    """It blames no thread, and rests on the server's own signals."""
    return finding.cause == "no-progress" and finding.evidence == "inferred" and not finding.victims


def _has_unseen_holder(finding: Finding) -> bool:
    """Any thread may hold the lock, so what the others do must decide."""
    return finding.cause == "lock-held" and finding.evidence == "inferred" and not finding.threads


def _idles(thread: Thread) -> bool:
    sign = sign_of(thread)
    return sign is not None and sign.activity in ("idle", "helper")
