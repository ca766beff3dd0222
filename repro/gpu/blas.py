"""bf16 matrix products through cuBLAS."""

import ctypes
from typing import NamedTuple

from nvmath.bindings import cublas

from repro.gpu.cuda import Stream

BYTES = 2  # of a bf16 value
_BF16, _COMPUTE_32F, _DEFAULT_ALGORITHM = 14, 68, -1


def version() -> tuple[int, ...]:
    return tuple(cublas.get_property(part) for part in range(3))


class Matrix(NamedTuple):
    """A row-major view of device memory: `batch` matrices, each `step` values after the last."""

    address: int
    rows: int
    columns: int
    stride: int  # values from one stored row to the next
    transposed: bool = False
    batch: int = 1
    step: int = 0

    @property
    def T(self) -> "Matrix":
        return self._replace(rows=self.columns, columns=self.rows, transposed=not self.transposed)

    @property
    def size(self) -> int:
        return self.rows * self.columns * self.batch

    def heads(self, first_column: int, count: int, size: int) -> "Matrix":
        """`count` matrices that lie side by side in this one, each `size` columns wide."""
        address = self.address + first_column * BYTES
        return self._replace(address=address, columns=size, batch=count, step=size)


class Blas:
    """One handle, on the current context. Row-major C = A B is column-major C' = B' A'."""

    def __init__(self, stream: Stream) -> None:
        self._handle = cublas.create()
        cublas.set_stream(self._handle, stream.handle)
        self._alpha, self._beta = ctypes.c_float(), ctypes.c_float(0)

    def multiply(self, a: Matrix, b: Matrix, out: Matrix) -> None:
        cublas.gemm_ex(
            *self._problem(a, b, 1.0),
            *(b.address, _BF16, b.stride),
            *(a.address, _BF16, a.stride),
            ctypes.addressof(self._beta),
            *(out.address, _BF16, out.stride),
            *(_COMPUTE_32F, _DEFAULT_ALGORITHM),
        )

    def multiply_batched(self, a: Matrix, b: Matrix, out: Matrix, scale: float = 1.0) -> None:
        cublas.gemm_strided_batched_ex(
            *self._problem(a, b, scale),
            *(b.address, _BF16, b.stride, b.step),
            *(a.address, _BF16, a.stride, a.step),
            ctypes.addressof(self._beta),
            *(out.address, _BF16, out.stride, out.step),
            *(out.batch, _COMPUTE_32F, _DEFAULT_ALGORITHM),
        )

    def _problem(self, a: Matrix, b: Matrix, scale: float) -> tuple[int, ...]:
        self._alpha.value = scale
        operations = int(b.transposed), int(a.transposed)  # CUBLAS_OP_N is 0 and CUBLAS_OP_T is 1
        sizes = b.columns, a.rows, a.columns
        return self._handle, *operations, *sizes, ctypes.addressof(self._alpha)
