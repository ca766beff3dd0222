"""NVML through the real pynvml, over the simulator's stand-in library."""

import os
import signal

import pytest

from hangdog.capture.tree import Tree
from hangdog.devices.reader import DeviceReader
from tests.sim.support import machine, server
from tests.support import wait_until


def read(reader, timeout=30):
    reader.start()
    return reader.finish(timeout)


def helpers(reader):
    (probe,) = reader._probes
    return list(Tree([probe._child._process.pid]).members())


@pytest.fixture
def reader(tmp_path):
    with DeviceReader(machine(tmp_path)) as reader:
        assert len(read(reader).devices) == 4
        yield reader


def test_readings_of_a_hang_come_from_one_helper_that_stays(tmp_path, reader):
    before = helpers(reader)
    with server(machine(tmp_path), "first-launch") as process:
        wait_until(lambda: read(reader).devices[2].busy_percent == 100, "GPU 2 to be busy")
        reading = read(reader)
    assert (reading.events, reading.gaps) == ([], [])
    assert [gpu.memory_busy_percent for gpu in reading.devices][2] == 0
    assert [gpu.pids for gpu in reading.devices] == [[process.pid]] * 4
    assert len({gpu.uuid for gpu in reading.devices}) == 4
    assert (reading.devices[0].driver[:4], reading.devices[0].cuda) == ("535.", "12.2")
    assert helpers(reader) == before


def test_a_side_question_that_fails_costs_no_reading(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import pynvml\n"
        "def fail(*_): raise pynvml.NVMLError(pynvml.NVML_ERROR_UNKNOWN)\n"
        "pynvml.nvmlDeviceRegisterEvents = pynvml.nvmlDeviceGetComputeRunningProcesses = fail\n"
    )
    with DeviceReader(machine(tmp_path, PYTHONPATH=str(tmp_path))) as reader:
        assert [gpu.busy_percent for gpu in read(reader).devices] == [0] * 4


def test_the_inherited_library_path_is_honoured(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", machine(tmp_path, gpus=2))
    with DeviceReader() as reader:
        assert len(read(reader).devices) == 2


def test_each_xid_is_reported_once_with_its_repeats_folded(tmp_path, reader):
    with open(tmp_path / "xid", "a") as log:
        log.write("1 119\n1 119\n3 79\n")
    events = read(reader).events
    assert [(e.kind, e.values["gpu"], e.values["xid"], e.count) for e in events] == [
        ("xid", 1, 119, 2),
        ("xid", 3, 79, 1),
    ]
    assert read(reader).events == []


def test_a_lost_gpu_keeps_its_name_and_the_others_are_read(tmp_path, reader):
    uuid = read(reader).devices[1].uuid
    (tmp_path / "gpu1.lost").touch()
    reading = read(reader)
    assert [gpu.health for gpu in reading.devices] == [None, "lost", None, None]
    assert (reading.devices[1].uuid, reading.devices[1].busy_percent) == (uuid, None)
    assert [(event.kind, event.values["gpu"]) for event in reading.events] == [("gpu-lost", 1)]


def test_a_driver_that_hangs_is_a_gap_and_loses_no_xid(tmp_path, reader):
    before = helpers(reader)
    (tmp_path / "nvml.hang").touch()
    for _ in range(3):
        assert read(reader, 0.02).gaps == ["NVML did not answer in time"]
    (tmp_path / "xid").write_text("0 109\n")
    (tmp_path / "nvml.hang").unlink()
    (probe,) = reader._probes
    wait_until(lambda: probe._child.read(0, lambda out: out.endswith(b"}\n")), "the late answer")
    reading = read(reader)
    assert ([event.values["xid"] for event in reading.events], reading.gaps) == ([109], [])
    assert helpers(reader) == before


def test_a_helper_that_dies_is_a_gap_and_is_replaced(reader):
    os.kill(helpers(reader)[0], signal.SIGKILL)
    assert read(reader).gaps == ["NVML gave no readings (exit code -9)"]
    assert len(read(reader).devices) == 4


def test_a_broken_driver_is_named(tmp_path):
    with DeviceReader(machine(tmp_path, HANGDOG_SIM_NVML_INIT=18)) as reader:
        (gap,) = read(reader).gaps
    assert gap.startswith("NVML failed") and "version mismatch" in gap


def test_a_library_without_hardware_is_no_gap(tmp_path):
    with DeviceReader(machine(tmp_path, HANGDOG_SIM_NVML_INIT=9)) as reader:
        assert bool(read(reader).gaps) == os.path.exists("/dev/nvidiactl")
