"""Stacks in namespaces, on other glibcs and Pythons, without privilege, in gVisor and in cores."""

import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from hangdog.capture.core import read_core
from hangdog.errors import HangdogError
from hangdog.model.threads import Thread
from tests.capture.targets import (
    FRAME_POINTERS,
    SHAPES,
    assert_shapes,
    by_name,
    capture,
    functions,
    shapes_library,
    shapes_program,
    status,
    witness,
    witness_program,
)
from tests.integration.test_locks import in_pid_namespace, sysroot_flags
from tests.support import HANGDOG, PROGRAMS, build, report_of, require, running, wait_until

PYTHON_PROGRAM = PROGRAMS / "capture/threads.py"


def threads_of(output):
    threads = msgspec.convert(json.loads(output)["threads"], list[Thread])
    return {thread.name: thread for thread in threads}


def as_user(uid, *capabilities):
    """Each may read any file, so that the checkout can lie anywhere; none may trace by default."""
    listed = ",".join(f"+{name}" for name in ("dac_read_search", *capabilities))
    ids = (f"--reuid={uid}", f"--regid={uid}", "--clear-groups")
    return [require("setpriv"), *ids, f"--inh-caps={listed}", f"--ambient-caps={listed}"]


def dump_as(user, pid):
    command = [*user, *HANGDOG, "dump", str(pid), "--samples=1", "--json"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("frame_pointers", FRAME_POINTERS)
@pytest.mark.parametrize("version", ["2.17", "2.28", "2.39"])
def test_on_other_glibcs(version, frame_pointers):
    program = shapes_program(*sysroot_flags(version), *FRAME_POINTERS[frame_pointers])
    with running(program, env={"RANK": "3"}) as process:
        snapshot = capture(process.pid)
    assert_shapes(by_name(snapshot), "shapes")
    assert snapshot.processes[0].rank == 3


def test_a_static_program():
    with running(build("capture/witness.c", "-static"), "sleepers", env={"RANK": "3"}) as process:
        snapshot = capture(process.pid)
    assert [(len(t.frames) > 3, t.truncated, t.rank) for t in snapshot.threads] == 4 * [
        (True, None, 3)
    ]


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13"])
def test_python_frames_in_another_pid_namespace(version):
    with running(
        *in_pid_namespace(), require(f"python-{version}/bin/python"), PYTHON_PROGRAM
    ) as outer:
        snapshot = capture(outer.pid)
        worker = by_name(snapshot)["rank-5"]
        assert worker.tid in status(worker.pid, "State")
    [holder] = [thread for thread in snapshot.threads if thread.holds_gil]
    assert (holder.python_frames[0].function, worker.python_frames[0].function) == (
        "keep_gil",
        "rest",
    )
    assert (holder.truncated, worker.truncated, snapshot.gaps) == (None, None, [])


def test_a_title_gives_the_rank_and_does_not_hide_the_environment():
    program = "import setproctitle as s; s.setproctitle('VLLM::Worker_TP3'); input('ready\\n')"
    with running(require("torch/bin/python"), "-uc", program, env={"NCCL_DEBUG": "WARN"}) as worker:
        [process] = capture(worker.pid).processes
    assert (process.rank, process.environment) == (3, {"NCCL_DEBUG": "WARN"})


def test_a_library_that_only_the_targets_mount_namespace_has(tmp_path):
    library = tmp_path / "libshapes.so"
    shutil.copy(witness_program(), library)  # what we see at that path is another file
    steps = [
        ["mount", "-t", "tmpfs", "none", tmp_path],
        ["cp", shapes_library(), library],
        ["exec", *as_user(4001), build("capture/load.c", "-ldl"), library],
    ]
    script = " && ".join(shlex.join(map(str, step)) for step in steps)
    with running(require("unshare"), "--mount", "sh", "-c", script) as process:
        result = dump_as(as_user(4002, "sys_ptrace"), process.pid)
    assert_shapes(threads_of(result.stdout), "libshapes.so.1")


def test_a_user_reads_their_own_process_and_gets_the_remedy_for_anothers():
    with running(*as_user(4001), witness_program(), "sleepers", "clock") as process:
        own, other = dump_as(as_user(4001), process.pid), dump_as(as_user(4002), process.pid)
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and int(scope.read_text()):
        assert "ptrace_scope" in own.stderr
    else:
        assert "read_clock" in functions(threads_of(own.stdout)["clock"])
    assert (other.returncode, other.stdout) == (2, "")
    assert "belongs to user 4001" in other.stderr
    assert "SYS_PTRACE" in other.stderr


def test_a_child_of_another_user_is_a_gap_with_the_remedy():
    child = shlex.join([*as_user(4002), str(witness_program())])
    parent = f"{child} <&0 & exec {shlex.join(as_user(4001))} sleep 170"
    with running("bash", "-c", parent) as process:
        wait_until(lambda: status(process.pid, "Uid") == {process.pid: "4001"}, "the parent")
        result = dump_as(as_user(4001), process.pid)
    assert "belongs to user 4002" in result.stdout or "ptrace_scope" in result.stderr
    assert result.returncode == 2 or threads_of(result.stdout)["sleep"].frames


def freezers():
    """The folders of the cgroup freezers that this machine has, with their switches."""
    root = Path("/sys/fs/cgroup")
    kinds = [(root / "freezer", "freezer.state", "FROZEN", "THAWED")]
    kinds += [(folder, "cgroup.freeze", "1", "0") for folder in (root, root / "unified")]
    return [kind for kind in kinds if (kind[0] / "cgroup.procs").exists()]


@pytest.mark.parametrize(("root", "switch", "on", "off"), freezers())
def test_a_frozen_process_is_called_frozen_and_read(root, switch, on, off):
    group = root / f"hangdog-test-{os.getpid()}"
    group.mkdir()
    try:
        with witness("sleepers", "clock") as process:
            (group / "cgroup.procs").write_text(str(process.pid))
            (group / switch).write_text(on)
            try:
                wait_until(lambda: "R" not in status(process.pid, "State").values(), "the freeze")
                report = report_of("dump", process.pid, "--samples", 2)
            finally:
                (group / switch).write_text(off)
    finally:
        group.rmdir()
    assert {(t["state"], bool(t["frames"])) for t in report["threads"]} == {("frozen", True)}
    assert report["findings"][0]["cause"] == "process-stopped"


def test_under_gvisor_every_thread_is_read_and_the_report_says_that_sleepers_were_stopped(tmp_path):
    dump = shlex.join([*HANGDOG, "dump", "--json", "--samples=2"])
    script = f"""
        coproc {shlex.quote(str(shapes_program()))}; shapes=$COPROC_PID; read <&${{COPROC[0]}}
        exec 3< <(sleep 170 | {shlex.quote(str(witness_program()))} clock); read <&3
        {dump} $shapes $! | cat
    """
    sandbox = [require("runsc"), f"--root={tmp_path}", "--network=none", "--ignore-cgroups", "do"]
    output = subprocess.run([*sandbox, "bash", "-c", script], stdout=subprocess.PIPE).stdout
    threads = threads_of(output)
    assert_shapes(threads, "shapes")
    assert "read_clock" in functions(threads["clock"])
    assert any("stopped briefly" in note for note in json.loads(output)["notes"])


def gcore(pid, folder):
    command = [require("gdb"), "-batch", "-nx", "-p", str(pid), "-ex", f"gcore {folder}/core"]
    subprocess.run(command, capture_output=True, check=True, env={})
    return folder / "core"


def small_stacks(*command):
    return ["sh", "-c", 'ulimit -s 512; exec "$@"', "sh", *command]


@pytest.fixture(scope="module")
def shapes_core(tmp_path_factory):
    folder = tmp_path_factory.mktemp("core")
    program = shutil.copy(shapes_program(), folder / "shapes")
    variables = {"RANK": "3", "HF_TOKEN": "s3cret", "MALLOC_ARENA_MAX": "1"}
    with running(*small_stacks(program), env=variables) as process:
        return gcore(process.pid, folder), capture(process.pid)


def test_a_core_gives_what_the_live_process_gave(shapes_core):
    path, live = shapes_core
    snapshot = read_core(path)
    names = {thread.tid: thread.name for thread in live.threads}
    assert_shapes({names[thread.tid]: thread for thread in snapshot.threads}, "shapes")
    assert snapshot.processes[0].environment == {"RANK": "3"}
    assert (snapshot.gaps, snapshot.events) == ([], [])


def test_a_core_names_the_file_that_it_lacks_and_finds_it_beside_itself(shapes_core, tmp_path):
    path, _ = shapes_core
    program = path.with_name("shapes")
    shutil.copy(path, tmp_path)
    program.rename(tmp_path / "away")
    try:
        shutil.copy(witness_program(), tmp_path / "shapes")  # another build is not taken for it
        [gap] = read_core(tmp_path / "core").gaps
        shutil.copy(tmp_path / "away", tmp_path / "shapes")
        found = read_core(tmp_path / "core")
    finally:
        shutil.move(tmp_path / "away", program)
    assert gap.startswith(f"{program} (build id ")
    assert found.gaps == []
    assert sum("inner" in functions(thread) for thread in found.threads) >= len(SHAPES)


def test_a_damaged_core_is_read_or_refused(shapes_core, tmp_path):
    whole, chance, read = shapes_core[0].read_bytes(), random.Random(7), 0
    for _ in range(60):
        data = bytearray(whole)
        for _ in range(chance.choice([3, 30, 300])):
            # gdb puts the headers first and the notes last.
            data[chance.choice([chance.randrange(4096), -chance.randrange(1, 60_000)])] = (
                chance.randrange(256)
            )
        (tmp_path / "core").write_bytes(data[: chance.choice([None, None, len(data) - 5000])])
        try:
            read += bool(read_core(tmp_path / "core").threads)
        except HangdogError as error:
            assert str(tmp_path) in error.cause
    assert read > 10


@pytest.mark.parametrize("version", ["3.10", "3.13"])
def test_python_frames_from_a_core(version, tmp_path):
    python = require(f"python-{version}/bin/python")
    with running(*small_stacks(python, PYTHON_PROGRAM), env={"MALLOC_ARENA_MAX": "1"}) as process:
        snapshot = read_core(gcore(process.pid, tmp_path))
    tops = [(thread.python_frames[0].function, thread.holds_gil) for thread in snapshot.threads]
    assert sorted(tops) == [("keep_gil", True), ("rest", False)]
    assert snapshot.processes[0].environment["CUDA_LAUNCH_BLOCKING"] == "1"


def test_a_core_tells_a_crash_from_a_signal_that_someone_sent(tmp_path):
    def events(action):
        command = [sys.executable, "-c", f"import ctypes, os, time; {action}"]
        gdb = [require("gdb"), "-batch", "-nx", "-ex", "run", "-ex", f"gcore {tmp_path}/core"]
        subprocess.run([*gdb, "--args", *command], capture_output=True, check=True, env={})
        return [event.values for event in read_core(tmp_path / "core").events]

    assert events("ctypes.string_at(1)") == [{"reason": signal.strsignal(signal.SIGSEGV)}]
    assert events("os.system('kill -ABRT $PPID'); time.sleep(60)") == []
