"""Lays the wait graph out as boxes and arrows, top to bottom."""

from collections import defaultdict
from typing import NamedTuple

from hangdog.model.labels import Labels
from hangdog.model.report import Report
from hangdog.model.waits import Wait

BOX_WIDTH, BOX_HEIGHT = 250, 36
COLUMN, ROW, MARGIN = 274, 76, 12
LONGEST_LABEL = 34
MOST_BOXES = 40
RETURN_LANE = 24
ONWARD = {"join": "the end of", "waitpid": "the end of", "collective": "needs"}


class Box(NamedTuple):
    label: str
    kind: str  # "culprit", "thread" or "resource"
    x: int = 0
    y: int = 0

    @property
    def short_label(self) -> str:
        fits = len(self.label) <= LONGEST_LABEL
        return self.label if fits else self.label[: LONGEST_LABEL - 1] + "…"


class Arrow(NamedTuple):
    path: str
    label: str
    inferred: bool
    x: int
    y: int


class Picture(NamedTuple):
    width: int
    height: int
    boxes: list[Box]
    arrows: list[Arrow]
    left_out: int


Edges = dict[tuple[object, object], tuple[str, bool]]


def picture(report: Report) -> Picture | None:
    boxes, edges = _graph(report)
    if not edges:
        return None
    rows: dict[int, list[object]] = defaultdict(list)
    for key, depth in list(_depths(boxes, edges).items())[:MOST_BOXES]:
        rows[depth].append(key)
    widest = max(map(len, rows.values()))
    placed = {
        key: boxes[key]._replace(
            x=MARGIN + (widest - len(keys) + 2 * column) * COLUMN // 2, y=MARGIN + depth * ROW
        )
        for depth, keys in rows.items()
        for column, key in enumerate(keys)
    }
    lane = MARGIN + widest * COLUMN
    arrows = []
    for (start, end), (label, inferred) in edges.items():
        if start in placed and end in placed:
            source, target = placed[start], placed[end]
            lane += RETURN_LANE * (target.y <= source.y)
            path, x, y = _route(source, target, lane)
            arrows.append(Arrow(path, label, inferred, x, y))
    height = (max(rows) + 1) * ROW + MARGIN
    return Picture(lane + 70, height, list(placed.values()), arrows, len(boxes) - len(placed))


def _route(source: Box, target: Box, lane: int) -> tuple[str, int, int]:
    """An arrow's path, and where its label goes."""
    x, y = source.x + BOX_WIDTH // 2, source.y + BOX_HEIGHT
    if target.y > source.y:
        end = target.x + BOX_WIDTH // 2
        return f"M{x} {y} L{end} {target.y}", (x + end) // 2 + 8, (y + target.y) // 2 + 4
    # The arrow that closes a cycle goes round the outside.
    middle = target.y + BOX_HEIGHT // 2
    path = f"M{x + 60} {y} v16 H{lane} V{middle} H{target.x + BOX_WIDTH}"
    return path, lane + 6, (y + middle) // 2


def _graph(report: Report) -> tuple[dict[object, Box], Edges]:
    culprits = {thread for finding in report.findings for thread in finding.threads}
    involved = culprits.union(*(finding.victims for finding in report.findings))
    threads = {thread.id: thread for thread in report.threads}
    waits = [wait for wait in report.waits if wait.waiter in involved]
    boxes: dict[object, Box] = {}
    edges: Edges = {}
    wants: dict[str, dict[object, bool]] = defaultdict(dict)
    holds: dict[str, dict[object, tuple[str, bool]]] = defaultdict(dict)
    gpu_of: dict[str, object] = {}
    for wait in waits:
        key = (wait.kind, wait.resource, *wait.holders)
        inferred = wait.evidence == "inferred"
        if wait.kind == "collective" and wait.waiter in gpu_of:
            edges[gpu_of[wait.waiter], key] = ("runs", inferred)
        else:
            wants[wait.waiter][key] = inferred
        if wait.kind == "gpu":
            gpu_of[wait.waiter] = key
        if key not in boxes:
            boxes[key] = Box(_resource_label(wait), "resource")
            for holder in wait.holders:
                holds[holder][key] = (ONWARD.get(wait.kind, "held by"), inferred)
            for suspect in wait.suspects:
                holds[suspect][key] = ("perhaps held by", True)
    # Threads that want and hold the same things share a box.
    groups: dict[object, list[str]] = defaultdict(list)
    for thread in dict.fromkeys([*wants, *holds]):
        if thread in threads:
            groups[frozenset(wants[thread]), frozenset(holds[thread])].append(thread)
    labels = Labels(report.threads)
    for group, members in groups.items():
        kind = "culprit" if culprits.intersection(members) else "thread"
        boxes[group] = Box(labels.many(threads[member] for member in members), kind)
        edges |= {(group, key): ("waits for", how) for key, how in wants[members[0]].items()}
        edges |= {(key, group): edge for key, edge in holds[members[0]].items()}
    return boxes, edges


def _resource_label(wait: Wait) -> str:
    if wait.kind == "gpu":
        return wait.resource or "GPU"
    name = f"{wait.kind} {wait.resource or ''}".strip()
    if wait.kind == "collective" and "GPU" in name:
        return "a collective"
    return f"{name}, holder gone" if wait.abandoned else name


def _depths(boxes: dict[object, Box], edges: Edges) -> dict[object, int]:
    onward: dict[object, list[object]] = defaultdict(list)
    for start, end in edges:
        onward[start].append(end)
    awaited = {end for _, end in edges}
    # Start from those whom nobody waits for; in a bare cycle, from a victim.
    order = ("thread", "culprit", "resource")
    depths: dict[object, int] = {}
    for root in sorted(boxes, key=lambda key: (key in awaited, order.index(boxes[key].kind))):
        if root not in depths:
            depths[root] = 0
            queue = [root]
            for key in queue:
                fresh = [end for end in onward[key] if end not in depths]
                depths |= dict.fromkeys(fresh, depths[key] + 1)
                queue += fresh
    return depths
