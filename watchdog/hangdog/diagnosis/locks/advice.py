"""What to try, by the shape of the hang and by the kinds of lock in it."""

from collections.abc import Iterable

from hangdog.model.waits import Wait

ORDER = [
    "Take these locks in one order everywhere, or together (std::scoped_lock); the stacks below "
    "show where each thread asks for its second.",
    "To catch wrong orders before they hang, run the tests under -fsanitize=thread.",
]
SELF = [
    "Look up the thread's stack for the call that took the lock first: a callback, a signal "
    "handler, or an earlier return that skipped the unlock.",
    "While you look, PTHREAD_MUTEX_ERRORCHECK turns a second lock into EDEADLK.",
]
EXITED = [
    "Find how the holder left without unlocking: an early return, an exception, pthread_exit or "
    "pthread_cancel. Unlock in a destructor or a clean-up handler.",
]
EXITED_SHARED = [
    "Make a mutex that processes share robust (pthread_mutexattr_setrobust) and handle EOWNERDEAD.",
    "Find why the holder died (dmesg shows the OOM killer), and recreate the shared memory before "
    "you restart: the lock stays taken in it.",
]
FORKED = [
    "Start workers without a bare fork: posix_spawn, or Python's spawn or forkserver method "
    "(multiprocessing_context in a DataLoader).",
    "Or fork before any thread starts, or take the lock around the fork with pthread_atfork or "
    "os.register_at_fork.",
]
HELD = [
    "Read the holder's stack, below: what it waits for is the real cause.",
    "Let go of the lock before blocking or long work, or give that call a timeout.",
]
HANDED_OVER = [
    "Read the stack of the thread that will unlock it: what it waits for is the real cause.",
    "Use a semaphore or a condition variable: POSIX leaves an unlock by another thread undefined.",
]
UNKNOWN_HOLDER = [
    "Look through the other threads' stacks for one inside the code that this lock guards, or for "
    "a path that returns without unlocking.",
]
OUTSIDE = "Dump the holder too: hangdog dump {pid} {holder}"
BUSY = ["Wait, and dump again: the holder is at work. If it lasts, shorten what it does meanwhile."]
TIMED = [
    "A timeout breaks this cycle. If the threads then try the same again, let go of every lock "
    "first and wait a random time.",
]

BY_KIND = {
    "loader": "Keep library constructors, destructors and dl_iterate_phdr callbacks from waiting "
    "for a lock, the GIL or another thread: they run under the loader's lock. Or load and import "
    "those libraries before any thread starts.",
    "gil": "Release the GIL before blocking or long work in native code (Py_BEGIN_ALLOW_THREADS, "
    "py::gil_scoped_release), and hold no lock while calling into Python.",
    "static-init": "Keep a static's initialiser from needing a lock, the GIL or itself, or run it "
    "before threads start.",
    "once": "Keep a once routine from needing a lock, the GIL or itself, or run it before threads "
    "start.",
    "malloc": "Call only async-signal-safe functions in a signal handler: not malloc or printf.",
    "join": "Hold no lock while joining a thread.",
    "waitpid": "Hold no lock that a child needs while waiting for it, and read its output first.",
    "pipe": "Read a child's stdout and stderr while it runs (subprocess.run or communicate), or "
    "send them to a file.",
    "flock": "An flock belongs to the open file: a second open of the same file waits for the "
    "first, and a child inherits the lock with the descriptor.",
}


def for_kinds(path: Iterable[Wait]) -> list[str]:
    kinds = {wait.kind for wait in path}
    return [line for kind, line in BY_KIND.items() if kind in kinds]
