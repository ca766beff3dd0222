"""What the doctor finds."""

from typing import Literal

from msgspec import Struct

from hangdog.model.report import Cause, Finding, Report

Status = Literal["pass", "warn", "fail"]


class Check(Struct):
    name: str  # what was checked; scripts may rely on it
    status: Status
    summary: str
    advice: list[str] = []  # in the order to try
    cause: Cause | None = None  # where a failure is one that reports know
    pids: list[int] = []  # the processes that it is about; none for the machine

    @classmethod
    def failing(cls, name: str, finding: Finding) -> "Check":
        return cls(name, "fail", finding.summary, finding.advice, finding.cause)


class Checkup(Report, kw_only=True):
    """A report like any other, so that `analyze` and `--compare` can read a saved one."""

    host: str
    checks: list[Check]
