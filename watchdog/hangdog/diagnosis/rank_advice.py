"""What to try when ranks wait for each other."""

from hangdog.model.report import Cause

CHECK_ORDER = (
    "Rerun with TORCH_DISTRIBUTED_DEBUG=DETAIL, which compares each collective across the ranks, "
    "or with the flight recorder (TORCH_FR_BUFFER_SIZE=2000, TORCH_NCCL_DUMP_ON_TIMEOUT=1)."
)

ADVICE: dict[Cause, list[str]] = {
    "collective-missing-rank": [
        "Read the missing rank's stack: the others only wait for it.",
        "Look for a branch, an early return or a caught exception that only some ranks take, and "
        "for inputs of unequal length.",
        CHECK_ORDER,
    ],
    "collective-mismatch": [
        "Make every rank call the same collectives in the same order, with the same sizes.",
        "Look for a call that depends on the rank or on its data, just before the odd rank's line.",
        CHECK_ORDER,
    ],
    "gpu-kernel-stuck": [
        "Look in dmesg for an Xid, and check the links: nvidia-smi nvlink -e",
        "If the job spans machines, dump them all: the missing rank may be on another.",
        CHECK_ORDER,
        "Name the kernel: cuda-gdb -p PID -batch -ex 'info cuda kernels'. This stops the process.",
    ],
    "peer-lost": [
        "Find why the first rank ended: its log, and dmesg on its node for the OOM killer or an "
        "Xid. The other ranks' errors are echoes.",
        "Restart the job: a communicator does not survive the loss of a rank.",
    ],
    "bootstrap-network": [
        "Check that every rank started, with the same world size, address and port.",
        "Set NCCL_SOCKET_IFNAME and GLOO_SOCKET_IFNAME to an interface that all nodes can reach, "
        "and check the firewall between them.",
        "Rerun with NCCL_DEBUG=INFO to see which address each rank tries.",
    ],
    "no-progress": [
        "Dump the ranks on the other machines too: `hangdog dump --slurm-job ID`, or `hangdog "
        "dump` on each and `hangdog analyze` over the results.",
        CHECK_ORDER,
    ],
}
