"""Tidies one dump, and takes it apart where it turns out to hold several processes."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from hangdog.readers.stacks.dumps import Dump, Stack

_NATIVE_ROOTS = frozenset(
    {"main", "_start", "Py_BytesMain", "__libc_start_main", "__libc_start_main_impl"}
)
_PYTHON_ROOTS = frozenset({"<module>", "_run_module_as_main"})


def is_main(stack: Stack) -> bool:
    if any(frame.function in _NATIVE_ROOTS for frame in stack.frames[-3:]):
        return True
    outermost = stack.python_frames[-1].function if stack.python_frames else None
    return stack.name == "MainThread" or outermost in _PYTHON_ROOTS


def addresses(stack: Stack) -> set[int]:
    return {frame.address for frame in stack.frames if frame.address}


def one_process_each(dump: Dump) -> Iterator[Dump]:
    stacks = _without_scraps(dump.stacks)
    # A tool that names the process has not listed two.
    groups = [stacks] if dump.pid else [g for r in _by_rank(stacks) for g in _by_main_thread(r)]
    for group in filter(None, groups):
        ranks = {stack.rank for stack in group}
        rank = ranks.pop() if len(ranks) == 1 and dump.rank is None else dump.rank
        pid = dump.pid or next((stack.tid for stack in group if is_main(stack)), None)
        yield replace(dump, pid=pid, rank=rank, stacks=group)


def _without_scraps(stacks: list[Stack]) -> list[Stack]:
    """Without lone frames, and without a `bt` of a thread that is also listed under its header."""
    stacks = [stack for stack in stacks if stack.depth()]
    named = {tuple(stack.frames) for stack in stacks if stack.label and stack.frames}
    alone = len(stacks) == 1 and bool(addresses(stacks[0])) and not stacks[0].truncated
    return [
        stack
        for stack in stacks
        if stack.label or ((stack.depth() > 1 or alone) and tuple(stack.frames) not in named)
    ]


def _by_rank(stacks: list[Stack]) -> list[list[Stack]]:
    """Headings name ranks whether those are processes or threads. Threads share their code."""
    groups: dict[int | None, list[Stack]] = defaultdict(list)
    for stack in stacks:
        groups[stack.rank].append(stack)
    if len(groups) > 1 and sum(map(is_main, stacks)) < 2:
        users = Counter(a for g in groups.values() for a in set().union(*map(addresses, g)))
        if any(count > 1 for count in users.values()):
            return [stacks]
    return list(groups.values())


def _by_main_thread(stacks: list[Stack]) -> list[list[Stack]]:
    """A process has one main thread, which a tool lists either first or last."""
    if sum(map(is_main, stacks)) < 2:
        return [stacks]
    comes_first = is_main(stacks[0]) and not is_main(stacks[-1])
    groups: list[list[Stack]] = [[]]
    for stack in stacks:
        if comes_first and is_main(stack):
            groups.append([])
        groups[-1].append(stack)
        if not comes_first and is_main(stack):
            groups.append([])
    return groups
