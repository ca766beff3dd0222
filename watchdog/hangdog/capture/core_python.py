"""Python frames from a core file, by PyStack. py-spy needs pages that a usual core leaves out."""

import subprocess
import sys

import msgspec

from hangdog.capture.procfs import text
from hangdog.capture.python_stacks import PythonStack
from hangdog.files import write_stdout
from hangdog.model.threads import PythonFrame

PATIENCE = 60.0  # seconds


def read_stacks(core: str, program: str, library_folder: str) -> dict[int, PythonStack]:
    """By tid. Raises ValueError with the reason where there are none."""
    # In a process of its own, which a damaged core may crash or send round in circles.
    start = f"import sys; sys.path = {sys.path!r}; from {__name__} import _main; _main()"
    command = [sys.executable, "-c", start, core, program, library_folder]
    try:
        result = subprocess.run(command, capture_output=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        raise ValueError(f"PyStack did not answer within {PATIENCE:g} s") from None
    if result.returncode:
        raise ValueError(text(result.stderr).strip().rpartition("\n")[2][:200] or "PyStack crashed")
    return msgspec.json.decode(result.stdout, type=dict[int, PythonStack])


def _main() -> None:
    from pystack.engine import NativeReportingMode, get_process_threads_for_core

    core, program, library_folder = sys.argv[1:]
    stacks = {}
    for thread in get_process_threads_for_core(
        core, program, library_search_path=library_folder, native_mode=NativeReportingMode.OFF
    ):
        codes = reversed([frame.code for frame in thread.frames])
        frames = tuple(PythonFrame(c.scope, c.filename, c.location.lineno or None) for c in codes)
        stacks[thread.tid] = PythonStack(frames, thread.holds_the_gil > 0, None)
    write_stdout(msgspec.json.encode(stacks))
