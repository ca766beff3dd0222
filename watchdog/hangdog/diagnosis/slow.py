"""Stacks that show a long step and not a hang: a compile, a load, a wait for data or a build."""

from collections import defaultdict
from collections.abc import Iterator

from hangdog.diagnosis.case import Case, doing, if_lasting
from hangdog.diagnosis.frames import in_driver
from hangdog.diagnosis.signs import COMPILERS, sign_of
from hangdog.model.report import Cause, Finding, Link, State
from hangdog.model.threads import Thread

ADVICE: dict[Cause, list[str]] = {
    "compiling": [
        "Wait: a compiler is at work, and the other ranks wait for it.",
        "Keep the caches between runs (TRITON_CACHE_DIR, TORCHINDUCTOR_CACHE_DIR, "
        "TORCH_EXTENSIONS_DIR, CUDA_CACHE_PATH), or compile before serving.",
        "If the compile outlasts a collective's timeout, raise that timeout.",
    ],
    "warming-up": ["Wait, and give start-up probes the time that loading and warm-up take."],
    "jit-file-lock": [
        "If no build is running on any node that shares the cache, delete torch's `lock` file in "
        "the extension's build folder: it outlives a killed builder.",
        "A `filelock` lock dies with its holder, so do not delete it. Find the holder: lslocks",
        "Give each job a cache folder of its own, or build before the job starts.",
    ],
    "input-starvation": [
        "Read the stacks of the data loader's workers: they show what the data waits for.",
        "Run with no workers (num_workers=0) to see the same wait in the main process.",
        "Check the storage, and that /dev/shm is not full.",
    ],
}
SUMMARIES: dict[Cause, str] = {
    "compiling": "compiling",
    "warming-up": "loading or warming up",
    "jit-file-lock": "waiting for a build's lock file",
    "input-starvation": "waiting for input data",
}
MOST_LINKS = 6
WAITS_FOR_CHILD = ("wait4", "waitid", "read", "poll")


def find(case: Case) -> Iterator[Finding]:
    found: dict[str, list[Thread]] = defaultdict(list)
    for thread in case.snapshot.threads:
        if thread.id not in case.explained and (sign := sign_of(thread)):
            found[sign.activity].append(thread)
    compilers = _busy_compilers(case)
    # Asleep in a compiler's frames with no compiler running is a hang like any other.
    compiling = [t for t in found["compiling"] if compilers or _at_work(case, t)]
    if compilers or compiling:
        starters = _starters(case, compilers)
        threads = list({t.id: t for t in compiling + starters + compilers}.values())
        yield _finding(case, "compiling", "slow", threads, behind=found["build-lock"])
    elif waiting := [thread for thread in found["build-lock"] if thread.motion != "moving"]:
        yield _finding(case, "jit-file-lock", if_lasting("stall", waiting), waiting)
    if loading := [t for t in found["loading"] if _at_work(case, t) and _past_spinning(t)]:
        yield _finding(case, "warming-up", "slow", loading)
    if starved := [t for t in found["data"] if t.motion != "moving" and t.state != "running"]:
        state: State = "slow" if _feeders_work(case, starved) else "stall"
        yield _finding(case, "input-starvation", if_lasting(state, starved), starved)


def _at_work(case: Case, thread: Thread) -> bool:
    if thread.motion:
        return thread.motion in ("moving", "spinning")
    return thread.id not in case.wait_of and (thread.state != "sleeping" or not thread.frames)


def _past_spinning(thread: Thread) -> bool:
    """A warm-up is where most hangs happen, and a thread that hangs in CUDA spins."""
    return thread.motion == "moving" if thread.motion else not in_driver(thread)


def _busy_compilers(case: Case) -> list[Thread]:
    return [
        thread
        for process in case.snapshot.processes
        if process.name in COMPILERS
        for thread in case.threads_of[process.id]
        if thread.state == "running" or thread.motion in ("moving", "spinning")
    ]


def _starters(case: Case, compilers: list[Thread]) -> list[Thread]:
    """The threads above each compiler that wait for it to end, outermost first."""
    starters: list[Thread] = []
    for compiler in compilers:
        process = case.processes[compiler.process]
        while parent := case.processes.get(process.parent or ""):
            if parent.rank != process.rank:
                break
            threads = case.threads_of[parent.id]
            starters += [t for t in threads if _waits_for_child(t, alone=len(threads) == 1)]
            process = parent
    return starters[::-1]


def _waits_for_child(thread: Thread, *, alone: bool) -> bool:
    if thread.python_frames:
        return any((frame.file or "").endswith("subprocess.py") for frame in thread.python_frames)
    return thread.syscall in (WAITS_FOR_CHILD if alone else WAITS_FOR_CHILD[:2])


def _feeders_work(case: Case, starved: list[Thread]) -> bool:
    processes = {p for thread in starved for p in case.family_tree(thread.process)}
    motions = (thread.motion for process in processes for thread in case.threads_of[process])
    return any(motion in ("moving", "spinning") for motion in motions)


def _finding(
    case: Case,
    cause: Cause,
    state: State,
    threads: list[Thread],
    behind: list[Thread] | None = None,
) -> Finding:
    ids = [thread.id for thread in threads]
    waiting = [thread.id for thread in behind or ()]
    places: dict[str, list[str]] = defaultdict(list)
    for thread in threads:
        places[doing(thread)].append(thread.id)
    chain = [Link(case.label(*group), place, "observed") for place, group in places.items()]
    del chain[MOST_LINKS:]
    victims = waiting + case.behind(ids + waiting)
    if victims:
        chain.append(Link(f"waited for by {case.label(*victims)}", "", "inferred", 1))
    return Finding(
        cause=cause,
        state=state,
        evidence="inferred",
        summary=f"{case.who(*ids)}: {SUMMARIES[cause]}",
        chain=chain,
        advice=ADVICE[cause],
        threads=ids,
        ranks=case.ranks(ids),
        victims=victims,
    )
