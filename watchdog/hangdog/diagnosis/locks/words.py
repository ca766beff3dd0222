"""A path through the wait graph, as the lines of a finding."""

from collections.abc import Iterable, Sequence

from hangdog.diagnosis.case import ENDING_WAITS, Case
from hangdog.diagnosis.frames import caller
from hangdog.model.report import Cause, Link
from hangdog.model.waits import PROCESS_WAITS, Evidence, Wait

MOST_LINKS = 8

NOUNS = {
    "mutex": "mutex {}",
    "rwlock": "rwlock {}",
    "once": "once flag {}",
    "static-init": "the guard {} of a C++ static",
    "stdio": "the lock {} of a stdio stream",
    "malloc": "malloc's lock {}",
    "loader": "the dynamic loader's lock",
    "gil": "the GIL",
    "python-lock": "Python lock {}",
    "flock": "the flock on {}",
    "fcntl": "an fcntl lock on {}",
    "join": "a thread to end",
    "waitpid": "a child to end",
    "pipe": "{}",
}


# The same where a paste shows no address or path.
UNPLACED = {
    "mutex": "a mutex",
    "rwlock": "an rwlock",
    "once": "a once flag",
    "static-init": "the guard of a C++ static",
    "stdio": "the lock of a stdio stream",
    "malloc": "malloc's lock",
    "python-lock": "a Python lock",
    "flock": "an flock",
    "fcntl": "an fcntl lock",
    "pipe": "a pipe",
}


def noun(wait: Wait) -> str:
    text = NOUNS[wait.kind]
    return text.format(wait.resource) if wait.resource else UNPLACED.get(wait.kind, text)


def cause_of(path: Iterable[Wait], otherwise: Cause) -> Cause:
    kinds = {wait.kind for wait in path}
    return "loader-lock" if "loader" in kinds else "gil-cycle" if "gil" in kinds else otherwise


def evidence_of(path: Iterable[Wait]) -> Evidence:
    return "inferred" if any(wait.evidence == "inferred" for wait in path) else "observed"


def reasons(case: Case, path: Iterable[Wait]) -> list[str]:
    """Why each inferred holder is taken for one."""
    return [
        f"{case.label(*wait.holders)} is taken to hold {noun(wait)}: {wait.reason}"
        for wait in path
        if wait.evidence == "inferred" and wait.holders and wait.reason
    ]


def waiting(case: Case, queue: Sequence[Wait]) -> str:
    """Such as "wait to write-lock rwlock 0x5570 in flush"."""
    first = queue[0]
    modes = {wait.mode for wait in queue}
    action = "for"
    if first.kind in ("rwlock", "pipe") and len(modes) == 1 and first.mode:
        action = f"to {first.mode}" + ("-lock" if first.kind == "rwlock" else "")
    places = {caller(case.threads[wait.waiter]) for wait in queue[:MOST_LINKS]}
    place = f" in {where}" if len(places) == 1 and (where := places.pop()) else ""
    timeout = ", with a timeout" if all(wait.timed for wait in queue) else ""
    return f"{'wait' if len(queue) > 1 else 'waits'} {action} {noun(first)}{place}{timeout}"


def holder(case: Case, wait: Wait, thread: str) -> str:
    """The subject of the line under `wait`, such as "held by rank-2"."""
    label = case.label(thread)
    if wait.kind in ENDING_WAITS:
        return f"namely {label}"
    if wait.kind in PROCESS_WAITS and len(case.threads_of[case.threads[thread].process]) > 1:
        label = f"the process of {label}"
    return f"whose other end is with {label}" if wait.kind == "pipe" else f"held by {label}"


def chain(case: Case, queue: Sequence[Wait], path: Sequence[Wait], end: Link) -> list[Link]:
    """`queue` waits for the first of `path`, each of those for the next, the last for `end`."""
    first = queue[0]
    links = [Link(case.label(*(w.waiter for w in queue)), waiting(case, queue), first.evidence)]
    for before, wait in zip([first, *path], path[:MOST_LINKS], strict=False):
        subject = holder(case, before, wait.waiter)
        evidence = evidence_of([before, wait])
        links.append(Link(subject, waiting(case, [wait]), evidence, len(links)))
    if hidden := len(path[MOST_LINKS:]):
        links.append(Link(f"and so on through {hidden} more", depth=len(links)))
    end.depth = len(links)
    return [*links, end]


def behind(case: Case, victims: Sequence[str]) -> list[str]:
    return [f"Waiting behind: {case.label(*victims)}"] if victims else []
