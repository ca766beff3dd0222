"""The machine that a run is on, and whether it is still the same and still works."""

import os
from pathlib import Path

from hangdog.errors import HangdogError
from repro.drivers import choose_driver
from repro.machine import Machine
from repro.regression.matrix import uses_harness
from repro.regression.model import software
from repro.regression.settings import Settings
from repro.scenario import MOST_RANKS
from repro.trial import describe_machine

_SIMULATED_GPUS = 4


class Host:
    def __init__(self, settings: Settings) -> None:
        """Raises HangdogError if the machine cannot do the run."""
        self.driver = settings.driver
        self.machine: Machine | None = None
        self._installed = _installed()
        if self.driver != "real":
            self.gpus = settings.gpus or max(settings.ranks, default=_SIMULATED_GPUS)
        elif uses_harness(settings) or choose_driver("auto") == "real":
            found = len(describe_machine(self.driver, 1).gpus)
            self.gpus = settings.gpus or min(found, MOST_RANKS)
        else:  # the user's command, on a machine with no sign of NVIDIA
            self.gpus = 0
            return
        self.machine = describe_machine(self.driver, self.gpus)

    def confirm(self, seen: Machine | None, *, suspect: bool) -> None:
        """After a trial, which may have `seen` the driver itself. Raises HangdogError."""
        if self.machine is None:
            return
        installed = _installed()
        if suspect or (seen is None and installed != self._installed):
            try:
                seen = describe_machine(self.driver, self.gpus)
            except HangdogError as error:
                raise gpus_lost(error.cause) from None
            self._installed = installed
        if seen and software(seen) != software(self.machine):
            raise HangdogError(
                f"the driver or its libraries changed during the run, to {seen.title}",
                "The same command starts a new run on them, and keeps this one.",
            )


def gpus_lost(why: str) -> HangdogError:
    return HangdogError(f"the GPUs did not come back: {why}", "`hangdog doctor` checks them.")


def _installed() -> tuple[object, ...]:
    """Changes when a driver or a library is installed. Far cheaper than asking the driver."""
    module, cache = Path("/proc/driver/nvidia/version"), Path("/etc/ld.so.cache")
    return (module.exists() and module.read_bytes(), cache.exists() and os.stat(cache).st_mtime_ns)
