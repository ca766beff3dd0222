"""Groups threads into ranks and jobs, and says where each rank stands."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from hangdog.diagnosis.case import Case
from hangdog.diagnosis.frames import api_calls, in_driver
from hangdog.diagnosis.idle import is_helper
from hangdog.diagnosis.signs import sign_of
from hangdog.model.labels import short_name
from hangdog.model.threads import Frame, PythonFrame, Thread

Inside = Literal["abort", "bootstrap", "collective", "cuda"]

# By the letters of the name, so that all_reduce, MPI_Allreduce and gloo::allreduce are one.
COLLECTIVES = {
    name.replace("_", ""): name
    for name in (
        *("all_reduce", "all_gather", "reduce_scatter", "all_to_all", "monitored_barrier"),
        *("barrier", "broadcast", "reduce", "gather", "scatter", "send", "recv"),
    )
} | {"bcast": "broadcast"}
NATIVE_WAITS = ("c10d::Work::wait", "UnboundBuffer::wait", "ProcessGroupNCCL::WorkNCCL::wait")
PYTHON_SYNC_FILES = ("torch/cuda/__init__.py", "torch/cuda/streams.py", "torch_npu/npu/")
LAUNCHER_FILES = ("multiprocessing/", "subprocess.py")
GPU_LIBRARIES = ("libcuda.so", "libnccl", "libtorch_cpu", "libmpi")


class Position(NamedTuple):
    thread: Thread  # the one that speaks for the rank
    inside: Inside | None = None
    call: str | None = None


def jobs(case: Case) -> list[list[Position]]:
    """Each job's ranks. Processes with no rank count as a job with their like-named siblings."""
    roots = {process: _root(case, process) for process in case.threads_of}
    numbered = [case.processes[r] for r in set(roots.values()) if r in case.processes]
    numbered = [process for process in numbered if process.rank is not None]
    # A rank number that occurs twice means replicas, each with a launcher of its own.
    replicas = len({process.rank for process in numbered}) < len(numbered)
    members: dict[object, dict[object, list[Thread]]] = defaultdict(lambda: defaultdict(list))
    for process_id, threads in case.threads_of.items():
        root = case.processes.get(roots[process_id])
        ranks = {thread.rank for thread in threads} - {None}
        if len(ranks) > 1:
            for thread in threads:
                if thread.rank is not None:
                    members[process_id][thread.rank].append(thread)
        elif ranks and not _is_launcher(case, process_id):
            job = (root.host, root.parent) if root and replicas else "ranked"
            members[job][next(iter(ranks))] += threads
        elif root and threads:
            members[root.parent, root.name, None][process_id] += threads
    return [[_position(case, unit) for unit in job.values()] for job in members.values()]


def inside_of(thread: Thread) -> Position:
    """Whether one thread waits inside CUDA or a collective."""
    if is_helper(thread):
        return Position(thread)
    calls = api_calls(thread)
    sign = sign_of(thread)
    if "ncclCommAbort" in calls:
        return Position(thread, "abort", "ncclCommAbort")
    if sign and sign.activity == "bootstrap":
        return Position(thread, "bootstrap", sign.frame)
    if sign and sign.activity == "compiling":
        return Position(thread)
    if calls and calls[-1].startswith("ncclCommInit"):
        return Position(thread, "bootstrap", calls[-1])
    if calls and "Query" in calls[-1] and thread.motion == "moving":
        return Position(thread)  # a monitor's queries come and go in a hang too
    if in_driver(thread) or calls:
        return Position(thread, "cuda", calls[-1] if calls else None)
    if collective := _collective(thread.frames, thread.python_frames):
        return Position(thread, "collective", collective)
    for frame in thread.python_frames[:1]:
        if frame.function == "synchronize" and _in_files(frame, PYTHON_SYNC_FILES):
            return Position(thread, "cuda", "synchronize")
    return Position(thread)


def can_join(case: Case, thread: Thread, waiting: Iterable[Thread]) -> bool:
    """Whether a process with no rank number could be a rank at all."""
    if thread.rank is not None or _has_gpu_library(case, thread):
        return True
    # A paste shows only the libraries on its stacks, but a rank runs the same command as its peers.
    own = case.processes.get(thread.process)
    if not own or not own.command or case.snapshot.source != "text":
        return False
    peers = [case.processes[peer.process] for peer in waiting if peer.process in case.processes]
    frames = thread.python_frames
    is_forked_helper = any(_in_files(frame, ("/data/_utils/",)) for frame in frames) or any(
        _in_files(frame, LAUNCHER_FILES) for frame in frames[:2]
    )
    related = any(own.id == peer.parent or own.parent == peer.id for peer in peers)
    return not (is_forked_helper or related) and any(p.command == own.command for p in peers)


def _is_launcher(case: Case, process_id: str) -> bool:
    """Under srun a launcher inherits a rank number, but its children have their own."""
    children = (case.processes[child] for child in case.children_of.get(process_id, ()))
    return len({child.rank for child in children} - {None}) > 1


def _root(case: Case, process_id: str) -> str:
    """The topmost process of the same rank: data workers and compilers inherit the number."""
    process = case.processes.get(process_id)
    while process and process.rank is not None:
        parent = case.processes.get(process.parent or "")
        if not parent or parent.rank != process.rank or _is_launcher(case, parent.id):
            return process.id
        process = parent
    return process_id


def _position(case: Case, threads: list[Thread]) -> Position:
    verdicts: dict[object, bool] = {}
    inside = []
    for thread in threads:
        key = (thread.frames, thread.python_frames)
        if verdicts.get(key, True):
            position = inside_of(thread)
            verdicts[key] = position.inside is not None
            inside += [position] * verdicts[key]
    if inside:
        # One thread that moves is progress. Else the one with the user's code on it says most.
        named = next((p.call for p in inside if p.call != "a collective"), inside[0].call)
        best = min(inside, key=lambda p: (p.thread.motion != "moving", not p.thread.python_frames))
        return best._replace(call=named) if best.call == "a collective" else best
    mains = [thread for thread in threads if thread.tid == thread.pid] or threads
    able = [thread for thread in mains if _has_gpu_library(case, thread)] or mains
    return Position(next((t for t in able if not is_helper(t)), able[0]))


def _has_gpu_library(case: Case, thread: Thread) -> bool:
    process = case.processes.get(thread.process)
    return bool(process and any(x.module.startswith(GPU_LIBRARIES) for x in process.libraries))


@lru_cache(maxsize=1024)
def _collective(frames: tuple[Frame, ...], python: tuple[PythonFrame, ...]) -> str | None:
    for call in python[:3]:
        if _in_files(call, ("distributed_c10d.py",)) and (name := _named(call.function or "")):
            return name
    names = [short_name(frame.function) for frame in frames if frame.function]
    for function in names:
        if function.startswith(("MPI_", "PMPI_")) and (name := _named(function.partition("_")[2])):
            return name
    if not any(wait in function for function in names for wait in NATIVE_WAITS):
        return None
    gloo = (_named(f.removeprefix("gloo::")) for f in reversed(names) if f.startswith("gloo::"))
    return next(filter(None, gloo), "a collective")


def _named(function: str) -> str | None:
    letters = function.replace("_", "").lower()
    return next((name for key, name in COLLECTIVES.items() if letters.startswith(key)), None)


def _in_files(frame: PythonFrame, parts: tuple[str, ...]) -> bool:
    return any(part in (frame.file or "") for part in parts)
