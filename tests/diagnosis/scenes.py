"""Snapshots made by hand, for what no program here can show on demand."""

from msgspec.structs import replace

from hangdog.diagnosis.engine import diagnose
from hangdog.model.devices import Device
from hangdog.model.snapshot import Snapshot
from hangdog.model.threads import Frame, Library, Process, PythonFrame, Thread
from hangdog.model.waits import Wait

LIBC, CUDA, APP = "libc.so.6", "libcuda.so.1", "server"


def stack(*entries, base=0x7F0000000000):
    """Frames from (module, name or offset) pairs, innermost first."""
    return tuple(
        Frame(None, module, what, base + what) if isinstance(what, int) else Frame(what, module)
        for module, what in entries
    )


def python(*entries):
    """Python frames from "file:function" texts, innermost first."""
    return tuple(PythonFrame(*reversed(entry.split(":")), 10) for entry in entries)


def thread(tid, frames=(), *, pid=100, state="sleeping", **fields):
    return Thread(f"t{tid}", f"p{pid}", pid, tid, state=state, frames=frames, wakeups=0, **fields)


def snapshot(threads, waits=(), *, source="live", libraries=(), environment=None, **fields):
    processes = {
        t.process: Process(
            t.process,
            t.pid,
            rank=t.rank if t.tid == t.pid else None,
            libraries=[Library(name) for name in libraries],
            environment=environment or {},
        )
        for t in threads
    }
    fields.setdefault("processes", list(processes.values()))
    return Snapshot(source, threads=list(threads), waits=list(waits), **fields)


def over_time(*samples):
    """The report for these samples, a second apart. One sample stands for two alike."""
    samples = samples * 2 if len(samples) == 1 else samples
    return diagnose([replace(sample, clock=float(n)) for n, sample in enumerate(samples)])


def gpu(index, busy, memory, pids=(100,)):
    return Device("nvidia", index, busy_percent=busy, memory_busy_percent=memory, pids=list(pids))


def polling(call, *, shift=0, caller="forward", base=0x7F0000000000):
    inner = [(LIBC, "clock_gettime"), (CUDA, 0x700 + shift), (CUDA, 0x118 + shift)]
    return stack(*inner, (CUDA, call), (APP, caller), (LIBC, "start_thread"), base=base)


def driver_hang(call="cuLaunchKernel", *, holders=("t3",), others=(), shift=0, **fields):
    """Threads 1 and 2 wait for the driver's lock, while thread 3 polls inside `call`."""
    inner = [(LIBC, "pthread_rwlock_wrlock"), (CUDA, 0x15F + shift), (CUDA, 0x118 + shift)]
    waiting = stack(*inner, (CUDA, "cuLaunchKernel"), (APP, "attention"), (LIBC, "start_thread"))
    threads = [thread(1, waiting), thread(2, waiting)]
    threads += [thread(3, polling(call, shift=shift), state="running"), *others]
    waits = [Wait(f"t{n}", "rwlock", "0x40c0", list(holders), mode="write") for n in (1, 2)]
    return snapshot(threads, waits, **{"libraries": ["libnccl.so.2"], **fields})


def verdict(report):
    return report.state, *(finding.cause for finding in report.findings[:1])
