"""Decides whether `run` goes on with the run in its folder, or starts another."""

import os
import time
from importlib.metadata import version

from hangdog.errors import HangdogError
from repro.drivers import cleared_variables
from repro.machine import glibc_version
from repro.regression.folder import RunFolder
from repro.regression.host import Host
from repro.regression.matrix import plan_cells
from repro.regression.model import Manifest
from repro.regression.settings import Settings
from repro.regression.tally import open_run
from repro.regression.words import moment
from repro.trial import notes_for

# The same command so soon after a run has ended is a retry; any later, it is the next night.
RETRY_SECONDS = 3600


def plan_run(settings: Settings, folder: RunFolder, node: str | None) -> tuple[Host, Manifest]:
    """If the machine is unfit tonight, `compare` must not find last night's run and pass it."""
    try:
        host = Host(settings)
        return host, _new_manifest(settings, host, node)
    except HangdogError as error:
        old = folder.current() if folder.path.exists() else None
        if not (old and old.driver == settings.driver and _is_over(old)):
            raise
        kept = f"The run of {moment(old.started)} is over. It is kept in {folder.set_aside(old)}."
        raise HangdogError(error.cause, f"{error.remedy or ''}\n{kept}".strip()) from None


def _new_manifest(settings: Settings, host: Host, node: str | None) -> Manifest:
    cells, left_out = plan_cells(settings, host.gpus)
    notes = notes_for(settings.driver, any(cell.gpus == 1 for cell in cells)) + left_out
    if (cleared := cleared_variables()) and any(cell.trigger for cell in cells):
        notes.append(f"The harness's workers do not inherit {', '.join(cleared)}.")
    return Manifest(
        id=f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.urandom(3).hex()}",
        hangdog=version("hangdog"),
        node=node,
        driver=settings.driver,
        machine=host.machine,
        kernel=os.uname().release,
        glibc=glibc_version(),
        cells=cells,
        trials=settings.trials,
        notes=notes,
        started=time.time(),
    )


def choose_run(folder: RunFolder, new: Manifest, *, again: bool) -> tuple[Manifest, str]:
    """The run to work on, and what to tell the user if an older one was set aside for it."""
    if (old := folder.current()) is None:
        return new, ""
    if not again:
        _refuse_another_request(folder, old, new)
    if reason := "was not to be resumed" if again else _reason_to_start_anew(folder, old, new):
        kept = folder.set_aside(old)
        return new, f"The run of {moment(old.started)} {reason}. It is kept in {kept}."
    old.trials = new.trials
    return old, ""


def _refuse_another_request(folder: RunFolder, old: Manifest, new: Manifest) -> None:
    if old.driver != new.driver:
        difference = f"of --driver {old.driver}, and a run never mixes two drivers"
    elif old.node != new.node:
        difference = f"of another node ({old.node or 'unnamed'})"
    elif not old.simulated and old.machine != new.machine:
        return  # a GPU that is lost or added changes the cells, and is no mistake of the user's
    elif unshared := set(old.cells) ^ set(new.cells):
        difference = f"of other cells (they differ in {min(cell.name for cell in unshared)})"
    else:
        return
    raise HangdogError(
        f"{folder.path} holds a run {difference}",
        "Choose another --out, or add --again to set that run aside.",
    )


def _reason_to_start_anew(folder: RunFolder, old: Manifest, new: Manifest) -> str:
    if (old.machine, old.kernel, old.glibc) != (new.machine, new.kernel, new.glibc):
        return "had another driver, kernel, library or GPU"
    if old.hangdog != new.hangdog:
        return f"was made by hangdog {old.hangdog}"
    if old.ending == "error":
        return "ended in an error"
    tallies = open_run(folder.path).tallies.values() if old.ended else None
    if tallies and not any(tally.answers for tally in tallies):
        return "gave no answer"  # so this is a retry with something mended
    return "is over" if _is_over(old) and new.trials <= old.trials else ""


def _is_over(manifest: Manifest) -> bool:
    return manifest.ended is not None and not 0 <= time.time() - manifest.ended < RETRY_SECONDS
