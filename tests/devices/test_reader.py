"""The reader's promises, with stand-ins for tools that work, fail and never return."""

import subprocess
import sys
from pathlib import Path

import pytest

from hangdog.devices import probe
from hangdog.devices.child import Child
from hangdog.devices.reader import DeviceReader
from tests.devices.stand_ins import HL_SMI, install, npu_table, printing
from tests.support import running, wait_until


def read(reader, timeout=30, vendor_gaps=("npu-smi", "hl-smi")):
    """One reading, less what a real GPU in this machine adds."""
    reader.start()
    reading = reader.finish(timeout)
    reading.devices = [device for device in reading.devices if device.vendor != "nvidia"]
    reading.gaps = [gap for gap in reading.gaps if gap.startswith(vendor_gaps)]
    return reading


def hanging_tool(folder):
    """Each run adds a line to `pids`: its own id and that of a child."""
    (folder / "pids").touch()
    return install(folder, "npu-smi", f"sleep 60 & echo $$ $! >> {folder}/pids; wait")


def runs(folder, count):
    lines = (folder / "pids").read_text().splitlines
    return lines() if len(lines()) >= count else None


def gone(pids):
    def alive(pid):
        try:
            return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
        except OSError:
            return False

    return not any(map(alive, pids.split()))


def test_a_machine_without_devices_starts_and_imports_nothing():
    program = """if True:
        import sys
        from hangdog.devices import installed, reader
        installed.NVIDIA_CONTROL = installed._WSL_GPU = "/nonexistent"
        with reader.DeviceReader({"PATH": "", "LD_LIBRARY_PATH": ""}) as devices:
            devices.start()
            print(devices.finish(1), {"subprocess", "pynvml"} & set(sys.modules))"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output == "Reading(devices=[], events=[], gaps=[]) set()\n"


def test_a_tool_that_fails_is_a_gap_and_the_rest_is_delivered(tmp_path):
    install(tmp_path, "hl-smi", printing(HL_SMI))
    environment = install(tmp_path, "npu-smi", "echo 'dcmi module initialize failed' >&2; exit 187")
    with DeviceReader(environment) as reader:
        reading = read(reader)
        assert [device.vendor for device in reading.devices] == ["gaudi", "gaudi"]
        assert reading.gaps == [
            "npu-smi gave no readings (exit code 187): dcmi module initialize failed"
        ]
        install(tmp_path, "npu-smi", printing(npu_table()))
        reading = read(reader)
        assert (len(reading.devices), reading.gaps) == (4, [])


@pytest.mark.parametrize(
    ("content", "gap"),
    [
        ("#!/bin/sh\nexec yes", "npu-smi printed without end"),
        ("\0", "npu-smi could not be started: Exec format error"),
    ],
)
def test_a_broken_tool(tmp_path, content, gap):
    environment = install(tmp_path, "npu-smi", "")
    (tmp_path / "npu-smi").write_text(content)
    with DeviceReader(environment) as reader:
        assert read(reader).gaps == [gap]


def test_a_tool_that_hangs_is_not_run_again_and_ends_with_the_reader(tmp_path):
    with DeviceReader(hanging_tool(tmp_path)) as reader:
        for _ in range(5):
            assert read(reader, 0.02).gaps == ["npu-smi did not answer in time"]
        (pids,) = wait_until(lambda: runs(tmp_path, 1), "the tool to start")
    wait_until(lambda: gone(pids), "the tool to end")


def test_a_tool_that_hangs_for_long_is_replaced_but_only_once_it_is_dead(tmp_path, monkeypatch):
    monkeypatch.setattr(probe, "GIVE_UP_SECONDS", 0)
    with DeviceReader(hanging_tool(tmp_path)) as reader:
        read(reader, 0)
        (first,) = wait_until(lambda: runs(tmp_path, 1), "the tool to start")
        with monkeypatch.context() as unkillable:
            unkillable.setattr(Child, "exit_code", lambda *_, **__: None)
            assert read(reader, 0).gaps == ["npu-smi is stuck in the driver and cannot be killed"]
        wait_until(lambda: gone(first), "the first to end")
        read(reader, 0)
        wait_until(lambda: runs(tmp_path, 2), "the second to start")


def test_nothing_outlives_a_killed_reader(tmp_path):
    program = """if True:
        import sys, threading
        from hangdog.devices.reader import DeviceReader
        reader = DeviceReader({"PATH": sys.argv[1]})
        starter = threading.Thread(target=reader.start)
        starter.start()
        starter.join()
        print("ready", flush=True)
        sys.stdin.read()"""
    with running(sys.executable, "-c", program, hanging_tool(tmp_path)["PATH"]) as process:
        (pids,) = wait_until(lambda: runs(tmp_path, 1), "the tool to start")
        assert not gone(pids), "it must outlive the thread that started it"
        process.kill()
        wait_until(lambda: gone(pids), "the tool and its child to end")
