"""`hangdog analyze` on what the real tools print of programs that really hang."""

import signal
import sys

import pytest

from tests.capture.waits import scenes
from tests.readers import tools
from tests.sim.support import job, machine, server
from tests.support import hangdog, report_of, running, wait_until

WAITING = """
import faulthandler, signal, threading, time
signal.alarm(170)
signal.signal(signal.SIGINT, signal.default_int_handler)
faulthandler.register(signal.SIGUSR1, all_threads=True)
def wait_for_batch(password="hunter2xyz"):
    print("ready", flush=True)
    time.sleep(999)
threading.Thread(target=threading.Event().wait, daemon=True).start()
wait_for_batch()
"""


def analyzed(text):
    return report_of("analyze", "-", input=text)


def causes(report):
    return [finding["cause"] for finding in report["findings"]]


def blamed(report):
    return [t for t in report["threads"] if t["id"] in report["findings"][0]["threads"]]


def scene(name):
    (found,) = (s for s in scenes.C_SCENES + scenes.PYTHON_SCENES if name in s.command.split())
    return found


@pytest.fixture(scope="module")
def stuck_server(tmp_path_factory):
    with server(machine(tmp_path_factory.mktemp("machine")), "first-launch") as process:
        yield process


@pytest.mark.parametrize("tool", tools.NATIVE)
def test_each_native_tool_shows_the_simulated_drivers_holder(stuck_server, tool):
    report = analyzed(tools.dump_with(tool, stuck_server.pid))
    (holder,) = blamed(report)
    assert causes(report) == ["cuda-lazy-loading"]
    assert "launch_activation" in [frame["function"] for frame in holder["frames"]]
    assert tool == "lldb" or holder["tid"] == stuck_server.tids[stuck_server.leader]
    assert [w["holders"] for w in report["waits"] if w["kind"] == "rwlock"] == [[holder["id"]]] * 3


def test_two_dumps_prove_the_deadlock(stuck_server):
    report = analyzed("".join(tools.dump_with("gdb", stuck_server.pid) for _ in range(2)))
    assert (report["state"], len(report["processes"])) == ("deadlock", 1)


@pytest.mark.parametrize("tool", ["gdb", "eu-stack"])
def test_a_healthy_server_gives_no_finding(tmp_path, tool):
    with server(machine(tmp_path), "healthy") as process:
        report = analyzed(tools.dump_with(tool, process.pid))
    assert report["threads"]
    assert not report["findings"]


def test_a_folder_of_ranks_shows_the_missing_one(tmp_path):
    (folder := tmp_path / "dumps").mkdir()
    with job(machine(tmp_path), "skip", odd_rank=2) as launcher:
        for rank, pid in enumerate(launcher.pids):
            (folder / f"rank{rank}.txt").write_text(tools.dump_with("eu-stack-verbose", pid))
    finding = report_of("analyze", folder)["findings"][0]
    assert (finding["cause"], finding["ranks"]) == ("collective-missing-rank", [2])


def test_owners_that_were_printed_in_gdb_close_a_cycle(tmp_path):
    crossed = scenes.Scene("mutexes.c crossed plain", scenes.CROSSED)
    with scenes.staged(crossed, tmp_path) as process:
        text = tools.dump_with("gdb", process.pid).partition("[Inferior")[0]
        for lock in (wait["resource"] for wait in analyzed(text)["waits"] if wait["resource"]):
            command = f"p *(pthread_mutex_t *) {lock}"
            output = tools.output_of(*tools.GDB, "-ex", command, "-p", process.pid)
            text += f"(gdb) {command}\n$1{output.partition('$1')[2].splitlines()[0]}\n"
    report = analyzed(text)
    assert causes(report) == ["lock-cycle"]
    scenes.check_edges(crossed, scenes.waits_of(report))


@pytest.mark.parametrize(
    ("name", "tool", "kind"),
    [
        ("constructor_joins", "gdb-stripped", "loader"),
        ("gil_crossed", "gdb", "gil"),
        ("gil_crossed", "pystack-native", "gil"),
    ],
)
def test_the_inferred_holder_is_the_real_one(tmp_path, name, tool, kind):
    with scenes.staged(scene(name), tmp_path) as process:
        report = analyzed(tools.dump_with(tool, process.pid))
    assert scenes.waits_of(report)["b"] == (kind, ["a"])


def innermost(report):
    return [thread["python_frames"][0]["function"] for thread in report["threads"]]


@pytest.mark.parametrize("tool", tools.PYTHON)
def test_each_python_tool(tool):
    with running(sys.executable, "-c", WAITING) as process:
        text = tools.dump_with(tool, process.pid)
    report = analyzed(text)
    assert "wait_for_batch" in innermost(report)
    assert [thread["pid"] for thread in report["threads"]] == [process.pid] * 2
    assert "hunter2xyz" not in str(report["threads"])


def test_faulthandler_and_ctrl_c(tmp_path):
    with (
        open(log := tmp_path / "log", "w") as file,
        running(sys.executable, "-c", WAITING, stderr=file) as process,
    ):
        process.send_signal(signal.SIGUSR1)
        dump = wait_until(lambda: "<module>\n" in (text := log.read_text()) and text, "the dump")
        process.send_signal(signal.SIGINT)
        process.wait()
    assert innermost(analyzed(dump))[1:] == ["wait_for_batch"]
    assert innermost(analyzed(log.read_text().removeprefix(dump))) == ["wait_for_batch"]


def test_a_core_and_a_saved_dump_beside_a_log(tmp_path):
    (tmp_path / "dmesg").write_text("NVRM: Xid (PCI:0000:9b:00): 79, GPU has fallen off the bus.\n")
    with scenes.staged(scene("joins_its_waiter"), tmp_path) as process:
        tools.output_of(*tools.GDB, "-ex", f"gcore {tmp_path / 'core'}", "-p", process.pid)
        hangdog("dump", process.pid, "--out", tmp_path / "saved")
    for evidence in ("core", "saved"):
        report = report_of("analyze", tmp_path / evidence, tmp_path / "dmesg")
        assert (report["state"], sorted(causes(report))) == (
            "deadlock",
            ["gpu-fault", "lock-cycle"],
        )
