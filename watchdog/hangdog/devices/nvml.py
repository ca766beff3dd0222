"""NVML, through a child that stays: loading it is slow, and Xids go only to those who listen."""

import os
import re
import sys
from collections.abc import Mapping

import msgspec

from hangdog.devices.child import Child
from hangdog.devices.probe import Probe
from hangdog.devices.reading import Reading

# By path, since `-m` would import from the current folder.
_SERVER = os.path.join(os.path.dirname(__file__), "nvml_server.py")
# The driver's libraries may print lines of their own.
_ANSWER = re.compile(rb'^(\{"devices":.*\})\n', re.MULTILINE)


class NvmlProbe(Probe):
    def __init__(self, environment: Mapping[str, str]) -> None:
        super().__init__("NVML", [sys.executable, _SERVER], environment)

    def _ask(self, child: Child) -> None:
        child.output.clear()
        child.send(b"\n")

    def _receive(self, child: Child, deadline: float) -> Reading | None:
        if not child.read(deadline, _ANSWER.search):
            return None
        if answer := _ANSWER.search(child.output):
            return msgspec.json.decode(answer[1], type=Reading)
        return self._failed(child)
