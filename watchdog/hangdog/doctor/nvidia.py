"""NVIDIA's driver, and whether the CUDA and NCCL in use fit it."""

import glob
import re
from collections.abc import Iterator, Sequence

from hangdog.capture import procfs
from hangdog.devices.reading import Reading
from hangdog.diagnosis.engine import diagnose
from hangdog.diagnosis.gpus import gpu_label
from hangdog.doctor.checks import Check
from hangdog.doctor.library import Library
from hangdog.doctor.subject import Subject
from hangdog.model.devices import Device
from hangdog.model.snapshot import Snapshot

PCI_DEVICES = "/sys/bus/pci/devices"
_NCCL_BANNER = re.compile(rb"NCCL version (\d{1,3}\.\d{1,3}\.\d{1,3}(?:\+cuda\d{1,3}\.\d{1,3})?)")
_RUNTIME = re.compile(r"libcudart\.so\.(\d{1,3})")
_DRIVER_ADVICE = [
    "Run nvidia-smi, and look in dmesg for NVRM and Xid lines.",
    "After a driver upgrade, reboot: the loaded module and the libraries must be of one version.",
    "In a container, start it with `--gpus all` and NVIDIA_DRIVER_CAPABILITIES=compute,utility.",
]


def check_machine(reading: Reading) -> Iterator[Check]:
    gpus = [device for device in reading.devices if device.vendor == "nvidia"]
    troubles = [gap for gap in reading.gaps if gap.startswith("NVML")]
    if troubles:
        yield Check("nvidia-driver", "fail", "; ".join(troubles), _DRIVER_ADVICE)
    elif gpus:
        names = ", ".join(dict.fromkeys(gpu.name for gpu in gpus if gpu.name))
        versions = f"driver {gpus[0].driver or 'unknown'}, for CUDA {gpus[0].cuda or 'unknown'}"
        yield Check("nvidia-driver", "pass", f"{versions}; {gpu_label(gpus)}: {names}")
    elif _gpu_on_the_bus():
        summary = "this machine has an NVIDIA GPU, but its driver cannot be reached from here"
        yield Check("nvidia-driver", "warn", summary, _DRIVER_ADVICE)
    for finding in diagnose([Snapshot("live", events=reading.events)]).findings:
        yield Check.failing("nvidia-gpus", finding)


def check_libraries(subject: Subject, gpus: Sequence[Device]) -> Iterator[Check]:
    if subject.pid is None and not gpus:
        return
    newest = next((gpu.cuda for gpu in gpus if gpu.cuda), None)
    runtimes = [lib for lib in _named(subject, "libcudart") if _RUNTIME.search(lib.name)]
    if runtimes:
        yield _check_runtime(subject, runtimes, newest)
    if copies := _named(subject, "libnccl.so"):
        yield _check_nccl(subject, copies)


def _check_runtime(subject: Subject, runtimes: Sequence[Library], newest: str | None) -> Check:
    majors = sorted({int(major) for lib in runtimes for major in _RUNTIME.findall(lib.name)})
    summary = "CUDA runtime " + " and ".join(map(str, majors))
    if newest is None:
        return Check("cuda-runtime", "pass", f"{summary}; without NVML it is not compared")
    # Within one major version, a runtime works on an older driver.
    supported = int(newest.partition(".")[0])
    compatibility = any("/compat" in lib.path for lib in _named(subject, "libcuda.so"))
    if majors[-1] <= supported or compatibility:
        return Check("cuda-runtime", "pass", f"{summary}, which the driver can run")
    return Check(
        "cuda-runtime",
        "fail" if subject.pid and majors[0] > supported else "warn",
        f"{summary}, but the driver goes up to CUDA {newest}",
        [
            f"Install builds for CUDA {supported}, or upgrade the driver.",
            "On data-centre GPUs, put NVIDIA's cuda-compat package first on LD_LIBRARY_PATH.",
        ],
    )


def _check_nccl(subject: Subject, copies: Sequence[Library]) -> Check:
    # Two builds with one version number can differ, so the build id is given too.
    summary = "; ".join(
        f"NCCL {copy.search(_NCCL_BANNER) or 'of unknown version'} at {copy.path}"
        + (f", build {copy.build_id}" if copy.build_id else "")
        for copy in copies
    )
    if len({copy.build_id or copy.path for copy in copies}) == 1:
        return Check("nccl", "pass", summary)
    where = "loaded" if subject.pid else "installed"
    advice = ["Keep one, and the same on every node. NCCL_DEBUG=VERSION prints the one in use."]
    return Check("nccl", "warn", f"several builds are {where}: {summary}", advice)


def _named(subject: Subject, prefix: str) -> list[Library]:
    return [library for library in subject.libraries if library.name.startswith(prefix)]


def _gpu_on_the_bus() -> bool:
    return any(
        procfs.read_line(f"{device}/vendor").startswith(b"0x10de")
        and procfs.read_line(f"{device}/class").startswith(b"0x03")
        for device in glob.glob(f"{PCI_DEVICES}/*")
    )
