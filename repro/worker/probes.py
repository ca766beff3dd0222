"""The measurements of `repro.gpu_check`, as they run inside a worker."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable

import numpy as np

from repro.gpu import cuda, libraries
from repro.gpu.blas import BYTES, Blas, Matrix
from repro.gpu.cuda import POINTER, Kernel, Library, Stream
from repro.gpu.spin import SpinGroup
from repro.messages import Job, Measured
from repro.worker.block import SCRATCH_BYTES
from repro.worker.link import Link, name_thread

_NCCL_LIMIT_SECONDS = 60  # NCCL's kernel has no limit of its own, so its process gets one


def _prepare(call: str, stream: Stream) -> Callable[[], object]:
    """Do all that the call needs, and give back the call alone."""
    buffer = cuda.allocate(SCRATCH_BYTES)
    zeros = np.zeros(SCRATCH_BYTES, np.uint8)
    stream.upload(buffer, zeros)
    if call.endswith("-launch"):
        library = Library("pair")
        first, second = (Kernel(f"pair_{n}", [POINTER], library) for n in ("first", "second"))
        if call != "first-launch":
            first.launch(stream, 1, buffer)
        kernel = second if call == "second-kernel-launch" else first
        return lambda: kernel.launch(stream, 1, buffer)
    if call.endswith("-gemm"):
        blas = Blas(stream)
        if call != "first-gemm":
            blas.multiply(*_squares(buffer, 16))
        return lambda: blas.multiply(*_squares(buffer, 256 if call == "new-shape-gemm" else 16))
    calls: dict[str, Callable[[], object]] = {
        "cublas-create": lambda: Blas(stream),
        "alloc": lambda: cuda.allocate(SCRATCH_BYTES),
        "free": lambda: cuda.free(buffer),
        "host-alloc": lambda: cuda.allocate_pinned(SCRATCH_BYTES),
        "copy": lambda: stream.upload(buffer, zeros),
        "stream-query": stream.busy,
        "stream-sync": stream.synchronise,
    }
    return calls[call]


def _squares(address: int, size: int) -> list[Matrix]:
    return [Matrix(address + i * size * size * BYTES, size, size, size) for i in range(3)]


def _spin(stream: Stream, limit: float) -> SpinGroup:
    """Leave a kernel waiting for a peer that never comes."""
    stream.synchronise()
    group = SpinGroup(stream, ranks=2, count=1, limit=limit)
    group.launch(stream, rank=0, sequence=1, address=0, count=0)
    return group


def behind_kernel(job: Job, link: Link, call: str, limit: float) -> None:
    """Does the call return while a kernel spins on its stream?"""
    libraries.start(job.driver, job.gpus)
    stream = Stream(0)
    action = _prepare(call, stream)
    group = _spin(stream, limit)
    began = time.monotonic()
    action()
    seconds, blocked = time.monotonic() - began, group.ending() is not None
    group.abort()
    stream.synchronise()
    values = {"blocked": blocked, "seconds": seconds, "kernel_ending": group.ending()}
    link.send(Measured({**values, "loading": cuda.loading_mode()}))


def beside_load(job: Job, link: Link, call: str, settle: float, limit: float) -> None:
    """Does the call return, on the last GPU, while another thread's load is stuck on the first?"""
    libraries.start(job.driver, job.gpus)
    other = Stream(job.gpus - 1)
    action = _prepare(call, other)
    other.synchronise()
    stream = Stream(0)
    load = _prepare("first-launch", stream)
    group = _spin(stream, limit)
    prepared, load_is_stuck = threading.Event(), threading.Event()

    def stand_by() -> None:
        name_thread("bystander")
        other.make_current()  # beforehand, or this might be the call that blocks
        prepared.set()
        load_is_stuck.wait()
        action()

    def get_stuck() -> None:
        name_thread("loader")
        stream.make_current()
        load()

    bystander = link.thread(stand_by)
    prepared.wait()
    loader = link.thread(get_stuck)
    loader.join(settle)
    load_is_stuck.set()
    bystander.join(settle)
    link.send(Measured({"load_blocked": loader.is_alive(), "blocked": bystander.is_alive()}))
    link.await_abort()
    group.abort()
    for thread in (loader, bystander):
        thread.join()
    link.send(Measured({"kernel_ending": group.ending()}))


def missing_rank(job: Job, link: Link) -> None:
    """Two processes on real NCCL, of which the second skips an allreduce."""
    from repro.gpu import nccl

    mailbox = multiprocessing.get_context("fork").SimpleQueue()

    def rank_process(rank: int) -> None:
        if job.gpus == 1:
            os.environ["NCCL_HOSTID"] = f"host-{rank}"  # NCCL allows one rank a GPU on each host
        libraries.start(job.driver, job.gpus)
        stream = Stream(rank % job.gpus)
        if rank == 0:
            mailbox.put(identity := nccl.unique_id())
        communicator = nccl.Communicator(stream, mailbox.get() if rank else identity, rank, 2)
        buffer, zeros = cuda.allocate(1024 * BYTES), np.zeros(1024, np.uint16)
        stream.upload(buffer, zeros)
        signal.alarm(_NCCL_LIMIT_SECONDS)  # only now: a real start-up could use it all
        communicator.allreduce(buffer, zeros.size)
        stream.synchronise()
        name_thread(f"rank-{rank}")
        if rank == 0:
            communicator.allreduce(buffer, zeros.size)
            link.send(Measured({"nccl": ".".join(map(str, nccl.version()))}))
            stream.synchronise()
        link.await_abort()

    link.in_processes(2, rank_process)


PROBES: dict[str, Callable[..., None]] = {
    probe.__name__: probe for probe in (behind_kernel, beside_load, missing_rank)
}
