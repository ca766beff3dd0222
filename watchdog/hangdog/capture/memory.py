"""A thread's stack as the unwinder reads it."""

from hangdog.capture import elf
from hangdog.capture.arch import PAGE
from hangdog.capture.expressions import CutShort


class Stack:
    """`copy` was taken at one moment, from `base` up. The rest is read on demand, by the page."""

    def __init__(self, read: elf.Reader, base: int = 0, copy: bytes = b"") -> None:
        self.base = base
        self.words: dict[int, int] = {}  # all that were asked for, by address
        self.frame_starts: list[int] = []  # each frame's stack pointer, once it is unwound
        self._read, self._copy = read, copy
        self._pages: dict[int, bytes] = {}

    @property
    def went_beyond_copy(self) -> bool:
        return bool(self._pages)

    def holds(self, address: int, size: int = 8) -> bool:
        return 0 <= address - self.base <= len(self._copy) - size

    def read(self, address: int, size: int) -> bytes:
        if self.holds(address, size):
            return self._copy[address - self.base : address - self.base + size]
        first = address & -PAGE
        pages = b"".join(map(self._page, range(first, address + size, PAGE)))
        return pages[address - first : address - first + size]

    def word(self, address: int) -> int:
        data = self.read(address, 8)
        if len(data) < 8:
            raise CutShort("the stack leads to memory that cannot be read; it may be corrupt")
        self.words[address] = value = int.from_bytes(data, "little")
        return value

    def _page(self, address: int) -> bytes:
        if address not in self._pages:
            self._pages[address] = self._read(address, PAGE)
        return self._pages[address]
