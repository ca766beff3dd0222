"""Warm-up buckets on Intel Gaudi, where every shape is compiled before the port opens."""

from bisect import bisect_left
from collections.abc import Iterator

from hangdog.model.events import Event, Values
from hangdog.readers.lines import Line
from hangdog.readers.logs.rules import Follower, Rule, compiled, event_at, fields

_NAME = "warming up buckets"


def _count_finished(values: Values) -> None:
    """The log names the bucket that is about to run."""
    values["done"] = int(values["done"]) - 1


RULES = (
    Rule(  # vLLM
        "phase",
        "[Warmup][",
        r"\[Warmup\]\[(?P<stage>[\w/]{1,30})\]\[(?P<done>\d{1,9})/(?P<total>\d{1,9})\]",
        _count_finished,
        name=_NAME,
        activity="warm-up",
    ),
    Rule(
        "phase",
        ("Warmup finished in", "armup bucket done"),
        r"Warmup finished in \d|[Ww]armup bucket done",
        name=_NAME,
        activity="warm-up",
        finished=1,
    ),
)

_BUCKET = (
    r"[Ww]armup (?P<stage>prefill|decode)_batch: (?P<batch>\d{1,9}), "
    r"(?:prefill_length|decode_block_num): (?P<size>\d{1,9})[\w:,.… ]{0,80}? (?P<edge>start|done)\b"
)
_PLAN = r"armup decode_batchs: \[([\d, ]{1,4000})\], decode_block_nums: \[([\d, ]{1,20000})\]"


class Buckets(Follower):
    """FastDeploy numbers no bucket, but lists those of the decode stage before it starts them."""

    KEYWORDS = ("armup prefill_batch", "armup decode_batch")

    def __init__(self) -> None:
        self._batches: list[int] = []
        self._sizes: list[int] = []
        self._prefilled: dict[str, int] = {}  # by writer

    def read(self, line: Line) -> Iterator[Event]:
        if plan := compiled(_PLAN).search(line.text):
            numbers = compiled(r"\d{1,9}").findall
            self._batches, self._sizes = (sorted(map(int, numbers(p))) for p in plan.groups())
            self._prefilled.clear()
        elif bucket := fields(_BUCKET, line.text):
            ended = int(bucket["edge"] == "done")
            values: Values = {"name": _NAME, "activity": "warm-up", "stage": bucket["stage"]}
            if bucket["stage"] == "decode" and self._batches:
                values |= self._place(int(bucket["batch"]), int(bucket["size"]), ended)
            elif line.writer in self._prefilled or len(self._prefilled) < self.MAX_WRITERS:
                done = self._prefilled.get(line.writer, 0) + ended
                values["done"] = self._prefilled[line.writer] = done
            yield event_at(line, "phase", values)

    def _place(self, batch: int, size: int, ended: int) -> Values:
        """It skips sizes below the batch, and some large ones too, so the total is a bound."""
        counts = {b: len(self._sizes) - bisect_left(self._sizes, b) for b in self._batches}
        before = sum(count for b, count in counts.items() if b < batch)
        within = bisect_left(self._sizes, size) - bisect_left(self._sizes, batch)
        return {"done": max(0, before + within) + ended, "total": sum(counts.values())}
