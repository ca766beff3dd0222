"""The worker's ties to its supervisor: messages, the abort, and dying with it."""

import os
import select
import signal
import threading
import traceback
from collections.abc import Callable

import msgspec

from hangdog.errors import HangdogError
from hangdog.prctl import PR_SET_NAME, PR_SET_PDEATHSIG, PR_SET_PTRACER, prctl
from repro.messages import Board, Failed, Job, Message, Refused

_MOST_TEXT = 800  # keeps a message within PIPE_BUF, so that several writers never interleave


def name_thread(name: str) -> None:
    """At the level of the OS. Threads that this one starts from now on inherit the name."""
    prctl(PR_SET_NAME, name.encode())


class Link:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.board = Board(job.board)
        self._tie_to(job.supervisor)

    def _tie_to(self, parent: int) -> None:
        """Die when the parent does, however it dies. A forked child must ask again."""
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(1)
        # Under Yama, py-spy is no ancestor of ours and needs this to read Python stacks.
        prctl(PR_SET_PTRACER, self._job.supervisor)

    def in_processes(self, count: int, action: Callable[[int], None]) -> None:
        """Fork a child for each number, and wait for them. Only before CUDA is initialised."""
        parent = os.getpid()
        for number in range(count):
            if os.fork() == 0:
                self._tie_to(parent)
                self.guarded(action, number)
                os._exit(0)
        for _ in range(count):
            if code := os.waitstatus_to_exitcode(os.wait()[1]):
                raise RuntimeError(f"a rank's process ended with status {code}")

    def send(self, message: Message) -> None:
        os.write(self._job.pipe, msgspec.json.encode(message) + b"\n")

    def await_abort(self) -> None:
        """Returns when the supervisor closes our standard input."""
        select.select([0], [], [])

    def guarded(self, action: Callable[..., None], *arguments: object) -> None:
        """Tell the supervisor of any failure. It then ends the worker."""
        try:
            action(*arguments)
        except HangdogError as error:
            self.send(Refused(error.cause[:_MOST_TEXT], error.remedy))
        except Exception as error:
            traceback.print_exc()
            self.send(Failed(f"{type(error).__name__}: {error}"[:_MOST_TEXT]))

    def thread(self, action: Callable[..., None], *arguments: object) -> threading.Thread:
        thread = threading.Thread(target=self.guarded, args=(action, *arguments), daemon=True)
        thread.start()
        return thread
