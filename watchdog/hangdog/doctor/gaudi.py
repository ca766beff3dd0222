"""Gaudi's devices, and the environment that FastDeploy needs on them."""

import os
from collections.abc import Iterator, Sequence

from hangdog.devices.reading import Reading
from hangdog.doctor.checks import Check, Status
from hangdog.doctor.subject import Subject
from hangdog.model.devices import Device
from hangdog.model.ranges import fold_ranges
from hangdog.secrets import mask_text

_SETTINGS = {
    "PADDLE_DISTRI_BACKEND": "xccl",
    "PADDLE_XCCL_BACKEND": "intel_hpu",
    "FD_ATTENTION_BACKEND": "HPU_ATTN",
}
# What GC_KERNEL_PATH must list, and where each is usually found.
_KERNELS = {
    "libtpc_kernels.so": "/usr/lib/habanalabs",
    "libcustom_tpc_perf_lib.so": "SITE_PACKAGES/paddle_custom_device/intel_hpu",
}
_DEVICE_ADVICE = [
    "Run hl-smi, and look in dmesg for habanalabs lines.",
    "In a container, start it with `--runtime=habana -e HABANA_VISIBLE_DEVICES=all`.",
]


def check_machine(reading: Reading) -> Iterator[Check]:
    cards = [device for device in reading.devices if device.vendor == "gaudi"]
    troubles = [gap for gap in reading.gaps if gap.startswith("hl-smi")]
    if silent := [card.index for card in cards if card.memory_used_bytes is None]:
        troubles.append(f"no readings from card {fold_ranges(silent)}")
    if troubles:
        yield Check("gaudi-devices", "fail", "; ".join(troubles), _DEVICE_ADVICE)
    elif cards:
        listed = f"cards {fold_ranges(card.index for card in cards)}: {cards[0].name}"
        yield Check("gaudi-devices", "pass", f"driver {cards[0].driver or 'unknown'}; {listed}")


def check_fastdeploy(subject: Subject, cards: Sequence[Device]) -> Iterator[Check]:
    if not cards or (subject.pid and "fastdeploy" not in subject.command):
        return
    problems = [*_settings(subject), *_kernels(subject)]
    if not problems:
        yield Check("fastdeploy", "pass", "the environment has what FastDeploy needs on Gaudi")
        return
    # A shell may serve another framework, or leave the rest to the job's script.
    status: Status = "fail" if subject.pid else "warn"
    summary = "for FastDeploy on Gaudi, " + "; ".join(problem for problem, _ in problems)
    yield Check("fastdeploy", status, mask_text(summary), [cure for _, cure in problems])


def _settings(subject: Subject) -> Iterator[tuple[str, str]]:
    for name, wanted in _SETTINGS.items():
        if (value := subject.environment.get(name)) != wanted:
            yield (
                f"{name} is {'not set' if value is None else repr(value)}",
                f"export {name}={wanted}",
            )


def _kernels(subject: Subject) -> Iterator[tuple[str, str]]:
    paths = list(filter(None, subject.environment.get("GC_KERNEL_PATH", "").split(":")))
    for name, folder in _KERNELS.items():
        if name not in map(os.path.basename, paths):
            cure = f"export GC_KERNEL_PATH={folder}/{name}${{GC_KERNEL_PATH:+:$GC_KERNEL_PATH}}"
            yield f"GC_KERNEL_PATH lacks {name}", cure
    for path in filter(os.path.isabs, paths):
        if not os.path.exists(subject.root + path):
            cure = f"Put the real path of {os.path.basename(path)} in GC_KERNEL_PATH."
            yield f"{path} does not exist", cure
