"""The process that `hangdog run` leaves in the server's place. It does as little as it can.

    supervisor ── watcher ── server

Yama lets only an ancestor read a process, so the watcher is the server's parent. It never collects
the server's exit status: when the watcher ends, for whatever reason, the kernel hands the server to
the supervisor, alive or as a zombie.
"""

import contextlib
import os
import signal
import time
from collections.abc import Callable, Sequence
from typing import NoReturn

from hangdog.capture import procfs
from hangdog.errors import HangdogError
from hangdog.prctl import PR_SET_CHILD_SUBREAPER, PR_SET_DUMPABLE, prctl
from hangdog.sidecar import launch
from hangdog.sidecar.witness import Witness

_ALL = signal.valid_signals()
_STOPPING = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_FROM_KEYS = (signal.SIGINT, signal.SIGQUIT, signal.SIGWINCH, *_STOPPING)
_SI_KERNEL = 0x80
# In seconds.
_CHECK_EVERY = 1.0
_LAST_WORDS = 5.0  # for the watcher, once the server has exited
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 300.0  # before a watcher that has died is replaced

Watch = Callable[[int, bool], None]  # given the server's pid, and whether it is a replacement


class Supervisor:
    def __init__(self, command: Sequence[str], watch: Watch) -> None:
        self._watch = watch
        ignores_children = signal.signal(signal.SIGCHLD, signal.SIG_DFL) == signal.SIG_IGN
        # Blocked signals are taken one by one, and reach even PID 1, which has no default actions.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _ALL)
        prctl(PR_SET_CHILD_SUBREAPER, 1)
        self._watcher: int | None
        self._watcher, self._server = self._start(
            command, launch.Inheritance(mask, ignores_children, os.getpid())
        )
        launch.let_go_of_streams()
        self._witness = Witness()
        self._pause, self._replace_at = _FIRST_PAUSE, 0.0
        self._exited_at: float | None = None

    def run(self) -> int:
        """Gives the server's exit code, or dies of the signal that it died of."""
        while (status := self._reap()) is None:
            self._look_after_watcher()
            caught = signal.sigtimedwait(_ALL, _CHECK_EVERY if self._watcher else _FIRST_PAUSE)
            if caught and caught.si_signo != signal.SIGCHLD:
                self._pass_on(caught)
        self._witness.close()
        self._await_watcher()
        if os.WIFSIGNALED(status):
            _take_default_action(os.WTERMSIG(status))
            return 128 + os.WTERMSIG(status)  # PID 1 cannot kill itself
        return os.WEXITSTATUS(status)

    def _start(self, command: Sequence[str], given: launch.Inheritance) -> tuple[int, int]:
        reader, writer = os.pipe()
        if not (watcher := os.fork()):
            try:
                if not (server := os.fork()):
                    # From the server itself, so that it runs only if we know of it.
                    os.write(writer, b"%d" % os.getpid())
                    launch.become(command, given)
                self._be_watcher(server, False)
            finally:
                os._exit(1)
        os.close(writer)
        with open(reader, "rb", buffering=0) as pipe:
            if not (said := pipe.read(16)):
                raise HangdogError("cannot start a process", "Check the limit on processes.")
        return watcher, int(said)

    def _be_watcher(self, server: int, is_replacement: bool) -> NoReturn:
        try:
            launch.let_go_of_streams()
            # Ctrl-Z stops it with the server, or it would take the pause for a hang.
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTSTP])
            self._watch(server, is_replacement)
        finally:
            os._exit(0)

    def _reap(self) -> int | None:
        """Orphans come to us too, as they do to any init."""
        found = None
        with contextlib.suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = child
                self._witness.forget(pid)
                if pid == self._server:
                    found = status
                elif pid == self._watcher:
                    self._watcher, self._replace_at = None, time.monotonic() + self._pause
                    self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        return found

    def _look_after_watcher(self) -> None:
        now = time.monotonic()
        if self._watcher is None:
            if now >= self._replace_at:
                self._replace_at = now + self._pause
                with contextlib.suppress(OSError):
                    self._watcher = os.fork() or self._be_watcher(self._server, True)
        elif procfs.live_folder(self._server) is None:
            # A watcher that is stuck must not keep the exit status from us.
            self._exited_at = self._exited_at or now
            if now - self._exited_at > _LAST_WORDS:
                os.kill(self._watcher, signal.SIGKILL)

    def _await_watcher(self) -> None:
        """Only a replacement is left by now. It ends by itself when it finds the server gone."""
        deadline = time.monotonic() + _LAST_WORDS
        while self._watcher and signal.sigtimedwait(
            [signal.SIGCHLD], max(0, deadline - time.monotonic())
        ):
            self._reap()
        if self._watcher:
            os.kill(self._watcher, signal.SIGKILL)

    def _pass_on(self, caught: signal.struct_siginfo) -> None:
        number = caught.si_signo
        from_keys = caught.si_code == _SI_KERNEL and number in _FROM_KEYS
        to_group = self._witness.saw(number) or from_keys
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if not (to_group and os.getpgid(self._server) == os.getpgrp()):
                os.kill(self._server, number)
        if number in _STOPPING and self._server_stops():
            _take_default_action(number)  # so that the shell takes the terminal back
        elif number == signal.SIGCONT and self._watcher:
            os.kill(self._watcher, number)

    def _server_stops(self) -> bool:
        deadline = time.monotonic() + _CHECK_EVERY
        while (stat := procfs.stat(f"/proc/{self._server}")) and time.monotonic() < deadline:
            if stat.state == b"T":
                return True
            time.sleep(0.01)
        return False


def _take_default_action(number: int) -> None:
    if number not in _STOPPING:
        # A core file of ours would only replace the server's.
        prctl(PR_SET_DUMPABLE, 0)
    with contextlib.suppress(OSError):  # SIGKILL has no other
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.pthread_sigmask(signal.SIG_BLOCK, [number])
