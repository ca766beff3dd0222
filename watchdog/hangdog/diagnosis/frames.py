"""Whose code a frame is: the C library's, the interpreter's, NVIDIA's or the program's own."""

from collections.abc import Iterable

from msgspec.structs import replace

from hangdog.model.labels import frame_label, python_label, short_name
from hangdog.model.libc import is_system
from hangdog.model.threads import Frame, PythonFrame, Thread

DRIVER_MODULES = ("libcuda.so", "libnvidia-")
TOOLKIT_MODULES = ("libcudart", "libcublas", "libcudnn", "libcusparse", "libcufft", "libnccl")
API_PREFIXES = ("cublas", "cudnn", "cusparse", "cufft", "cuda", "nccl", "cu")
CALLERS_NAMED = 3
PACKAGE_FOLDERS = ("/site-packages/", "/dist-packages/")


def is_driver(frame: Frame) -> bool:
    if frame.module:
        return frame.module.startswith(DRIVER_MODULES)
    return (frame.function or "").startswith("libcuda_")


def is_nvidia(frame: Frame) -> bool:
    # By name too: the runtime is often linked into the program.
    toolkit = (frame.module or "").startswith(TOOLKIT_MODULES)
    return toolkit or is_driver(frame) or api_name(frame) is not None


def is_interpreter(frame: Frame) -> bool:
    if frame.module:
        return frame.module.startswith(("libpython", "python"))
    return (frame.function or "").startswith(("Py", "_Py"))


def is_wrapper(frame: Frame) -> bool:
    """The C++ library's thin layer over the C library's locks and threads."""
    in_library = (frame.module or "").startswith(("libstdc++", "libc++"))
    return in_library or short_name(frame.function or "").startswith(
        ("std::", "__gthread", "__cxa")
    )


def api_name(frame: Frame) -> str | None:
    """The name of a frame that is an entry point of CUDA, cuBLAS or NCCL."""
    name = (frame.function or "").partition("(")[0]
    for prefix in API_PREFIXES:
        if name.startswith(prefix) and name[len(prefix) : len(prefix) + 1].isupper():
            return name
    return None


def api_calls(thread: Thread) -> list[str]:
    """The NVIDIA entry points on a stack, innermost first."""
    return [name for frame in thread.frames if (name := api_name(frame))]


def innermost(frames: Iterable[Frame]) -> Frame | None:
    """The frame that called into the C library, or that runs."""
    return next((frame for frame in frames if not is_system(frame)), None)


def in_driver(thread: Thread) -> bool:
    frame = innermost(thread.frames)
    return frame is not None and is_driver(frame)


def from_driver_entry(frames: tuple[Frame, ...]) -> tuple[Frame, ...]:
    """A stack without the driver's inner frames: only its outermost one stays."""
    return frames[max((i for i, frame in enumerate(frames) if is_driver(frame)), default=0) :]


def shows_nccl(thread: Thread) -> bool:
    return any("nccl" in f"{frame.function} {frame.module}" for frame in thread.frames)


def past_nvidia(frames: tuple[Frame, ...]) -> int:
    """The index of the frame that called NVIDIA's code; 0 if there is none of that code."""
    return 1 + max((i for i, frame in enumerate(frames) if is_nvidia(frame)), default=-1)


def own_frame(thread: Thread) -> Frame | None:
    """The innermost frame of the program's own; None in a thread that NVIDIA's code started."""
    callers = thread.frames[past_nvidia(thread.frames) :]
    return innermost(frame for frame in callers if not is_wrapper(frame))


def own_python_frame(thread: Thread) -> PythonFrame | None:
    """The innermost frame of the user's code, else of an installed server's, else of any."""
    return min(thread.python_frames, key=_distance, default=None)


def _distance(frame: PythonFrame) -> int:
    file = frame.file or ""
    installed = any(folder in file for folder in PACKAGE_FOLDERS)
    # The script that pip writes, and the stub that starts a spawned worker, say nothing.
    starter = frame.function == "<module>" and ("/bin/" in file or file == "<string>")
    standard = "<frozen" in file or ("/lib/python3" in file and not installed)
    return 2 if starter or standard or "torch/" in file else int(installed)


def _short_label(frame: PythonFrame) -> str:
    """Without the path to site-packages, which the stacks show."""
    return python_label(replace(frame, file=frame.file and frame.file.rpartition("-packages/")[2]))


def call_path(thread: Thread) -> str | None:
    """Like `caller`, with the next few Python callers: the innermost is often a thin wrapper."""
    own = own_python_frame(thread)
    if own is None:
        return caller(thread)
    outer = thread.python_frames[thread.python_frames.index(own) + 1 :][:CALLERS_NAMED]
    return " ← ".join([_short_label(own), *(frame.function or "?" for frame in outer)])


def caller(thread: Thread) -> str | None:
    """Where in its own program a thread is: a Python line, else a native function."""
    if python := own_python_frame(thread):
        return _short_label(python)
    frame = own_frame(thread)
    return short_name(frame_label(frame)) if frame else None
