"""Trees, states, identities and counters."""

import os
import shlex
import sys

import pytest

from hangdog.capture import stacks
from hangdog.capture.live import Capturer
from tests.capture.targets import (
    await_states,
    by_name,
    capture,
    functions,
    noticed,
    witness,
    witness_program,
)
from tests.support import running, wait_until


def test_descendants_are_taken_once_each_with_their_parents():
    script = f"sh -c '{shlex.quote(str(witness_program()))} sleepers; :'; :"
    with running("sh", "-c", script) as shell:
        top, middle, leaf = capture(shell.pid).processes
        overlapping = capture(leaf.pid, shell.pid, shell.pid)
    assert (top.pid, top.parent, middle.parent, leaf.parent) == (shell.pid, None, top.id, middle.id)
    assert (leaf.name, leaf.command[1:]) == ("witness", ["sleepers"])
    assert [p.id for p in overlapping.processes] == [top.id, middle.id, leaf.id]


def test_a_child_that_starts_later_is_found_and_so_is_an_exec():
    script = (
        f"echo ready; read line; sleep 170 & exec {shlex.quote(str(witness_program()))} sleepers"
    )
    with running("sh", "-c", script) as shell, Capturer([shell.pid]) as capturer:
        [before] = capturer.snapshot().processes
        print(file=shell.stdin, flush=True)
        shell.stdout.readline()
        after = capturer.snapshot()
    assert len(after.processes) == 2
    assert (after.processes[0].id, after.processes[0].name) == (before.id, "witness")
    assert functions(by_name(after)["epoll"])[0] == "epoll_wait"


def test_a_thread_that_did_not_run_keeps_its_id_and_is_not_unwound_again(monkeypatch):
    with witness("sleepers") as process, Capturer([process.pid]) as capturer:
        await_states(process.pid, "S")
        first = capturer.snapshot()
        with monkeypatch.context() as patch:
            patch.setattr(stacks, "unwind", lambda *_: pytest.fail("unwound again"))
            assert capturer.snapshot().threads == first.threads
        noticed(process)
        await_states(process.pid, "S")
        third = capturer.snapshot()
        assert [t.id for t in capture(process.pid).threads] == [t.id for t in first.threads]
    assert by_name(third)["epoll"] == by_name(first)["epoll"]
    assert by_name(third)["witness"].wakeups > by_name(first)["witness"].wakeups
    assert by_name(third)["witness"].cpu_ns > by_name(first)["witness"].cpu_ns
    assert third.processes[0].io_bytes > first.processes[0].io_bytes


def test_a_thread_stuck_in_the_kernel_is_blocked_and_has_a_stack():
    with witness("kernel") as process:
        snapshot = capture(process.pid)
    [thread] = [t for t in snapshot.threads if t.name == "kernel" and t.pid == process.pid]
    assert (thread.state, thread.syscall, thread.truncated) == ("blocked", "vfork", None)
    assert "in_kernel" in functions(thread)


def test_a_process_whose_main_thread_has_exited_is_read_through_another():
    with witness("sleepers", "leaderless", env={"NCCL_DEBUG": "INFO"}) as process:
        await_states(process.pid, "S", "Z")
        snapshot = capture(process.pid)
    threads, [found] = by_name(snapshot), snapshot.processes
    assert threads["witness"].state == "exited"
    assert functions(threads["epoll"])[0] == "epoll_wait"
    assert threads["epoll"].truncated is None
    assert (found.command[1], found.environment) == ("sleepers", {"NCCL_DEBUG": "INFO"})
    assert snapshot.gaps == []


def test_a_zombie_child_is_listed_and_is_no_gap():
    program = "import os; os.fork() or os._exit(0); print('ready', flush=True); input()"
    with running(sys.executable, "-c", program) as parent:
        wait_until(
            lambda: capture(parent.pid, python=False).threads[1].state == "exited", "a zombie"
        )
        assert capture(parent.pid, python=False).gaps == []


def test_a_capturer_leaks_no_descriptors():
    with witness("sleepers", "clock") as process:
        capture(process.pid)
        before = len(os.listdir("/proc/self/fd"))
        for _ in range(3):
            capture(process.pid)
        assert len(os.listdir("/proc/self/fd")) <= before
