"""Whether `hangdog dump` will be allowed to read the job when it hangs."""

import os

from hangdog.capture import access
from hangdog.capture.arch import require_supported
from hangdog.doctor.checks import Check
from hangdog.errors import HangdogError

NAME = "permission"


def check(pid: int | None) -> Check:
    try:
        require_supported()
    except HangdogError as error:
        return Check(NAME, "warn", error.cause, _lines(error.remedy))  # no fault of the job's
    if pid is None:
        return check_policy(access.yama_scope(), access.own_capabilities())
    try:
        access.check(pid)
    except HangdogError as error:
        return Check(NAME, "fail", error.cause, _lines(error.remedy))
    return Check(NAME, "pass", "hangdog may read the process")


def check_policy(yama: int, capabilities: int) -> Check:
    privileged = capabilities & access.CAP_SYS_PTRACE
    if yama == 0 or (privileged and yama < 3):
        whose = "any process" if privileged else "this user's processes"
        return Check(NAME, "pass", f"hangdog may read {whose}, unless a security module objects")
    own = os.getpid()  # stands for any process of this user
    remedy = access.remedy(own).replace(f"dump {own}", "dump PID")
    return Check(NAME, "warn", "hangdog may not read a job that it did not start", _lines(remedy))


def _lines(remedy: str | None) -> list[str]:
    return (remedy or "").splitlines()
