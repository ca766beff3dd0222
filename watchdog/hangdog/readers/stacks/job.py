"""Works out which dumps, from any number of files and tools, are of the same process."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from hangdog.errors import HangdogError
from hangdog.readers.stacks.dumps import Dump, Stack
from hangdog.readers.stacks.sorting import addresses, is_main, one_process_each

MAX_SAMPLES = 5  # of one process by one tool: the latest
MAX_THREADS = 1_000_000  # in all that are kept


class Subject:
    """One process, and every look at it."""

    def __init__(self, first: Dump) -> None:
        self.host, self.rank, self.pid = first.host, first.rank, first.pid
        self.title = _title(first)
        self.looks: dict[str, list[Dump]] = defaultdict(list)  # by tool, oldest first
        self._last_threads: dict[str, set[int | str | None]] = defaultdict(set)

    def may_be(self, dump: Dump) -> bool:
        pairs = (self.host, dump.host), (self.rank, dump.rank), (self.pid, dump.pid)
        if self.title and dump.command and self.title != _title(dump):
            return False
        return all(ours is None or theirs is None or ours == theirs for ours, theirs in pairs)

    def add(self, dump: Dump) -> int:
        """Gives the number of threads in the sample that it drops for this one."""
        self.host, self.pid = self.host or dump.host, self.pid or dump.pid
        self.title = self.title or _title(dump)
        self.rank = dump.rank if self.rank is None else self.rank
        # With and without native frames, one tool is as good as two.
        tool = dump.tool + " native" * any(stack.frames for stack in dump.stacks)
        looks, seen = self.looks[tool], self._last_threads[tool]
        threads = {identity(stack) for stack in dump.stacks} - {None}
        if looks and seen.isdisjoint(threads):  # more of the same look, such as a file a thread
            looks[-1].stacks += dump.stacks
            looks[-1].owners |= dump.owners
            seen |= threads
            return 0
        looks.append(dump)
        self._last_threads[tool] = threads
        if all(look.time is not None for look in looks):
            looks.sort(key=lambda look: look.time or 0)
        return len(looks.pop(0).stacks) if len(looks) > MAX_SAMPLES else 0


def identity(stack: Stack) -> int | str | None:
    """What is the same for a thread in every dump of its process, if anything."""
    return stack.tid or ("main" if is_main(stack) else stack.label)


class Job:
    def __init__(self) -> None:
        self.subjects: list[Subject] = []
        self.dumps = 0  # how many were added
        self.replaced = 0  # threads of dumps that later ones have pushed out
        self._by_mark: dict[Hashable, Subject] = {}
        self._threads = 0

    def add(self, whole: Dump) -> None:
        for dump in one_process_each(whole):
            self.dumps += 1
            marks = list(_marks(dump))
            subject = self._find(dump, marks)
            if subject is None:
                subject = Subject(dump)
                self.subjects.append(subject)
            replaced = subject.add(dump)
            self.replaced += replaced
            self._threads += len(dump.stacks) - replaced
            for mark in marks:
                self._by_mark[mark] = subject
                self._by_mark[mark, subject.host, subject.rank, subject.title] = subject
            if self._threads > MAX_THREADS:
                raise HangdogError(f"there are more than {MAX_THREADS:,} threads")

    def _find(self, dump: Dump, marks: list[Hashable]) -> Subject | None:
        # Containers repeat pids, so first look among those of this very host, rank and title.
        for key in [(mark, dump.host, dump.rank, _title(dump)) for mark in marks] + marks:
            if (subject := self._by_mark.get(key)) and subject.may_be(dump):
                return subject
        return None


def _title(dump: Dump) -> str | None:
    return dump.command[0] if dump.command else None


def _marks(dump: Dump) -> Iterator[Hashable]:
    """Whatever shows two dumps to be of one process, if nothing else in them differs."""
    if dump.pid:
        yield dump.pid
    yield from (stack.tid for stack in dump.stacks if stack.tid)
    if dump.rank is not None:
        yield f"rank {dump.rank}"
    # Addresses are random in each process: those of its code, and its threads' pthread_t.
    yield from ((dump.writer, stack.pthread) for stack in dump.stacks if stack.pthread)
    if not dump.pid:
        for address in set().union(*map(addresses, dump.stacks)):
            yield dump.writer, address
