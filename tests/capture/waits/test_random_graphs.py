"""Random wait graphs, built of real threads and locks, against what the report says of them."""

import random

import pytest

from tests.capture.waits import scenes
from tests.support import report_of

KINDS = {"m": "mutex", "c": "mutex", "r": "rwlock", "w": "rwlock", "s": "stdio", "j": "join"}


def random_orders(seed):
    """For each thread, what graph.c is to make it do and whom it waits for."""
    chance = random.Random(seed)
    count = chance.randint(2, 24)
    orders = [chance.choices("mcrwsj-x", [3, 1, 2, 2, 2, 2, 2, 0.5])[0] for _ in range(count)]
    targets = [chance.randrange(count) for _ in range(count)]
    joined = set()
    for thread, (order, target) in enumerate(zip(orders, targets, strict=True)):
        # glibc lets some of these through, or refuses them. A plain mutex always blocks.
        own = target == thread and order in "crwsj"
        unjoinable = orders[target] == "x" or target in joined or orders[target] == "j"
        if own or (order == "j" and unjoinable):
            orders[thread] = "m"
        joined |= {target} if orders[thread] == "j" else set()
    return orders, targets


def ending(thread, orders, targets):
    """The cycle that a thread's wait leads into, or the order of the thread at its end."""
    path = []
    while orders[thread] in KINDS and thread not in path:
        path.append(thread)
        thread = targets[thread]
    return path[path.index(thread) :] if thread in path else orders[thread]


def check_graph(seed, folder):
    orders, targets = random_orders(seed)
    waiters = [thread for thread, order in enumerate(orders) if order in KINDS]
    edges = [
        f"t{t} {KINDS[orders[t]]} {'' if orders[targets[t]] == 'x' else f't{targets[t]}'}"
        for t in waiters
    ]
    arguments = " ".join(f"{order}{target}" for order, target in zip(orders, targets, strict=True))
    scene = scenes.Scene(f"graph.c graph {arguments}", ", ".join(edges))
    with scenes.staged(scene, folder, threads=1 + len(orders) - orders.count("x")) as process:
        report = report_of("dump", process.pid, "--samples", 2)
    assert scenes.waits_of(report) == scene.waits()

    ends = {thread: ending(thread, orders, targets) for thread in waiters}
    in_cycles = {t for end in ends.values() if isinstance(end, list) for t in end}
    forsaken = {thread for thread, end in ends.items() if end == "x" and orders[thread] != "j"}
    blocked = {thread for thread, end in ends.items() if end == "-" and orders[thread] != "j"}

    def named(cause, *roles):
        findings = (finding for finding in report["findings"] if finding["cause"] == cause)
        ids = {thread for finding in findings for role in roles for thread in finding[role]}
        return {int(name[1:]) for name in scenes.names(report, ids)}

    assert named("lock-cycle", "threads") == in_cycles
    assert named("lock-abandoned", "victims") == forsaken
    assert named("lock-held", "threads", "victims") >= blocked
    assert report["state"] == (
        "deadlock" if in_cycles or forsaken else "stall" if blocked else "ok"
    )


@pytest.mark.parametrize("seed", range(6))
def test_the_report_matches_the_graph(seed, tmp_path):
    check_graph(seed, tmp_path)
