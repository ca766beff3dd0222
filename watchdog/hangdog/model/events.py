"""Facts that come from logs and vendor tools."""

from typing import Literal

from msgspec import Struct

Values = dict[str, int | float | str]

# Each kind with its values. Any of them may be absent. `member` is a rank within a group or a
# communicator, and Event.rank the global one.
Kind = Literal[
    # Collectives
    "collective-timeout",  # backend, member, seq, op, numel_in, numel_out, timeout_ms
    "collective-status",  # group, member, launched, completed; seq if this rank timed out
    "flight-recorder",  # this rank's is in the evidence
    "collective-call",  # from there: group, seq, op, sizes, state, caller, p2p, members
    "collective-fingerprint",  # member, seq, call: what one side of a detected mismatch ran
    "collective-mismatch",  # got and expected bytes, or detail: a mismatch that names no sides
    "missing-ranks",  # ranks, op: named by the library itself
    "ras-status",  # query, size: the nth status of RAS in this source, and the job's GPUs
    "launch-count",  # from RAS: query, group, op, launched, and member or how many members
    "communicator",  # member, size, stage: a rank joins one
    "watchdog-stuck",  # seconds
    # Connections and processes
    "connect-failed",  # peer, reason; joined and size
    "store-barrier",  # joined and size while a rank waits in it; neither once it has passed
    "peer-closed",  # peer, reason
    "peer-silent",  # from RAS: query, group, member, dead
    "exception",  # type, message, uncaught
    "crash",  # reason: said by the process itself, or by the kernel
    "exit",  # code, name, local_rank, first: said by its launcher
    "hung-task",  # name, seconds: the kernel saw it in an uninterruptible sleep
    "node-unresponsive",
    "node-unread",  # it answered, but with an error in place of its dump
    # Servers
    "phase",  # name, activity, finished, done, total, seconds_left, first_done, first_time
    "ready",  # start-up is over, or work was done
    "engine-waiting",  # seconds
    "engine-timeout",  # server, seconds
    "build-lock",  # path, seconds
    # Input
    "shuffle-buffer",  # finished, done, total, first_done, first_time
    "input-timeout",  # loader, seconds
    # NVIDIA
    "xid",  # xid, pci, gpu, name
    "gpu-lost",  # pci, gpu
    "gpu-error",  # reason: a hardware fault as CUDA or an NVSwitch reports it
    # Ascend
    "ascend-error",  # code; `inner` marks the runtime's second mention of one error
    "hccl-error",  # code
    "hccl-tls-differs",  # enabled, disabled
    "hccn-address",  # device, address (empty if it has none)
    "hccn-ping",  # device, peer, sent, received
    "hccn-link",  # device, status
    "hccn-health",  # device, status
    "hccn-tls",  # device, switch
    "hccn-tls-set",
    # glibc
    "static-tls",  # path, library
    "tls-race",
    # The reader's own
    "events-dropped",  # there were more different events than it keeps
]


class Event(Struct, gc=False):
    kind: Kind
    text: str = ""  # the line that said so, bounded and with secrets masked
    values: Values = {}  # what the line's fields hold; depends on `kind`
    rank: int | None = None
    host: str | None = None
    pid: int | None = None
    time: float | None = None  # seconds since the epoch, by the log's own clock
    source: str | None = None
    line: int | None = None
    count: int = 1  # repeats folded into this one

    def integer(self, name: str) -> int | None:
        value = self.values.get(name)
        return value if isinstance(value, int) else None

    def number(self, name: str) -> float | None:
        value = self.values.get(name)
        return None if isinstance(value, str) else value

    def word(self, name: str) -> str:
        return str(self.values.get(name, ""))
