"""Which steps a rank warms up, and which it then runs."""

from repro.scenario import Scenario
from repro.worker.block import LAYER

GATE = "add_bias"  # a forced schedule holds the peers here; it is their first launch

# Each trigger is the first run of one step. Those that a layer lacks are added to the first.
TRIGGER_STEPS = {
    "lazy-load": "activate",
    "cublas-first-use": "expand",
    "free": "free_scratch",
    "host-alloc": "allocate_pinned",
}


def iteration(scenario: Scenario, first: bool) -> list[str]:
    steps = list(LAYER) * scenario.shape.layers
    if first and (trigger := TRIGGER_STEPS[scenario.trigger]) not in steps:
        steps.insert(steps.index("activate"), trigger)
    return steps


def warm_up(scenario: Scenario, rank: int) -> list[str]:
    """The steps to run once on the rank's own GPU, with no collective in flight."""
    cold = {"allreduce"}
    if scenario.mitigation != "warmup":
        if scenario.schedule == "natural":
            return []
        cold.add(TRIGGER_STEPS[scenario.trigger])
        if scenario.trigger == "cublas-first-use":
            cold.add("contract")  # the MLP's two GEMMs may share a module
        if rank != scenario.leader:
            cold.add(GATE)
    return [step for step in LAYER if step not in cold]
