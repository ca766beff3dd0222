"""What a stack says that its thread is doing, as tables of telling frames."""

from functools import lru_cache
from typing import Literal, NamedTuple

from hangdog.model.threads import Frame, PythonFrame, Thread

Activity = Literal[
    "helper", "idle", "compiling", "build-lock", "loading", "data", "bootstrap", "worker"
]

# Parts of native function or library names.
NATIVE: dict[Activity, tuple[str, ...]] = {
    "helper": (
        *("ncclProxyProgress", "ncclProxyService", "ncclIbAsyncThreadMain", "rasThreadMain"),
        *("ReadyQueue::pop", "ProcessGroupNCCL::Watchdog", "ProcessGroupNCCL::watchdogHandler"),
        *("ncclCommWatchdog", "heartbeatMonitor", "HeartbeatMonitor", "StoreDaemon"),
        *("TCPStoreMasterDaemon", "gloo::transport::tcp::Loop::run", "zmq::epoll_t::loop"),
        *("zmq::worker_poller_base_t", "progress_engine", "grpc_core::Executor::ThreadMain"),
        *("blas_thread_server", "background_thread_entry"),
    ),
    "compiling": (
        *("libnvidia-ptxjitcompiler", "libnvidia-nvvm", "libnvrtc", "libnvJitLink"),
        *("nvrtcCompileProgram", "llvm::", "mlir::"),
    ),
    "bootstrap": (
        *("bootstrapInit", "bootstrapAllGather", "ncclSocketAccept", "ncclSocketConnect"),
        *("initTransportsRank", "connectFullMesh", "TCPStore::waitForWorkers"),
        "broadcastUniqueNCCLID",
    ),
}

# (part of the file's path, function); an empty one matches all. The innermost match decides.
PYTHON: dict[Activity, tuple[tuple[str, str], ...]] = {
    "helper": (("tqdm/_monitor.py", "run"), ("usage_lib.py", ""), ("", "watchdog_thread")),
    "build-lock": (("file_baton.py", "wait"),),
    "compiling": (
        *(("", "_run_ninja_build"), ("", "run_ninja"), ("triton/compiler/", "")),
        *(("triton/runtime/build.py", ""), ("_inductor/compile_fx.py", "")),
        *(("_inductor/codecache.py", ""), ("_dynamo/convert_frame.py", "")),
        *(("", "make_cubin"), ("", "make_llir"), ("", "make_ptx"), ("", "compile_fx")),
    ),
    "loading": (
        *(("", "load_weights"), ("", "load_model"), ("", "from_pretrained")),
        *(("", "safetensors_weights_iterator"), ("", "capture_model"), ("", "profile_run")),
        *(("", "compile_or_warm_up_model"), ("cuda_graph_runner.py", "capture")),
    ),
    "data": (("", "_try_get_data"), ("dataloader.py", "_next_data")),
    "worker": (("_executor.py", "get_response"), ("dataloader.py", "_shutdown_workers")),
    "idle": (("", "recv_requests"), ("", "_process_input_queue")),
    "bootstrap": (("", "init_process_group"), ("rendezvous.py", "_create_c10d_store")),
}

# The same, for frames that tell only when they are under another: (inner, outer).
PYTHON_PAIRS: dict[Activity, tuple[tuple[tuple[str, str], tuple[str, str]], ...]] = {
    "build-lock": (
        (("filelock/", "acquire"), ("flashinfer/", "")),
        (("filelock/", "acquire"), ("_inductor/", "")),
        (("filelock/", "acquire"), ("", "_jit_compile")),
        (("filelock/", "acquire"), ("", "build_and_load")),
    ),
    "data": ((("queue.py", "get"), ("", "__next__")), (("queues.py", "get"), ("", "__next__"))),
    "idle": ((("", "acquire_read"), ("", "worker_busy_loop")),),
}

COMPILERS = frozenset(
    {"nvcc", "cicc", "ptxas", "cudafe++", "nvlink", "fatbinary", "cc1", "cc1plus", "lto1"}
    | {"clang", "clang++", "rustc", "ccec", "bisheng", "tpc-clang"}
)


class Sign(NamedTuple):
    activity: Activity
    frame: str  # the one that tells


def sign_of(thread: Thread) -> Sign | None:
    return _python_sign(thread.python_frames) or _native_sign(thread.frames)


@lru_cache(maxsize=4096)
def _native_sign(frames: tuple[Frame, ...]) -> Sign | None:
    for frame in frames:
        text = f"{frame.function} {frame.module}"
        for activity, parts in NATIVE.items():
            for part in parts:
                if part in text:
                    return Sign(activity, part.rstrip(":"))
    return None


@lru_cache(maxsize=4096)
def _python_sign(frames: tuple[PythonFrame, ...]) -> Sign | None:
    for depth, frame in enumerate(frames):
        for activity, pairs in PYTHON_PAIRS.items():
            for inner, outer in pairs:
                if _matches(frame, inner) and any(_matches(f, outer) for f in frames[depth:]):
                    return Sign(activity, frame.function or "?")
        for activity, patterns in PYTHON.items():
            if any(_matches(frame, pattern) for pattern in patterns):
                return Sign(activity, frame.function or "?")
    return None


def _matches(frame: PythonFrame, pattern: tuple[str, str]) -> bool:
    file, function = pattern
    return (not function or function == frame.function) and file in (frame.file or "")
