"""Whatever a target's memory and registers hold, reading its waits ends and invents no thread."""

import struct

from hypothesis import given, settings
from hypothesis import strategies as st

from hangdog.capture.view import Mapping, Syscall
from hangdog.capture.waits import read_waits
from hangdog.model.threads import Frame, Process, Thread

BASE, SIZE = 0x10000, 256
CALLS = [None, "pthread_mutex_lock", "pthread_rwlock_wrlock", "pthread_cond_wait", "free", "fputs"]

addresses = st.integers(0, SIZE // 4).map(lambda n: BASE + 4 * n) | st.integers(0, 2**64 - 1)
small = st.sampled_from([0, 1, 2, 3, 5, 32, 128, 0x10100, 0x80000001, 0xFFFFFFFF])
words = st.tuples(small, small).map(lambda pair: pair[0] | pair[1] << 32) | addresses
operations = st.sampled_from([0, 6, 7, 0x80, 0x86, 0x109, 0x189])
calls = st.builds(
    Syscall,
    st.sampled_from([202, 202, 202, 219, 61, 72, 73]),
    st.tuples(addresses, operations, small, st.just(0) | addresses, small, small),
    addresses,
    addresses,
)


class Core:
    live = False
    process = Process("p1", 1)

    def __init__(self, memory, sleepers):
        self._memory = struct.pack(f"<{len(memory)}Q", *memory)
        self.syscalls = {tid: call for tid, (call, _) in enumerate(sleepers, 1)}
        caller = Frame(None, "python", address=BASE + 200, entry=BASE)
        self.threads = {
            tid: Thread(f"t{tid}", "p1", 1, tid, frames=(Frame(name, "libc.so.6"), caller))
            for tid, (_, name) in enumerate(sleepers, 1)
        }

    def read(self, address, size):
        return self._memory[address - BASE :][:size] if address >= BASE else b""

    def mapping_at(self, address):
        inside = BASE <= address < BASE + SIZE
        return Mapping(BASE, BASE + SIZE, "rw-p", 0, "00:00", 0, "") if inside else None

    def symbol(self, module_prefix, name):
        return (BASE, SIZE // 2) if name == "_PyRuntime" else (1, 1)

    def lazy_import(self, code, slot):
        return None

    def outer_tid(self, inner_tid):
        return inner_tid if inner_tid in self.threads else None


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(words, min_size=SIZE // 8, max_size=SIZE // 8),
    st.lists(st.tuples(calls, st.sampled_from(CALLS)), min_size=1, max_size=8),
)
def test_any_memory_gives_at_most_one_edge_a_thread_and_only_known_holders(memory, sleepers):
    core = Core(memory, sleepers)
    waits = read_waits([core])
    ids = {thread.id for thread in core.threads.values()}
    assert len({wait.waiter for wait in waits}) == len(waits)
    assert all(ids.issuperset(wait.holders + wait.suspects) for wait in waits)
    assert not any(wait.holders and wait.abandoned for wait in waits)
