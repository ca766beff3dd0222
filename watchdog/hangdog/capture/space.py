"""A process's address space: what code is where, how to unwind it and what it is called."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, MutableMapping
from functools import cache

from msgspec import Struct

from hangdog.capture import elf
from hangdog.capture.contents import copy_from_memory, open_same_file
from hangdog.capture.elfutils import Rule
from hangdog.capture.image import MAX_CACHED, Image
from hangdog.capture.maps import Maps
from hangdog.capture.module import Module
from hangdog.capture.view import Mapping
from hangdog.model.threads import Frame, Library

Images = MutableMapping[tuple[str, int, bytes], Image]  # by device, inode and first page


class Trace(Struct, frozen=True, cache_hash=True):
    """An unwound stack, before it is named."""

    addresses: tuple[int, ...] = ()
    exact: tuple[int, ...] = (0,)  # which of them are no return addresses
    inferred: tuple[int, ...] = ()  # which of them no unwind rule gave
    truncated: str | None = None

    def sites(self) -> list[int]:
        """An address inside each frame's instruction. A call can be the last of its function."""
        return [address - (i not in self.exact) for i, address in enumerate(self.addresses)]


class AddressSpace:
    def __init__(
        self, read: elf.Reader, paths_of: Callable[[Module], Iterable[str]], images: Images
    ) -> None:
        self.read = read
        self.maps = Maps(b"")
        self.libraries: list[Library] = []
        self._paths_of = paths_of
        self._shared_images = images
        self._code: list[tuple[Mapping, Mapping | None]] = []
        self._code_ends: list[int] = []
        self._modules: dict[Mapping, Module] = {}  # by first mapping
        self._images: dict[Module, Image] = {}
        self._forget()

    def _forget(self) -> None:
        """Start the caches of what is known about addresses."""
        self.rules: dict[int, Rule] = {}
        self.callees: dict[int, int | None] = {}
        self._frames: dict[Trace, tuple[Frame, ...]] = {}

    def update(self, maps: bytes) -> None:
        self._images = {m: image for m, image in self._images.items() if not image.is_stale()}
        if len(self.rules) + len(self._frames) > MAX_CACHED:
            self._forget()
        if maps == self.maps.text:
            return
        self.maps = Maps(maps)
        code = self.maps.code()
        if code == self._code:
            return
        firsts = dict.fromkeys(first for _, first in code if first)
        modules = (self._modules.get(first) or Module(first, self.read) for first in firsts)
        self._modules = {module.first: module for module in modules if module.loads}
        self._images = {m: image for m, image in self._images.items() if m.first in self._modules}
        self._code, self._code_ends = code, [mapping.end for mapping, _ in code]
        self.libraries = [module.library for module in self._modules.values()]
        self._forget()

    def is_code(self, address: int) -> bool:
        return self._code_at(address) is not None

    def module_at(self, address: int) -> Module | None:
        code = self._code_at(address)
        return self._modules.get(code[1]) if code and code[1] else None

    def rule(self, site: int) -> Rule | None:
        module = self.module_at(site)
        rule = self._image(module).rule(site - module.bias) if module else None
        if rule:
            self.rules[site] = rule
        return rule

    def function_start(self, site: int) -> int | None:
        module = self.module_at(site)
        start = self._image(module).function_start(site - module.bias) if module else None
        return start + module.bias if module and start is not None else None

    def symbol(self, module_prefix: str, name: str) -> tuple[int, int] | None:
        for module in self._modules.values():
            if module.library.module.startswith(module_prefix):
                found = self._image(module).symbol(name)
                return (found[0] + module.bias, found[1]) if found else None
        return None

    def lazy_import(self, code: int, slot: int) -> str | None:
        module = self.module_at(code)
        return module.lazy_import(slot - module.bias) if module else None

    def frames(self, traces: Iterable[Trace]) -> dict[Trace, tuple[Frame, ...]]:
        """A mapping that holds at least these traces. Each symbol table is searched once."""
        new = set(traces).difference(self._frames)
        modules = {site: self.module_at(site) for site in {s for t in new for s in t.sites()}}
        wanted: dict[Module, set[int]] = {}
        for site, module in modules.items():
            if module:
                wanted.setdefault(module, set()).add(site - module.bias)
        names = {module: self._image(module).names(sites) for module, sites in wanted.items()}

        @cache
        def frame(address: int, site: int, inferred: bool) -> Frame:
            module = modules[site]
            if module is None:
                return Frame(address=address, inferred=inferred)
            name, library = names[module][site - module.bias], module.library
            offset, entry = address - module.bias, self.function_start(site)
            return Frame(name, library.module, offset, address, library.build_id, inferred, entry)

        for trace in new:
            inferred = [i in trace.inferred for i in range(len(trace.addresses))]
            self._frames[trace] = tuple(map(frame, trace.addresses, trace.sites(), inferred))
        return self._frames

    def _code_at(self, address: int) -> tuple[Mapping, Mapping | None] | None:
        index = bisect_right(self._code_ends, address)
        if index < len(self._code) and self._code[index][0].start <= address:
            return self._code[index]
        return None

    def _image(self, module: Module) -> Image:
        if module not in self._images:
            key = (module.first.device, module.first.inode, module.first_page)
            image = self._shared_images.get(key)
            if image is None or image.is_stale():
                descriptor = open_same_file(self._paths_of(module), module.first_page)
                image = Image(
                    copy_from_memory(module) if descriptor is None else descriptor, module
                )
            self._images[module] = self._shared_images[key] = image
        return self._images[module]
