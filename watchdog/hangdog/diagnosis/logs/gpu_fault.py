"""An Xid or a lost GPU. Of several, the first that does not merely follow another is the cause."""

from collections.abc import Iterator
from typing import NamedTuple

from hangdog.diagnosis.logs.log import Log, earliest, listed, on_host, quoted, ranks_of, repeats
from hangdog.model.events import Event
from hangdog.model.report import Finding

RESET = "Stop the GPU's jobs and reset it (nvidia-smi -r -i GPU), or reboot the node."
REPORT = "If it returns, drain the node and send nvidia-bug-report.sh's output to the vendor."
RESTART = "Restart the job. The GPU itself needs no reset."
SANITIZE = "Find the faulty access: run the program under compute-sanitizer."
MOVE = "If it happens on this GPU alone, test it: dcgmi diag -r 3"


class Fault(NamedTuple):
    meaning: str
    advice: tuple[str, ...]
    application: bool = False


LOST = Fault(
    "it has fallen off the bus",
    ("Drain the node and power-cycle it.", "Check the GPU's power, cooling and seating.", REPORT),
)
MEMORY = Fault(
    "an uncorrectable memory error",
    (RESET, "Check that the rows were remapped: nvidia-smi -q -d ECC,ROW_REMAPPER", REPORT),
)
NVLINK = Fault("an NVLink error", (RESET, "Check the links: nvidia-smi nvlink -e", REPORT))
GSP = Fault("its GSP firmware does not answer", (RESET, "Update the driver.", REPORT))
OTHER = Fault("a fault that NVIDIA's Xid catalogue explains", (RESET, REPORT))
XIDS = {
    8: Fault("it stopped processing", (RESTART, MOVE)),
    13: Fault("a kernel raised an exception", (SANITIZE, RESTART, MOVE), application=True),
    31: Fault("a kernel used a bad address", (SANITIZE, RESTART, MOVE), application=True),
    62: Fault("its micro-controller halted", (RESET, REPORT)),
    64: MEMORY._replace(meaning="it could not remap faulty memory"),
    79: LOST,
    94: Fault("a memory error, contained to one application", (RESTART, REPORT), application=True),
    109: Fault("a context switch timed out", (RESET, "Update the driver.", REPORT)),
    154: Fault("the driver asks for a recovery, after a fault that is not shown", (RESET, REPORT)),
    **dict.fromkeys((48, 95, 140), MEMORY),
    **dict.fromkeys((74, *range(144, 151)), NVLINK),
    **dict.fromkeys((119, 120), GSP),
}
FOLLOWERS = (43, 45, 63, 154)  # channels torn down, a row remapped, a recovery action
BENIGN = (92, 121)  # corrected errors


def find(log: Log) -> Iterator[Finding]:
    events = [e for e in log.of("xid", "gpu-lost", "gpu-error") if not _benign(e)]
    roots = [event for event in events if event.integer("xid") not in FOLLOWERS]
    # A recovery action alone still says that the GPU is unusable.
    roots = roots or [e for e in events if e.integer("xid") == 154 and "Required)" in e.text]
    if not roots:
        return
    # Broken hardware makes applications fault too, and the kernel knows more than CUDA does.
    best = min(map(_tier, roots))
    root = earliest([event for event in roots if _tier(event) == best])
    fault = _fault(root)
    others = listed(_name(event) for event in events if _name(event) != _name(root))
    process = f" in pid {root.pid}" if root.pid and fault.application else ""
    yield Finding(
        cause="gpu-fault",
        state="failed",
        evidence="observed",
        summary=f"{_name(root)}{process}: {fault.meaning}",
        details=quoted([root]) + [f"Also, most likely in its wake: {others}"] * bool(others),
        advice=list(fault.advice),
        ranks=ranks_of(event for event in roots if event.kind == "gpu-error"),
        values={key: root.values[key] for key in ("xid", "pci", "gpu") if key in root.values},
        count=repeats(event for event in roots if _name(event) == _name(root)),
    )


def _benign(event: Event) -> bool:
    return event.integer("xid") in BENIGN or (_fault(event) is NVLINK and "Nonfatal" in event.text)


def _tier(event: Event) -> tuple[bool, bool]:
    return _fault(event).application, event.kind != "xid"


def _fault(event: Event) -> Fault:
    if event.kind == "gpu-error":
        return MEMORY if "ECC" in event.word("reason") else NVLINK
    return LOST if event.kind == "gpu-lost" else XIDS.get(event.integer("xid") or 0, OTHER)


def _name(event: Event) -> str:
    device = event.word("gpu") or event.word("pci")
    name = f"{'NVSwitch' if 'sxid' in event.values else 'GPU'} {device}" if device else "a GPU"
    return (f"Xid {event.word('xid')} on " if event.kind == "xid" else "") + name + on_host(event)
