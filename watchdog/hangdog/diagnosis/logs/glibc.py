"""No room in the static TLS block, and the crash in _dl_allocate_tls_init."""

from collections.abc import Iterator

from hangdog.diagnosis.logs.log import Log, quoted, ranks_of, repeats
from hangdog.model.report import Finding
from hangdog.model.threads import Thread

TLS_RACE = [
    "Use glibc 2.34 or later, which fixes the race (bug 19329). 2.35 fixes a related deadlock.",
    "Or take your distribution's backport of that fix.",
    "Meanwhile load the libraries before any thread starts: export "
    "LD_PRELOAD=/usr/lib64/libstdc++.so.6, or the path that it has on your system.",
]
_DYING = ("raise", "abort", "assert_fail", "signal handler", "restore_rt", "_dl_fatal", "sigtramp")


def static_tls_advice(path: str) -> list[str]:
    folder, _, library = path.rpartition("/")
    return [
        f"Import the package that needs {library} first, before the other large imports.",
        f"Or load it at start-up: export LD_PRELOAD={path}"
        + ", with its full path." * (not folder),
        "Or enlarge the block (glibc 2.32 and later): export "
        "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=8192, or more.",
    ]


def find(log: Log) -> Iterator[Finding]:
    if events := log.of("static-tls"):
        library = events[0].word("library")
        path = events[0].word("path") or library or "the library"
        yield Finding(
            cause="static-tls-exhausted",
            state="failed",
            evidence="observed",
            summary=f"{library or 'a library'} cannot be loaded: the static TLS block is full",
            details=[*quoted(events), "The libraries that were loaded before it took the room."],
            advice=static_tls_advice(path),
            ranks=ranks_of(events),
            values={"library": library} if library else {},
            count=repeats(events),
        )
    events = log.of("tls-race")
    snapshot = log.case.snapshot
    # A live thread passes through that function each time it starts another.
    threads = [t.id for t in snapshot.threads if snapshot.source != "live" and _crashed_in_it(t)]
    if events or threads:
        yield Finding(
            cause="glibc-tls-race",
            state="failed",
            evidence="inferred",
            summary="a crash in _dl_allocate_tls_init: pthread_create raced with dlopen or dlclose",
            details=[*quoted(events), "The place matches glibc's bug 19329, fixed in 2.34."],
            advice=TLS_RACE,
            threads=threads,
            ranks=sorted({*ranks_of(events), *log.case.ranks(threads)}),
        )


def _crashed_in_it(thread: Thread) -> bool:
    """Under that function a thread may also wait for the loader's lock, which is no crash."""
    for place, frame in enumerate(thread.frames):
        if "_dl_allocate_tls_init" in (frame.function or ""):
            above = " ".join(frame.function or "" for frame in thread.frames[:place])
            return not place or any(word in above for word in _DYING)
    return False
