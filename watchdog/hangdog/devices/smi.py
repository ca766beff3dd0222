"""A vendor's status tool, run once for each reading."""

from collections.abc import Callable, Mapping, Sequence

from hangdog.devices import ascend, gaudi
from hangdog.devices.child import Child
from hangdog.devices.probe import Probe
from hangdog.devices.reading import Reading
from hangdog.model.devices import Device

_TOOLS: dict[str, tuple[Sequence[str], Callable[[str], list[Device]]]] = {
    "npu-smi": (ascend.ARGUMENTS, ascend.parse),
    "hl-smi": (gaudi.ARGUMENTS, gaudi.parse),
}


class SmiProbe(Probe):
    def __init__(self, name: str, path: str, environment: Mapping[str, str]) -> None:
        arguments, self._parse = _TOOLS[name]
        super().__init__(name, [path, *arguments], environment)

    def _ask(self, child: Child) -> None:
        child.close_input()

    def _receive(self, child: Child, deadline: float) -> Reading | None:
        if not child.read(deadline):
            return None
        devices = [] if child.overflowed else self._parse(child.output.decode(errors="replace"))
        if not devices:
            return self._failed(child)
        child.kill()
        return Reading(devices)
