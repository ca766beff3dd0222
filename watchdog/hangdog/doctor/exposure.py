"""Whether a first launch can deadlock behind a collective: several GPUs in one process."""

import re
from collections.abc import Iterator, Sequence

from hangdog.capture.tree import Tree
from hangdog.diagnosis.cuda_advice import ADVICE, BARRIER, EAGER
from hangdog.diagnosis.cuda_calls import blocks_launches
from hangdog.doctor.checks import Check
from hangdog.doctor.subject import Subject
from hangdog.model.devices import Device
from hangdog.model.ranges import plural

NAME = "first-launch-hang"
# Lazy loading came with CUDA 11.7 and driver 515, and is the default from 12.2 and 535.
_LAZY_OFFERED, _LAZY_DEFAULT = 515, 535
_DRIVER_FILE = re.compile(r"libcuda\.so\.(\d{3})\.")


def check(subject: Subject, gpus: Sequence[Device]) -> Iterator[Check]:
    uses_cuda = any(library.name.startswith("libcuda.so") for library in subject.libraries)
    if not (uses_cuda if subject.pid else gpus):
        return
    count, who = _gpus_of(subject, gpus)
    environment = dict(subject.environment)
    if count is not None and count < 2:
        yield Check(NAME, "pass", f"not exposed: {who}")
    elif blocks_launches(environment):
        summary = f"{who}, with CUDA_LAUNCH_BLOCKING set"
        yield Check(NAME, "warn", summary, ADVICE["cuda-launch-blocking"])
    elif environment.get("NCCL_LAUNCH_MODE", "").upper() == "GROUP":
        yield Check(NAME, "pass", f"{who}, and NCCL_LAUNCH_MODE=GROUP guards against it")
    elif why := _why_lazy(subject, gpus):
        summary = f"{who}, and loading is lazy ({why}): a first launch can hang behind a collective"
        yield Check(NAME, "warn", summary, ADVICE["cuda-lazy-loading"])
    else:
        partial = [EAGER, BARRIER] if "CUDA_MODULE_LOADING" in environment else []
        yield Check(NAME, "pass", f"{who}, and loading is eager", partial)


def _gpus_of(subject: Subject, gpus: Sequence[Device]) -> tuple[int | None, str]:
    """How many GPUs the process has, or at most can have, and that in words."""
    if count := sum(subject.pid in gpu.pids for gpu in gpus):
        return count, f"the process uses {_gpus(count)}"
    # NVML may list another PID namespace's ids, so absence counts only beside a child's presence.
    listed = {pid for gpu in gpus for pid in gpu.pids}
    if subject.pid and listed and listed.intersection(Tree([subject.pid]).members()):
        return 0, "the process leaves the GPUs to its children"
    if subject.pid and "LOCAL_RANK" in subject.environment:
        return 1, "LOCAL_RANK is set, as for one process for each GPU"
    counts = [len(gpus)] if gpus else []
    if (visible := subject.environment.get("CUDA_VISIBLE_DEVICES")) is not None:
        # CUDA reads the list up to the first entry that names no device.
        counts.append(len(re.findall(r"[^,]+", re.split(r"(?:^|,)-", visible)[0])))
    who = "the process" if subject.pid else "one process"
    if not counts:
        return None, f"{who} may use several GPUs (NVML is not here to say)"
    return min(counts), f"{who} can use {_gpus(min(counts))}"


def _gpus(count: int) -> str:
    return f"{count} {plural('GPU', count)}"


def _why_lazy(subject: Subject, gpus: Sequence[Device]) -> str | None:
    # The loaded libcuda decides, and it can be newer than the kernel's driver.
    versions = [v for library in subject.libraries for v in _DRIVER_FILE.findall(library.name)]
    versions += [gpu.driver.partition(".")[0] for gpu in gpus if gpu.driver]
    driver = next((int(version) for version in versions if version.isdecimal()), _LAZY_DEFAULT)
    mode = subject.environment.get("CUDA_MODULE_LOADING", "").upper()
    if mode == "EAGER" or driver < _LAZY_OFFERED:
        return None
    if mode == "LAZY":
        return "CUDA_MODULE_LOADING=LAZY"
    return "the default from CUDA 12.2" if driver >= _LAZY_DEFAULT else None
