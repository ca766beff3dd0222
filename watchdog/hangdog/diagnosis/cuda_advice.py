"""What each CUDA cause is called, and what to try against it."""

from hangdog.model.report import Cause

BARRIER = "NCCL_LAUNCH_MODE=GROUP, or a thread barrier before and after each collective launch"
RESTRUCTURE = (
    "Use one process for each GPU, or one thread for all GPUs with ncclGroupStart and ncclGroupEnd."
)
WARM_UP = (
    "Warm up: run every kernel and GEMM shape once on each GPU while no collective is in flight."
)
EAGER = (
    "CUDA_MODULE_LOADING=EAGER. It is a partial cure: cuBLASLt still loads at first use, and it "
    "costs memory and start-up time."
)

TITLES: dict[Cause, str] = {
    "cuda-lazy-loading": "a kernel's first launch (lazy loading) behind a running collective",
    "cuda-implicit-sync": "a call that synchronises the GPU behind a running collective",
    "cuda-launch-blocking": "CUDA_LAUNCH_BLOCKING makes a launch wait for a collective to end",
    "cuda-driver-lock": "threads wait for a lock inside the CUDA driver",
}

ADVICE: dict[Cause, list[str]] = {
    "cuda-lazy-loading": [BARRIER, WARM_UP, EAGER, RESTRUCTURE],
    "cuda-implicit-sync": [
        "Allocate, free and create handles before the first collective, or use a memory pool "
        "(cudaMallocAsync). Warm-up and eager loading do not help here.",
        BARRIER,
        RESTRUCTURE,
    ],
    "cuda-launch-blocking": [
        "Unset CUDA_LAUNCH_BLOCKING: a collective cannot end until every rank has launched it.",
        "To debug with it set, use one process for each GPU.",
    ],
    "cuda-driver-lock": [
        "Find the holder: `hangdog dump PID` reads it from the lock. With gdb, collect every "
        "thread: gdb -p PID -batch -ex 'thread apply all bt'",
        "Look in dmesg for an Xid at the time of the hang.",
        f"If it is one thread for each GPU and the first iteration: {BARRIER}",
    ],
}
