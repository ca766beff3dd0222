"""A series of trials, and its exit code. Its JSON is what `repro.tp_hang --json` prints."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from hangdog.errors import HangdogError
from repro.drivers import cleared_variables
from repro.machine import Machine
from repro.scenario import Scenario, Shape
from repro.trial import Trial, describe_machine, notes_for, run_trial

FORMAT = 1


class Series(Struct, kw_only=True):
    format: int = FORMAT
    driver: Machine | None = None
    shape: Shape
    notes: list[str]
    trials: list[Trial] = []

    @classmethod
    def of(cls, scenario: Scenario, driver: str) -> "Series":
        notes = notes_for(driver, scenario.one_gpu)
        if cleared := cleared_variables():
            notes.append(f"Cleared in the worker, to keep the trial honest: {', '.join(cleared)}.")
        return cls(shape=scenario.shape, notes=notes)

    def run(self, scenarios: Sequence[Scenario], driver: str, timeout: float) -> Iterator[Trial]:
        """Each trial as it ends. A lost GPU ends the series."""
        for scenario in scenarios:
            result = run_trial(scenario, driver, timeout)
            self.driver = self.driver or result.machine
            self.trials.append(result.trial)
            yield result.trial
            if result.trial.gpu_lost:
                break
        if self.driver is None and self.trials[-1].gpu_lost:
            raise HangdogError(self.trials[-1].detail, "`hangdog doctor` checks the machine.")
        self.driver = self.driver or describe_machine(driver, scenarios[0].gpus, timeout)

    def exit_code(self, expect: str | None) -> int:
        outcomes = {trial.outcome for trial in self.trials} - {"not-applicable"}
        answers = outcomes & {"hang", "clean"}
        if "wrong-result" in outcomes or (expect and answers - {expect}):
            return 1
        return 2 if outcomes - answers or (expect and not answers) else 0
