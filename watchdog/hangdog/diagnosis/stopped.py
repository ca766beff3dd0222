"""A process that is stopped or frozen, or a thread that is stuck in the kernel."""

from collections.abc import Iterator

from hangdog.diagnosis.case import DOING, Case, doing
from hangdog.model.report import Finding, Link
from hangdog.model.threads import Thread

ADVICE = {
    "stopped": [
        "Resume it: kill -CONT {pid}",
        "Find what stopped it: Ctrl-Z, a background read from the terminal, a scheduler's "
        "suspend, or a stack dumper that was killed while attached.",
    ],
    "traced": [
        "Let it continue in the debugger, or detach: grep TracerPid /proc/{pid}/status names it."
    ],
    "frozen": [
        "Thaw its cgroup: docker unpause, systemctl thaw, or 0 into its cgroup.freeze "
        "(/proc/{pid}/cgroup names it)."
    ],
    "blocked": [
        "See what it waits for: sudo cat /proc/{pid}/task/{tid}/stack",
        "Look in dmesg for an Xid, a hung task, or a file server or disk that does not answer.",
        "Killing may not end it. Restore the mount or the device first.",
    ],
}


def find(case: Case) -> Iterator[Finding]:
    for threads in case.threads_of.values():
        for state in ADVICE:
            halted = [t for t in threads if t.state == state and _lasts(case, t)]
            if halted:
                yield _finding(case, state, halted)


def _lasts(case: Case, thread: Thread) -> bool:
    if thread.state in ("stopped", "frozen"):
        return case.snapshot.source != "core"  # whoever wrote the core stopped it
    # A healthy thread is briefly in these states whenever it reads a disk or is traced.
    return thread.motion == "still"


def _finding(case: Case, state: str, halted: list[Thread]) -> Finding:
    first = halted[0]
    ids = [thread.id for thread in halted]
    victims = case.behind(ids)
    if state == "blocked":
        subject = case.label(*ids)
        detail = doing(first) + (f" ({first.kernel_function})" if first.kernel_function else "")
    else:
        subject = f"pid {first.pid}" + ("" if first.rank is None else f" (rank {first.rank})")
        detail = DOING[state]
    chain = [Link(subject, detail, "observed")]
    if victims:
        chain = [
            Link(case.label(*victims), "waiting", "observed"),
            Link(f"for {subject}", detail, "observed", 1),
        ]
    return Finding(
        cause="process-stopped",
        state="stall",
        evidence="observed",
        summary=f"{subject}: {detail}",
        chain=chain,
        advice=[line.format(pid=first.pid, tid=first.tid) for line in ADVICE[state]],
        threads=ids,
        ranks=case.ranks(ids),
        victims=victims,
    )
