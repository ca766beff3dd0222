"""One rank's NCCL communicator."""

import contextlib
from collections.abc import Iterator

# This is the module behind cupy.cuda.nccl. The rest of CuPy would double a trial's start-up.
import cupy_backends.cuda.libs.nccl as nccl

from repro.gpu.cuda import Stream

_BF16, _SUM = 9, 0


def version() -> tuple[int, ...]:
    code = nccl.get_version()
    return code // 10000, code // 100 % 100, code % 100


def unique_id() -> object:
    """Its type depends on CuPy's version. The process that makes it must outlive the set-up."""
    return nccl.get_unique_id()


@contextlib.contextmanager
def group() -> Iterator[None]:
    """For one thread that launches a collective on several communicators."""
    nccl.groupStart()
    yield
    nccl.groupEnd()


class Communicator:
    """On the current context. Keep it referenced: collecting it would block in the driver."""

    def __init__(self, stream: Stream, identity: object, rank: int, ranks: int) -> None:
        self._stream = stream
        self._handle = nccl.NcclCommunicator(ranks, identity, rank)  # initAll would hold the GIL

    def allreduce(self, address: int, count: int) -> None:
        self._handle.allReduce(address, address, count, _BF16, _SUM, self._stream.handle)

    def abort(self) -> None:
        """Ends its kernels. It can itself hang, and nothing may use the communicator after it."""
        self._handle.abort()
