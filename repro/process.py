"""A fresh worker process, from its start to the certainty that it is gone."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping

import msgspec

from hangdog.errors import HangdogError
from repro.aftermath import EXIT_SECONDS, last_lines, manner_of_exit
from repro.drivers import DRIVERS, simulated_machine, worker_environment
from repro.messages import Board, Describe, Failed, Job, Message, Probe, Refused, Run

_LOG_TAIL_BYTES = 2000
_DECODER: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)


class WorkerError(Exception):
    """The worker failed, died or fell silent."""


class Worker:
    """A context manager. The kernel kills the worker if the thread that made it ends first."""

    def __init__(
        self,
        task: Describe | Run | Probe,
        driver: str,
        gpus: int,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        if driver not in DRIVERS:
            raise HangdogError(f"unknown driver {driver!r}", f"Choose from: {', '.join(DRIVERS)}.")
        self.device_environment: dict[str, str] = {}  # with which NVML sees the worker's GPUs
        self.gone = self._killed = False
        self._unread = b""
        with contextlib.ExitStack() as stack:
            if driver != "real":
                self.device_environment = stack.enter_context(simulated_machine(driver, gpus))
            self._log = stack.enter_context(tempfile.TemporaryFile())
            memory = stack.enter_context(tempfile.TemporaryFile())
            memory.truncate(Board.SIZE)
            self.board = Board(memory.fileno())
            self._pipe, their_end = os.pipe()
            stack.callback(os.close, self._pipe)
            with open(their_end, "wb"):
                job = Job(task, driver, gpus, os.getpid(), their_end, memory.fileno())
                self._process = self._start(job, variables or {})
            self._resources = stack.pop_all()
        self.pid = self._process.pid

    def _start(self, job: Job, variables: Mapping[str, str]) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-m", "repro.worker", msgspec.json.encode(job).decode()],
            env={**worker_environment(job.gpus), **self.device_environment, **variables},
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            pass_fds=(job.pipe, job.board),
            start_new_session=True,  # Ctrl-C is for us, and one signal reaches all its children
        )

    def receive(self, timeout: float) -> Message | None:
        """The next message, or None if there is none in time."""
        while b"\n" not in self._unread:
            if (data := self._read(timeout)) is None:
                return None
            if not data:
                self.kill()
                manner = manner_of_exit(self._process.returncode or 0)
                raise WorkerError(self._explain(f"the worker {manner}"))
            self._unread += data
        line, self._unread = self._unread.split(b"\n", 1)
        message = _DECODER.decode(line)
        if isinstance(message, Refused):
            raise HangdogError(message.cause, message.remedy)
        if isinstance(message, Failed):
            raise WorkerError(self._explain(message.text))
        return message

    def expect(self, timeout: float) -> Message:
        if (message := self.receive(timeout)) is None:
            raise WorkerError(self._explain(f"the worker said nothing for {timeout:g} s"))
        return message

    def abort(self) -> None:
        """Closing standard input tells each of the worker's processes at once."""
        assert self._process.stdin
        self._process.stdin.close()

    def wait(self, timeout: float) -> bool:
        """Whether all its processes end in time: each holds the pipe open until it does."""
        deadline = time.monotonic() + timeout
        while data := self._read(max(0, deadline - time.monotonic())):
            self._unread += data
        return data is not None

    def kill(self) -> None:
        """Sets `gone`, which stays false if the driver will not let the processes die."""
        if self._killed:  # once it is reaped, its id may be another's
            return
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._killed = True
        deadline = time.monotonic() + EXIT_SECONDS
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_SECONDS)
            self.gone = self.wait(deadline - time.monotonic())

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        with self._resources:
            self.kill()
            self.abort()

    def _read(self, timeout: float) -> bytes | None:
        poller = select.poll()
        poller.register(self._pipe, select.POLLIN)
        return os.read(self._pipe, 1 << 16) if poller.poll(timeout * 1000) else None

    def _explain(self, text: str) -> str:
        return f"{text}\n{last_lines(self._log, _LOG_TAIL_BYTES)}".strip()
