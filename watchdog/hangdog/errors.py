"""Errors that a user can act on."""


class HangdogError(Exception):
    """We could not do the job. Commands print the cause, then the remedy, and exit with 2."""

    def __init__(self, cause: str, remedy: str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}" if self.remedy else self.cause
