"""`hangdog run` must be as if it were not there."""

import os
import pty
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sidecar.support import supervising
from tests.support import HANGDOG, build, hangdog, running, wait_until

# Prints its pid, then each signal that it gets, and exits with 7 at SIGRTMAX.
SIGNAL_ECHO = """
import os, signal, sys
signal.alarm(60)
wanted = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGRTMIN, signal.SIGRTMAX]
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", os.getpid(), flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGRTMAX:
    print(number.name, flush=True)
sys.exit(7)
"""
ECHO = [sys.executable, "-c", SIGNAL_ECHO]


def run(*command, **how):
    return hangdog("run", "--listen", "127.0.0.1:0", "--", *command, timeout=60, **how)


def stat(pid):
    """Its state and its parent."""
    state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[:2]
    return state, int(parent)


def test_streams_and_the_exit_code_pass_through(tmp_path):
    data = bytes(range(256)) * 1000
    result = run("sh", "-c", "cat; echo oh >&2; exit 3", input=data, text=False, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (3, data)
    assert [x for x in result.stderr.splitlines() if not x.startswith(b'{"logger"')] == [b"oh"]
    assert not list(tmp_path.iterdir())


def test_it_needs_nothing_on_path():
    result = run("/bin/sh", "-c", "echo out; exit 4", env={"PATH": "/nowhere"})
    assert (result.returncode, result.stdout) == (4, "out\n")


def test_the_server_inherits_what_it_would_have():
    script = "env; grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; ulimit -n"
    with open(os.devnull) as extra:
        how = {"env": {"PATH": os.environ["PATH"], "A": "é="}, "pass_fds": [extra.fileno()]}
        direct = subprocess.run(["sh", "-c", script], capture_output=True, text=True, **how)
        assert run("sh", "-c", script, **how).stdout == direct.stdout


@pytest.mark.parametrize(
    ("command", "code"),
    [(["sh", "-c", "kill -KILL $$"], -9), (["sh", "-c", "kill -INT $$"], -2), (["/no/such"], 127)],
)
def test_other_endings(command, code):
    assert run(*command).returncode == code


def test_each_signal_arrives_once_whether_sent_to_us_or_to_the_group(tmp_path):
    with supervising(tmp_path, [], ECHO) as dog:
        process = dog.process
        # Real-time signals queue, so a second copy would show.
        for send, number in [
            (os.kill, signal.SIGTERM),
            (os.killpg, signal.SIGRTMIN),
            (os.kill, signal.SIGHUP),
            (os.kill, signal.SIGRTMIN),
        ]:
            send(process.pid, number)
            assert process.stdout.readline() == f"{number.name}\n"
            wait_until(lambda: "ShdPnd:\t0000000000000000" in status(process.pid), "delivery")
        process.send_signal(signal.SIGRTMAX)
        assert (process.wait(30), process.stdout.read()) == (7, "")


def status(pid):
    return Path(f"/proc/{pid}/status").read_text()


def test_the_terminal_is_the_servers():
    ours, theirs = pty.openpty()
    command = [
        "setsid",
        "--ctty",
        "--wait",
        *HANGDOG,
        "run",
        "--listen",
        "127.0.0.1:0",
        "--",
        *ECHO,
    ]
    with (
        open(ours, "wb", buffering=0) as keys,
        open(theirs) as terminal,
        subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE, text=True) as process,
    ):
        server = int(process.stdout.readline().split()[1])
        try:
            assert os.readlink(f"/proc/{server}/fd/0") == os.ttyname(theirs)
            keys.write(b"\x03")
            assert process.stdout.readline() == "SIGINT\n"
        finally:
            process.send_signal(signal.SIGRTMAX)
        assert (process.wait(30), process.stdout.read()) == (7, "")


def test_it_stops_and_continues_with_the_server():
    command = [*HANGDOG, "run", "--listen", "127.0.0.1:0", "--", *ECHO]
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=os.setpgrp) as process:
        try:
            pids = process.pid, int(process.stdout.readline().split()[1])
            os.killpg(process.pid, signal.SIGTSTP)
            wait_until(lambda: all(stat(pid)[0] == "T" for pid in pids), "both to stop")
            os.killpg(process.pid, signal.SIGCONT)
            process.send_signal(signal.SIGRTMAX)
            assert process.wait(30) == 7
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


def test_the_watcher_is_an_ancestor_and_its_death_leaves_the_server_alone(tmp_path):
    with supervising(tmp_path, [], ECHO) as dog:
        server = int(dog.process.lines[0].split()[1])
        assert stat(server)[1] == dog.pid
        os.kill(dog.pid, signal.SIGKILL)
        assert dog.logged("start", count=2)["pid"] != dog.pid
        dog.process.send_signal(signal.SIGHUP)
        assert dog.process.stdout.readline() == "SIGHUP\n"
        dog.process.send_signal(signal.SIGRTMAX)
        assert dog.process.wait(30) == 7


def test_the_server_starts_when_our_port_is_taken_and_nobody_reads_our_log():
    reader, writer = os.pipe()
    with socket.create_server(("127.0.0.1", 0)) as taken, open(reader), open(writer, "wb") as full:
        os.set_blocking(writer, False)
        os.write(writer, bytes(1 << 20))
        os.set_blocking(writer, True)
        listen = f"127.0.0.1:{taken.getsockname()[1]}"
        with running(*HANGDOG, "run", "--listen", listen, *ECHO, stderr=full) as process:
            process.send_signal(signal.SIGRTMAX)
            assert process.wait(30) == 7


def test_a_hung_server_is_killed_and_we_die_as_it_did(tmp_path):
    command = [build("locks/mutexes.c"), "crossed", "plain"]
    with supervising(tmp_path, ["--stall", 0.3, "--on-hang", "kill"], command) as dog:
        assert dog.process.wait(30) == -signal.SIGKILL
        assert [report["state"] for report in dog.saved()] == ["deadlock"]
        assert "DEADLOCK" in dog.logged("hang")["report"]
        assert dog.process.stdout.read() == ""
