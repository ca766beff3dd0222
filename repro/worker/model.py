"""The model's weights, and what NumPy makes of them without any parallelism."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from repro.scenario import Shape

Floats = NDArray[np.float32]
Bf16 = NDArray[np.uint16]


def narrow(values: Floats) -> Bf16:
    return np.ascontiguousarray(values.view(np.uint32) >> 16, np.uint16)


def widen(values: Bf16) -> Floats:
    return (values.astype(np.uint32) << 16).view(np.float32)


class Model:
    """The same in every process. Each weight's first axis is the rank that holds that part."""

    def __init__(self, shape: Shape, ranks: int, note_progress: Callable[[], None]) -> None:
        self.shape = shape
        self._random = np.random.default_rng(0)
        hidden, width, ffn = shape.hidden, shape.width, shape.ffn
        self.input = self._draw(1, shape.tokens, hidden)
        self.qkv = self._draw(hidden, ranks, hidden, 3 * width)
        self.bias = self._draw(4, ranks, 1, 3 * width)
        self.project = self._draw(ranks * width, ranks, width, hidden)
        self.up = self._draw(hidden, ranks, hidden, ffn)
        self.down = self._draw(ranks * ffn, ranks, ffn, hidden)
        self.reference = widen(self.input)
        for _ in range(shape.layers):
            note_progress()
            self.reference = self._layer(self.reference)

    def _draw(self, fan_in: int, *sizes: int) -> Bf16:
        return narrow(self._random.standard_normal(sizes, np.float32) * np.float32(fan_in**-0.5))

    def error(self, result: Bf16) -> float | None:
        """The worst row's relative distance from the reference. None if it is not a number."""
        with np.errstate(all="ignore"):
            # Rows are normalised, so this root mean square is a relative error already.
            worst = np.sqrt(np.mean((widen(result) - self.reference) ** 2, axis=1)).max()
        return float(worst) if np.isfinite(worst) else None

    def _layer(self, x: Floats) -> Floats:
        x = _normalise(x + (self._attend(x) @ widen(self.project)).sum(axis=0))
        up = x @ widen(self.up)
        silu = up / (1 + np.exp(-up))
        return _normalise(x + (silu @ widen(self.down)).sum(axis=0))

    def _attend(self, x: Floats) -> Floats:
        shape = self.shape
        qkv = x @ widen(self.qkv) + widen(self.bias)
        by_head = qkv.reshape(-1, shape.tokens, 3, shape.heads, shape.head_size)
        q, k, v = by_head.transpose(2, 0, 3, 1, 4)  # each is [rank, head, token, feature]
        scores = q @ k.swapaxes(2, 3) * shape.head_size**-0.5
        weights = np.exp(scores - scores.max(axis=3, keepdims=True))
        mixed: Floats = weights / weights.sum(axis=3, keepdims=True) @ v
        return mixed.swapaxes(1, 2).reshape(-1, shape.tokens, shape.width)


def _normalise(x: Floats) -> Floats:
    normal: Floats = x / np.sqrt(np.mean(x**2, axis=1, keepdims=True) + 1e-6)
    return normal
