"""Runs the trials that a run still lacks, and stores each as it ends."""

import time
from collections.abc import Iterator, Mapping, Sized

from hangdog.errors import HangdogError
from hangdog.model.report import Report
from hangdog.secrets import mask_text
from repro.machine import Machine
from repro.regression.folder import RunFolder
from repro.regression.host import Host, gpus_lost
from repro.regression.matrix import scenario_of
from repro.regression.model import Cell, Ending, Manifest, Record
from repro.regression.privacy import Scrubber
from repro.regression.settings import Settings
from repro.trial import TIMEOUT_SECONDS, run_trial


def remaining(manifest: Manifest, done: Mapping[str, Sized]) -> list[tuple[Cell, int]]:
    """The cells take turns, so that drift and a spent budget touch them all alike."""
    return [
        (cell, number)
        for number in range(1, manifest.trials + 1)
        for cell in manifest.cells
        if number > len(done[cell.name])
    ]


class Runner:
    def __init__(self, settings: Settings, host: Host, folder: RunFolder, manifest: Manifest):
        self._settings = settings
        self._host = host
        self._folder = folder
        self._manifest = manifest
        self._scrubber = Scrubber(filter(None, [settings.command, settings.probe]))

    def run(self, trials: list[tuple[Cell, int]]) -> Iterator[Record]:
        """Each trial once it is on disk. Raises HangdogError if the run cannot go on."""
        self._manifest.ending = self._manifest.ended = None
        self._folder.begin(self._manifest)
        began, budget = time.monotonic(), self._settings.budget
        for cell, number in trials:
            if budget and time.monotonic() - began >= budget:
                self._end("budget")
                return
            record = Record(cell=cell.name, number=number, at=0, outcome="error")
            try:
                report = self._trial(cell, record)
            except HangdogError as error:
                # Whatever it looked like, it says nothing about the driver that the run is of.
                self._end("error", self._clean(error.cause))
                record = Record(cell=cell.name, number=number, at=0, outcome="error")
                record.detail = error.cause
                self._store(record, None)
                raise
            self._store(record, report)
            yield record
        self._end("complete")

    def _trial(self, cell: Cell, record: Record) -> Report | None:
        """Fills in the record."""
        if cell.command:
            from repro.regression.cold_start import cold_start

            seen, report = None, cold_start(self._settings, self._host, record)
            suspect = record.outcome != "clean"
        else:
            seen, report = self._harness(cell, record)
            suspect = record.outcome == "inconclusive" or record.released_by_abort is False
        self._host.confirm(seen, suspect=suspect)
        return report

    def _harness(self, cell: Cell, record: Record) -> tuple[Machine | None, Report | None]:
        timeout = self._settings.timeout or TIMEOUT_SECONDS
        result = run_trial(scenario_of(cell), self._settings.driver, timeout)
        trial = result.trial
        if trial.gpu_lost:
            raise gpus_lost(trial.detail)
        for name in ("outcome", "detail", "released_by_abort", "numeric_error", "loading"):
            setattr(record, name, getattr(trial, name))
        for name in ("startup", "first_iteration", "iteration", "total"):
            if (seconds := getattr(trial.timings, name)) is not None:
                setattr(record, name, round(seconds, 7))
        return result.machine, trial.report

    def _store(self, record: Record, report: Report | None) -> None:
        record.at, record.detail = round(time.time(), 3), self._clean(record.detail)
        if report:
            record.signature = report.signature or report.state
            # The report goes first, so that no record names one that is not there.
            if not self._folder.has_report(record.signature):
                self._folder.save_report(record.signature, self._scrubber.report(report))
        self._folder.append(record)

    def _clean(self, text: str) -> str:
        return mask_text(self._scrubber.text(text))

    def _end(self, ending: Ending, error: str = "") -> None:
        manifest = self._manifest
        manifest.ending, manifest.ended, manifest.error = ending, time.time(), error
        self._folder.save(manifest)
