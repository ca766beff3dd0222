"""NVIDIA's faults, as the kernel log, nvidia-smi and CUDA report them."""

from hangdog.readers.logs.rules import Rule

_PCI = r"(?P<pci>[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2})(?:\.\d)?"

RULES = (
    Rule(
        "xid",
        "NVRM: Xid",
        rf"NVRM: Xid \((?:PCI:)?{_PCI}(?: GPU-I:\d{{1,3}}(?: GPU-CI:\d{{1,3}})?)?\): "
        r"(?P<xid>\d{1,4})\b(?:,? pid=(?:(?P<pid>\d{1,9})|'?<unknown>'?))?"
        r"(?:, name=(?P<name>[^,<][^,]{0,31}))?",
    ),
    Rule(
        "gpu-lost",
        "fallen off the bus",
        rf"NVRM: GPU (?:at )?{_PCI}:? (?:GPU )?has fallen off the bus",
    ),
    Rule(
        "gpu-lost",
        "Unable to determine the device handle for",
        rf"Unable to determine the device handle for (?i:GPU) ?(?:(?P<gpu>\d{{1,3}}): )?{_PCI}: "
        r"(?:GPU is lost|Unknown Error)",
    ),
    Rule("gpu-lost", "NVMLError_GpuIsLost", r"NVMLError_GpuIsLost: GPU is lost"),
    Rule(
        "gpu-error",
        ("uncorrectable ECC error encountered", "uncorrectable NVLink error detected"),
        r"(?:CUDA error: |[Cc]uda failure (?:\d{1,3} )?')"
        r"(?P<reason>uncorrectable (?:ECC|NVLink) error)",
    ),
    Rule(
        "gpu-error",
        "SXid (PCI:",
        rf"SXid \(PCI:{_PCI}\): (?P<sxid>\d{{1,6}}), Fatal",
        reason="fatal NVSwitch error",
    ),
)
