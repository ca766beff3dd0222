"""The remedy for each kind of machine. tests/integration has a real unprivileged user."""

import os

import pytest

from hangdog.capture import access, arch, procfs
from hangdog.errors import HangdogError

PTRACE, READ_SEARCH = 1 << 19, 1 << 2
MINE = {"yama": 0, "capabilities": 0, "mine": True, "other_user": None, "surroundings": "host"}
THEIRS = MINE | {"mine": False, "other_user": 1001}


@pytest.mark.parametrize(
    ("machine", "present", "absent"),
    [
        (THEIRS, ["user 1001", "sudo", "dump 42"], ["Yama", "docker"]),
        (THEIRS | {"yama": 1, "capabilities": PTRACE}, ["DAC_READ_SEARCH"], ["ptrace_scope"]),
        (MINE | {"yama": 1}, ["ptrace_scope=0", "sudo", "hangdog run"], ["docker"]),
        (MINE | {"yama": 2}, ["ptrace_scope is 2", "sudo"], ["hangdog run"]),
        (MINE | {"yama": 3}, ["reboot"], ["sudo"]),
        (MINE | {"mine": False}, ["not dumpable", "sudo"], ["Yama"]),
        (THEIRS | {"surroundings": "docker"}, ["--cap-add SYS_PTRACE"], ["sudo"]),
        (THEIRS | {"surroundings": "kubernetes"}, ["securityContext", "SYS_PTRACE"], ["sudo"]),
        (THEIRS | {"surroundings": "systemd"}, ["AmbientCapabilities"], ["sudo"]),
        (THEIRS | {"capabilities": PTRACE | READ_SEARCH}, ["AppArmor"], ["--cap-add"]),
    ],
)
def test_the_remedy_fits_the_machine(machine, present, absent):
    remedy = access.explain(42, **machine)
    assert [word for word in present + absent if word in remedy] == present


def test_a_kernel_thread_is_refused(monkeypatch):
    # A container shows none, so its line is given here.
    line = b"2 (kthreadd) S 0 0 0 0 -1 2129984" + 40 * b" 0"
    monkeypatch.setattr(access.procfs, "read_line", lambda _: line)
    with pytest.raises(HangdogError, match=r"pid 2 \(kthreadd\) is a kernel thread"):
        access.check(2)


def test_a_32_bit_program_is_refused():
    stat = procfs.stat("/proc/self")
    access.require_native(42, stat)
    with pytest.raises(HangdogError, match="32-bit"):
        access.require_native(42, stat._replace(stack=0xFFD01230))


def test_another_architecture_is_refused(monkeypatch):
    monkeypatch.setattr(arch.os, "uname", lambda: os.uname_result(("Linux", "", "", "", "aarch64")))
    with pytest.raises(HangdogError, match="only on Linux x86_64, and this is Linux aarch64"):
        access.check(os.getppid())
