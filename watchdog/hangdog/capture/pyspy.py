"""Runs py-spy beside the native capture. It only reads memory, and never stops the target.

This module imports nothing heavy, so that py-spy works while the rest of hangdog loads.
"""

import contextlib
import os
import select
import sys
import time

from hangdog.capture import procfs

PATIENCE = 3.0  # seconds that one run may take
_RETRY_AFTER = 60.0  # seconds to leave a process alone once py-spy has hung on it
_AT_ONCE = 8
_SIGKILL = 9
# Shared by all, so that a process that captures again and again gathers no zombies.
_unreaped: set[int] = set()


def find_program() -> str | None:
    """pip puts it beside our interpreter or our script, and `sudo` takes both off PATH."""
    beside = [sys.executable, os.path.realpath(sys.argv[0])]
    for folder in [*map(os.path.dirname, beside), *os.get_exec_path()]:
        path = os.path.join(folder, "py-spy")
        if os.path.isabs(path) and os.access(path, os.X_OK):
            return path
    return None


def runs_python(pid: int) -> bool:
    return os.path.basename(procfs.link(f"/proc/{pid}/exe")).startswith("python")


def embeds_python(maps: bytes) -> bool:
    return b"/libpython3" in maps or b".cpython-3" in maps


class _Run:
    def __init__(self, program: str, pid: int) -> None:
        self.output = b""
        self.deadline = time.monotonic() + PATIENCE
        self.pipe, writer = os.pipe()
        command = [program, "dump", "--json", "--nonblocking", "--pid", str(pid)]
        actions = [(os.POSIX_SPAWN_DUP2, writer, 1), (os.POSIX_SPAWN_DUP2, writer, 2)]
        try:
            # An empty environment: RUST_LOG and the like would change its output.
            self.child = os.posix_spawn(program, command, {}, file_actions=actions)
        except OSError:
            os.close(self.pipe)
            raise
        finally:
            os.close(writer)


class PySpy:
    def __init__(self) -> None:
        self._waiting: list[int] = []
        self._runs: dict[int, _Run] = {}
        self._results: dict[int, bytes] = {}
        self._hung_at: dict[int, float] = {}
        self._retried: set[int] = set()

    def start(self, pid: int) -> None:
        if pid in self._runs or pid in self._waiting:
            return
        if time.monotonic() < self._hung_at.get(pid, -_RETRY_AFTER) + _RETRY_AFTER:
            self._results[pid] = _too_slow()
        else:
            self._waiting.append(pid)
            self._launch()

    def finish(self, deadline: float) -> dict[int, bytes]:
        """By pid, py-spy's JSON, or in its place the reason why there is none."""
        while self._runs:
            poller = select.poll()
            for run in self._runs.values():
                poller.register(run.pipe, select.POLLIN)
            soonest = min(deadline, *(run.deadline for run in self._runs.values()))
            ready = dict(poller.poll(max(0, soonest - time.monotonic()) * 1000))
            for pid, run in list(self._runs.items()):
                self._advance(pid, run, run.pipe in ready, min(deadline, run.deadline))
            if time.monotonic() < deadline:
                self._launch()
        results = dict.fromkeys(self._waiting, b"there was no time to run py-spy") | self._results
        self.close()
        return results

    def close(self) -> None:
        for pid in list(self._runs):
            self._end(pid, kill=True)
        self._waiting, self._results, self._retried = [], {}, set()
        _unreaped.difference_update([child for child in list(_unreaped) if _reap(child)])

    def _advance(self, pid: int, run: _Run, readable: bool, deadline: float) -> None:
        data = os.read(run.pipe, 1 << 20) if readable else None
        run.output += data or b""
        if data == b"":
            self._results[pid] = run.output
            self._end(pid, kill=False)
            # It reads a moving target, and now and then trips over a frame that has just ended.
            if not run.output.startswith(b"[") and pid not in self._retried:
                self._retried.add(pid)
                self._waiting.append(pid)
        elif time.monotonic() > deadline + (PATIENCE if data else 0):
            self._results[pid] = _too_slow()
            if deadline == run.deadline:
                self._hung_at[pid] = time.monotonic()
            self._end(pid, kill=True)

    def _launch(self) -> None:
        while self._waiting and len(self._runs) < _AT_ONCE:
            pid = self._waiting.pop(0)
            program = find_program()
            if program is None:
                self._results[pid] = b"py-spy is not installed (pip install py-spy)"
                continue
            try:
                self._runs[pid] = _Run(program, pid)
            except OSError as error:
                self._results[pid] = f"py-spy did not start: {error.strerror}".encode()

    def _end(self, pid: int, *, kill: bool) -> None:
        run = self._runs.pop(pid)
        os.close(run.pipe)
        if kill:
            with contextlib.suppress(ProcessLookupError):
                os.kill(run.child, _SIGKILL)
        # Never waited for: one that is stuck in the kernel does not die even now.
        _unreaped.add(run.child)


def _too_slow() -> bytes:
    return f"py-spy did not answer within {PATIENCE:g} s".encode()


def _reap(child: int) -> bool:
    try:
        return os.waitpid(child, os.WNOHANG)[0] != 0
    except ChildProcessError:
        return True
