"""`hangdog doctor`, and what device readings cost a sidecar. NVML here is the simulator's."""

import statistics
import subprocess
import tempfile

from tests.benchmarks.measure import Row, peak_megabytes, side_by_side, wall_seconds
from tests.sim.support import machine
from tests.support import require, running

READINGS = """if True:
    import time
    from hangdog.devices.reader import DeviceReader
    with DeviceReader() as reader:
        for count in (1, 1000):
            began = time.perf_counter()
            for _ in range(count):
                reader.start()
                assert len(reader.finish(30).devices) == 8
            print((time.perf_counter() - began) / count)"""
TORCH = "import torch; print('ready', flush=True); input()"


def run(bin):
    doctor = [bin / "hangdog", "doctor"]
    with running(require("torch/bin/python"), "-c", TORCH) as target:
        cases = {"this machine": doctor, "a process with torch loaded": [*doctor, target.pid]}
        rows = [
            Row(f"doctor, {case}", f"{s * 1000:.0f} ms") for case, s in side_by_side(cases).items()
        ]
    rows.append(Row("doctor, peak memory", f"{peak_megabytes(doctor):.0f} MB"))
    with tempfile.TemporaryDirectory() as folder:
        environment = machine(folder, gpus=8)
        seconds = statistics.median(wall_seconds(doctor, env=environment) for _ in range(5))
        output = subprocess.check_output([bin / "python", "-c", READINGS], env=environment)
    first, later = map(float, output.split())
    return [
        *rows,
        Row("doctor, 8 simulated GPUs", f"{seconds * 1000:.0f} ms"),
        Row("first reading of 8 simulated GPUs", f"{first * 1000:.0f} ms"),
        Row("each later reading", f"{later * 1000:.2f} ms"),
    ]
