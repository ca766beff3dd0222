"""The programs of tests/programs/locks, what each must show, and how to set its scene."""

import contextlib
import sys
from pathlib import Path
from typing import NamedTuple

from tests.support import PROGRAMS, build, running, wait_until

# futex, restart_syscall, wait4, waitid, fcntl, flock, read, write
BLOCKING_CALLS = {"202", "219", "61", "247", "72", "73", "0", "1"}


class Scene(NamedTuple):
    command: str  # the source file, the scenario and its arguments
    edges: str  # "a mutex b, b join a": waiter, kind, holders
    cause: str | None = None
    state: str = "deadlock"
    inferred: bool = False  # then it takes several samples to be sure

    def waits(self):
        edges = (edge.split() for edge in self.edges.split(", ") if edge)
        return {waiter: (kind, holders) for waiter, kind, *holders in edges}


CROSSED = "a mutex b, b mutex a"
MUTEX_TYPES = ["plain", "recursive", "errorcheck", "adaptive", "robust", "shared"]
BEHIND_WRITER = ", ".join(
    f"{name} rwlock holder" for name in ("reader", "writer", "timed-reader", "timed-writer")
)
RESTING = (
    "condvar condvar, timed-condvar condvar, semaphore semaphore, timed-semaphore semaphore, "
    "barrier barrier, futex futex, joiner join futex"
)

C_SCENES = [
    *(Scene(f"mutexes.c crossed {kind}", CROSSED, "lock-cycle") for kind in MUTEX_TYPES),
    Scene("mutexes.c crossed timed", CROSSED, "lock-cycle", "stall"),
    Scene("mutexes.c crossed robust-timed", CROSSED, "lock-cycle", "stall"),
    Scene("mutexes.c relock plain", "a mutex a", "lock-cycle"),
    Scene("mutexes.c held sleep inherit", "a mutex holder, b mutex holder", "lock-held", "stall"),
    Scene("mutexes.c holder_exited", "a mutex", "lock-abandoned"),
    Scene("mutexes.c main_exited", "a mutex", "lock-abandoned"),
    Scene("mutexes.c joins_its_waiter", "a join b, b mutex a", "lock-cycle"),
    Scene("mutexes.c retake", "a join b, b mutex a", "lock-cycle"),
    Scene("mutexes.c held sleep plain", "a mutex holder, b mutex holder", "lock-held", "stall"),
    Scene("mutexes.c behind_writer", BEHIND_WRITER, "lock-held", "stall"),
    Scene("mutexes.c behind_reader", "writer rwlock, next-writer rwlock", "lock-held", "stall"),
    Scene("mutexes.c upgrade", "a rwlock", "lock-cycle", inferred=True),
    Scene("mutexes.c read_twice", "reader rwlock, writer rwlock", "lock-cycle", inferred=True),
    Scene("mutexes.c rwlock_and_mutex", "a mutex reader, reader rwlock a", "lock-cycle"),
    Scene("mutexes.c through_reader", "a rwlock, b mutex a", "lock-cycle", "stall"),
    Scene("mutexes.c readers_crossed", "a rwlock, b rwlock", "lock-cycle", "stall"),
    Scene("mutexes.c handed_over unlock self", "a mutex a", "lock-held", "stall"),
    Scene("mutexes.c handed_over unlock exited", "a mutex", "lock-held", "stall"),
    Scene("mutexes.c handed_over try self", "a mutex a", "lock-cycle"),
    Scene("mutexes.c barrier_under_lock", "a mutex holder, holder barrier", "lock-held", "stall"),
    Scene("mutexes.c overwritten", "a mutex", "lock-abandoned", inferred=True),
    Scene("runtime.c once_crossed", "a once b, b once a", "lock-cycle", inferred=True),
    Scene("runtime.c stdio_crossed", "a mutex b, b stdio a", "lock-cycle"),
    Scene("runtime.c stdio_holder_exited", "a stdio", "lock-abandoned"),
    Scene("runtime.c malloc_in_handler", "a malloc a", "lock-cycle", inferred=True),
    Scene("runtime.c loader_crossed", "a mutex b, b loader a", "loader-lock"),
    Scene("runtime.c constructor_joins plugin.c", "a join b, b loader a", "loader-lock"),
    Scene("runtime.c idle_pool", RESTING, state="ok"),
    Scene("runtime.c look_alike", "a futex", state="ok"),
]

# The kernel sees these cycles and refuses the last wait. Old glibc then merely calls pause().
REFUSED_SCENES = [
    Scene("mutexes.c crossed inherit", CROSSED, "lock-cycle", inferred=True),
    Scene("mutexes.c relock inherit", "a mutex a", "lock-cycle", inferred=True),
]

PROCESS_SCENES = [
    Scene("processes.c shared_crossed", CROSSED, "lock-cycle"),
    Scene("processes.c shared_rwlock", "a waitpid b, b rwlock a", "lock-cycle"),
    Scene("processes.c shared_holder_died reaped", "a mutex", "lock-abandoned"),
    Scene("processes.c shared_holder_died zombie", "a mutex", "lock-abandoned"),
    Scene("processes.c held_over_fork", "a mutex, parent waitpid a", "lock-abandoned"),
    Scene("processes.c files_crossed flock", "a flock b, b flock a", "lock-cycle"),
    Scene("processes.c files_crossed ofd", "a fcntl b, b fcntl a", "lock-cycle"),
    Scene("processes.c file_twice", "a flock a", "lock-cycle"),
    Scene("processes.c range_and_child", "a waitpid b, b fcntl a", "lock-cycle"),
    Scene("processes.c file_and_mutex", "a mutex b, b flock a", "lock-cycle"),
    Scene("processes.c pipe_full wait", "a waitpid b, b pipe a", "lock-cycle", inferred=True),
    Scene("processes.c pipe_full read", "a pipe b, b pipe a", "lock-cycle", inferred=True),
]

CPP_SCENES = [
    Scene("wrappers.cpp ring", "a mutex b, b rwlock c, c join d, d mutex a", "lock-cycle"),
    Scene(
        "wrappers.cpp statics_crossed",
        "a static-init b, b static-init a",
        "lock-cycle",
        inferred=True,
    ),
    Scene("wrappers.cpp call_once_crossed", "a mutex b, b once a", "lock-cycle", inferred=True),
    Scene(
        "wrappers.cpp cxx20",
        "latch futex, semaphore futex, barrier futex, future futex, condvar condvar",
        state="ok",
    ),
]

PYTHON_SCENES = [
    Scene("interpreter.py gil_crossed", "a mutex b, b gil a", "gil-cycle"),
    Scene("interpreter.py gil_kept", "a gil holder", "gil-cycle", "stall"),
    Scene("interpreter.py rlocks_crossed", "a python-lock b, b python-lock a", "lock-cycle"),
    Scene("interpreter.py locks_crossed", "a python-lock, b python-lock", "lock-cycle", "stall"),
    Scene("interpreter.py relock", "a python-lock", "lock-cycle", "stall"),
    Scene("interpreter.py starved_pool", "a python-lock, b python-lock", "lock-cycle", "stall"),
    Scene("interpreter.py one_connection tcp", "b python-lock a", "lock-held", "stall"),
    Scene("interpreter.py rlock_over_fork", "a python-lock", "lock-abandoned"),
    Scene("interpreter.py lock_over_fork", "a python-lock", "lock-abandoned", inferred=True),
    Scene(
        "interpreter.py idle",
        "pool python-lock, queue python-lock, event python-lock, joiner python-lock",
        state="ok",
    ),
]


def command_of(text, *flags, python=sys.executable):
    source, *arguments = text.split()
    if source.endswith(".py"):
        return [python, PROGRAMS / "locks" / source, *arguments, library("native.c")]
    arguments = [library(word, *flags) if word.endswith(".c") else word for word in arguments]
    language = ["-std=c++20"] if source.endswith(".cpp") else []
    return [build(f"locks/{source}", *language, *flags, "-ldl", "-lrt"), *arguments]


def library(source, *flags):
    return build(f"locks/{source}", "-shared", "-fPIC", *flags, "-ldl")


def tasks_of(pid):
    """The name and the /proc folder of each thread of a process and its descendants."""
    for task in Path(f"/proc/{pid}/task").glob("*"):
        with contextlib.suppress(OSError):
            yield (task / "comm").read_text().strip(), task
            for child in (task / "children").read_text().split():
                yield from tasks_of(child)


def is_blocked(task):
    with contextlib.suppress(OSError):
        return (task / "syscall").read_text().split()[0] in BLOCKING_CALLS


def await_scene(pid, waits, threads=None):
    def is_set():
        found = list(tasks_of(pid))
        if threads not in (None, len(found)):
            return False
        tasks = dict(found)
        named = all(holder in tasks for _, holders in waits.values() for holder in holders)
        return named and all(name in tasks and is_blocked(tasks[name]) for name in waits)

    wait_until(is_set, f"these waits: {waits}")


@contextlib.contextmanager
def staged(scene, folder, *flags, before=(), threads=None, **options):
    """The scene's program, once its waiters have blocked and it has so many `threads`."""
    with running(*before, *command_of(scene.command, *flags, **options), cwd=folder) as process:
        await_scene(process.pid, scene.waits(), threads)
        yield process


def waits_of(report, among=None):
    """The report's edges by thread name, in the form of Scene.waits. `among` is a set of tids."""
    threads = {thread["id"]: thread for thread in report["threads"]}
    return {
        threads[wait["waiter"]]["name"]: (
            wait["kind"],
            [threads[holder]["name"] for holder in wait["holders"]],
        )
        for wait in report["waits"]
        if among is None or threads[wait["waiter"]]["tid"] in among
    }


def wait_of(report, name):
    (thread,) = (thread["id"] for thread in report["threads"] if thread["name"] == name)
    return next(wait for wait in report["waits"] if wait["waiter"] == thread)


def names(report, ids):
    return sorted(thread["name"] for thread in report["threads"] if thread["id"] in ids)


def check_edges(scene, found):
    assert {name: found.get(name) for name in scene.waits()} == scene.waits(), scene.command


def check(scene, report):
    check_edges(scene, waits_of(report))
    causes = [finding["cause"] for finding in report["findings"]]
    assert (report["state"], causes) == (scene.state, [scene.cause] if scene.cause else [])


def samples_for(scene):
    """The fewest that settle it."""
    return 2 if scene.inferred or scene.state == "stall" else 1
