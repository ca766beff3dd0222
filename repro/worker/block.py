"""One rank's share of a tensor-parallel transformer block. Each step is one call to the GPU."""

import numpy as np

from repro.gpu import cuda
from repro.gpu.blas import BYTES, Blas, Matrix
from repro.gpu.cuda import INT, POINTER, Kernel, Stream
from repro.worker.model import Bf16, Model

# Methods of Block, but for "allreduce", which sums `Block.update` over the ranks.
LAYER = (
    *("project_in", "add_bias", "score", "softmax", "mix", "project_out", "allreduce", "add_norm"),
    *("expand", "activate", "contract", "allreduce", "add_norm"),
)

_KERNELS = {
    "add_bias": (POINTER, POINTER, INT, INT),
    "softmax": (POINTER, INT, INT),
    "add_norm": (POINTER, POINTER, INT, INT),
    "silu": (POINTER, INT),
}
# Large enough to be a mapping of its own, not a piece of a pool that the driver already has.
SCRATCH_BYTES = 4 << 20


class Block:
    """Making one does all that may allocate or synchronise, and launches nothing."""

    def __init__(self, stream: Stream, model: Model, rank: int) -> None:
        self.stream, self._model = stream, model
        self._blas = Blas(stream)
        # Libraries of its own: ranks that share a context must not load kernels for each other.
        self._kernels = {name: Kernel(name, types) for name, types in _KERNELS.items()}
        self._weights = {
            name: self._filled(getattr(model, name)[rank])
            for name in ("qkv", "bias", "project", "up", "down")
        }
        shape = model.shape
        tokens, heads, size = shape.tokens, shape.heads, shape.head_size
        self._x = self._filled(model.input)
        self.update = self._zeros(tokens, shape.hidden)
        self._qkv = self._zeros(tokens, 3 * shape.width)
        self._q, self._k, self._v = (
            self._qkv.heads(part * shape.width, heads, size) for part in range(3)
        )
        self._all_scores = self._zeros(heads * tokens, tokens)
        self._scores = self._all_scores._replace(rows=tokens, batch=heads, step=tokens * tokens)
        self._mixed = self._zeros(tokens, shape.width)
        self._mixed_heads = self._mixed.heads(0, heads, size)
        # Stored transposed. cuBLAS has kernels for each layout, so attention never warms the MLP's.
        self._inner = self._zeros(shape.ffn, tokens)
        self._scratch = cuda.allocate(SCRATCH_BYTES)

    def _filled(self, values: Bf16) -> Matrix:
        rows, columns = values.shape
        matrix = Matrix(cuda.allocate(values.size * BYTES), rows, columns, stride=columns)
        self.stream.upload(matrix.address, values)
        return matrix

    def _zeros(self, rows: int, columns: int) -> Matrix:
        return self._filled(np.zeros((rows, columns), np.uint16))

    def preload(self) -> None:
        for kernel in self._kernels.values():
            kernel.preload()

    def reset(self) -> None:
        self.stream.upload(self._x.address, self._model.input)

    def result(self) -> Bf16:
        values = np.empty_like(self._model.input)
        self.stream.download(values, self._x.address)
        return values

    def project_in(self) -> None:
        self._blas.multiply_batched(self._x, self._weights["qkv"], self._qkv)

    def add_bias(self) -> None:
        qkv, bias = self._qkv, self._weights["bias"]
        self._launch("add_bias", qkv.size, qkv.address, bias.address, qkv.rows, qkv.columns)

    def score(self) -> None:
        self._blas.multiply_batched(self._q, self._k.T, self._scores, self._q.columns**-0.5)

    def softmax(self) -> None:
        scores = self._all_scores
        self._launch("softmax", scores.rows, scores.address, scores.rows, scores.columns)

    def mix(self) -> None:
        self._blas.multiply_batched(self._scores, self._v, self._mixed_heads)

    def project_out(self) -> None:
        self._blas.multiply_batched(self._mixed, self._weights["project"], self.update)

    def add_norm(self) -> None:
        x = self._x
        self._launch("add_norm", x.rows, x.address, self.update.address, x.rows, x.columns)

    def expand(self) -> None:
        self._blas.multiply(self._weights["up"].T, self._x.T, self._inner)

    def activate(self) -> None:
        self._launch("silu", self._inner.size, self._inner.address, self._inner.size)

    def contract(self) -> None:
        self._blas.multiply(self._inner.T, self._weights["down"], self.update)

    def free_scratch(self) -> None:
        cuda.free(self._scratch)

    def allocate_pinned(self) -> None:
        cuda.allocate_pinned(SCRATCH_BYTES)

    def _launch(self, kernel: str, items: int, *values: int) -> None:
        self._kernels[kernel].launch(self.stream, items, *values)
