"""What one trial is: ranks, shapes, schedule, trigger and mitigation."""

from collections.abc import Collection

from msgspec import Struct, field

from hangdog.errors import HangdogError

SCHEDULES = ("forced", "natural")

TRIGGERS = {
    "lazy-load": "the first launch of a kernel",
    "cublas-first-use": "the first GEMM of its kind on an existing handle",
    "free": "cuMemFree",
    "host-alloc": "cuMemHostAlloc",
}

MITIGATIONS = {
    "none": "nothing",
    "eager": "CUDA_MODULE_LOADING=EAGER",
    "preload": "cuKernelGetFunction on each of our kernels",
    "warmup": "one pass on each GPU with no collective in flight",
    "barrier": "a thread barrier before and after each collective launch",
    "nccl-group-launch": "NCCL_LAUNCH_MODE=GROUP",
    "single-thread": "one thread for all GPUs, with group calls",
    "process-per-gpu": "one process for each GPU",
}

# With these, no rank goes past a collective until every rank has launched it.
LOCKSTEP = ("barrier", "nccl-group-launch", "single-thread")

# The triggers that each mitigation should cure. Trials never consult this; they are judged by it.
CURES: dict[str, Collection[str]] = {
    "none": (),
    "eager": ("lazy-load",),
    "preload": ("lazy-load",),
    "warmup": ("lazy-load", "cublas-first-use"),
    **dict.fromkeys((*LOCKSTEP, "process-per-gpu"), tuple(TRIGGERS)),
}

MOST_RANKS = 16
_ALIGNMENT = 8  # bf16 values in the 16 bytes that cuBLAS's tensor-core kernels want
_MOST_WEIGHTS = 1 << 30
_MOST_ACTIVATIONS = 1 << 29  # the check holds a few copies, as floats


class Shape(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The model. `heads` and `ffn` are each rank's share, so that any number of ranks fits."""

    tokens: int = 16
    hidden: int = 64
    heads: int = 2
    head_size: int = 16
    ffn: int = 64
    layers: int = 2
    iterations: int = 6

    def __post_init__(self) -> None:
        for name, most in (("heads", 128), ("layers", 64), ("iterations", 10_000)):
            _check_range(name, getattr(self, name), 1, most)
        for name, most in (("tokens", 2048), ("hidden", 16384), ("head_size", 256), ("ffn", 32768)):
            _check_range(name, value := getattr(self, name), _ALIGNMENT, most)
            if value % _ALIGNMENT:
                raise HangdogError(f"{name} is {value}", f"Use a multiple of {_ALIGNMENT}.")

    @property
    def width(self) -> int:
        """Of one rank's attention heads, side by side."""
        return self.heads * self.head_size

    @property
    def weights(self) -> int:
        """How many one rank holds. The layers share them."""
        return self.hidden * (4 * self.width + 2 * self.ffn)

    @property
    def activations(self) -> int:
        """How many values one rank makes in a layer."""
        return self.tokens * (self.heads * self.tokens + 4 * self.width + self.ffn + self.hidden)

    @property
    def multiplications(self) -> int:
        """How many one rank does in an iteration."""
        return self.layers * self.tokens * (self.weights + 2 * self.tokens * self.width)


class Scenario(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    gpus: int = 4  # as many as ranks, or 1 for all of them
    ranks: int = 4
    schedule: str = "forced"
    trigger: str = "lazy-load"
    mitigation: str = "none"
    shape: Shape = field(default_factory=Shape)

    def __post_init__(self) -> None:
        _check_choice("schedule", self.schedule, SCHEDULES)
        _check_choice("trigger", self.trigger, TRIGGERS)
        _check_choice("mitigation", self.mitigation, MITIGATIONS)
        _check_range("gpus", self.gpus, 1, MOST_RANKS)
        _check_range("ranks", self.ranks, 2, MOST_RANKS)
        if self.gpus not in (1, self.ranks):
            raise HangdogError(
                f"cannot spread {self.ranks} ranks over {self.gpus} GPUs",
                "Give each rank a GPU of its own, or put them all on one with --gpus 1.",
            )
        if (weights := self.ranks * self.shape.weights) > _MOST_WEIGHTS:
            raise HangdogError(
                f"the model has {weights:,} weights; NumPy checks up to {_MOST_WEIGHTS:,}",
                "Use smaller sizes.",
            )
        if (values := self.ranks * self.shape.activations) > _MOST_ACTIVATIONS:
            raise HangdogError(
                f"a layer makes {values:,} values; NumPy checks up to {_MOST_ACTIVATIONS:,}",
                "Use fewer tokens or heads.",
            )

    @property
    def leader(self) -> int:
        """The rank that a forced schedule sends ahead."""
        return min(2, self.ranks - 1)

    @property
    def one_gpu(self) -> bool:
        """The ranks share one context, and use our allreduce kernel in place of NCCL."""
        return self.gpus == 1

    @property
    def applicable(self) -> bool:
        return not (self.one_gpu and self.mitigation in ("nccl-group-launch", "process-per-gpu"))

    @property
    def expected_clean(self) -> bool:
        """Whether the mitigation should cure this cell, even on a driver that has the hang."""
        cured = CURES[self.mitigation]
        # A natural schedule warms nothing, so a first GEMM comes along with every trigger.
        cold = {"cublas-first-use"} if self.schedule == "natural" else set()
        return all(trigger in cured for trigger in {self.trigger, *cold})


def default_ranks(gpus: int) -> int:
    """One for each GPU. On one GPU, as many as in the reported hang."""
    return 4 if gpus == 1 else gpus


def _check_choice(name: str, value: str, allowed: Collection[str]) -> None:
    if value not in allowed:
        raise HangdogError(f"unknown {name} {value!r}", f"Choose from: {', '.join(allowed)}.")


def _check_range(name: str, value: int, least: int, most: int) -> None:
    if not least <= value <= most:
        raise HangdogError(f"{name} is {value}", f"Use a number from {least} to {most}.")
