"""Our own allreduce, for ranks that share one GPU: native/kernels/allreduce.cu."""

import ctypes

from repro.gpu import cuda
from repro.gpu.blas import BYTES
from repro.gpu.cuda import INT, POINTER, Kernel, Stream
from repro.messages import Ending

_ENDINGS: tuple[Ending | None, ...] = (None, "peers", "abort", "limit")
_TYPES = (POINTER, POINTER, POINTER, INT, INT, INT, ctypes.c_uint, ctypes.c_ulonglong)


class SpinGroup:
    """What the ranks share, for up to `count` values. A kernel gives up after `limit` seconds."""

    def __init__(self, stream: Stream, ranks: int, count: int, limit: float) -> None:
        self._ranks, self._limit_ns = ranks, int(limit * 1e9)
        self._kernel = Kernel("allreduce", _TYPES)
        self._staging = cuda.allocate(2 * ranks * count * BYTES)
        flags = ctypes.c_uint * (1 + 2 * ranks)
        pinned = cuda.allocate_pinned(ctypes.sizeof(flags))
        self._flags, self._flags_on_gpu = flags.from_address(pinned), cuda.device_address(pinned)
        # Call number 0 waits for nobody. It loads the kernel while nothing spins.
        self._flags[:] = [0] * len(self._flags)
        self.launch(stream, 0, 0, self._staging, 0)
        stream.synchronise()
        self._flags[:] = [0] * len(self._flags)

    def launch(self, stream: Stream, rank: int, sequence: int, address: int, count: int) -> None:
        memory = address, self._staging, self._flags_on_gpu
        self._kernel.launch(stream, 1, *memory, count, rank, self._ranks, sequence, self._limit_ns)

    def abort(self) -> None:
        """A store to memory: no lock in the driver can hold it up."""
        self._flags[0] = 1

    def ending(self) -> Ending | None:
        """The worst reason for which any rank's kernel has ended so far."""
        return _ENDINGS[int(max(self._flags[1 + self._ranks :]))]


class SpinCommunicator:
    def __init__(self, stream: Stream, group: SpinGroup, rank: int) -> None:
        self._stream, self._group, self._rank = stream, group, rank
        self._sequence = 0

    def allreduce(self, address: int, count: int) -> None:
        self._sequence += 1
        self._group.launch(self._stream, self._rank, self._sequence, address, count)

    def abort(self) -> None:
        self._group.abort()
