"""What the ranks of a trial share, whether they are threads or processes."""

import queue
import threading
from typing import Any

from repro.gpu.spin import SpinGroup
from repro.scenario import Scenario
from repro.worker.link import Link
from repro.worker.model import Model


class Team:
    """Made before any fork. After one, only `barrier`, `go` and `mailbox` are still shared."""

    def __init__(self, scenario: Scenario, link: Link) -> None:
        self.scenario, self.link = scenario, link
        self.model = Model(scenario.shape, scenario.ranks, link.board.tick)
        kit: Any = threading
        self.mailbox: Any = queue.SimpleQueue()  # carries NCCL's id, or the SpinGroup, from rank 0
        if scenario.mitigation == "process-per-gpu":
            import multiprocessing

            kit = multiprocessing.get_context("fork")
            self.mailbox = kit.SimpleQueue()
        self.barrier: threading.Barrier = kit.Barrier(scenario.ranks)
        self.go: threading.Event = kit.Event()  # a forced schedule lets the peers go
        self.spin_group: SpinGroup | None = None
        self.aborted = False
