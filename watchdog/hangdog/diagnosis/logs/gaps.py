"""What to collect next, where a text has shown no cause."""

from hangdog.diagnosis.case import Case
from hangdog.diagnosis.signs import sign_of

NO_FAULT = (
    "The log shows no fault, but most hangs print nothing. If the job stands still, run "
    "`hangdog dump PID`, or save the output of `gdb -p PID -batch -ex 'thread apply all bt'`."
)
WORKERS = (
    "{who} waits for a worker process in {frame}, which is normal for a moment. If it lasts, the "
    "workers' stacks say why: `hangdog dump PID` takes a process with its descendants."
)


def to_collect(case: Case) -> list[str]:
    if not case.threads:
        return [NO_FAULT] if case.events else []
    for thread in case.threads.values():
        if thread.motion != "moving" and (sign := sign_of(thread)) and sign.activity == "worker":
            return [WORKERS.format(who=case.label(thread.id), frame=sign.frame)]
    return []
