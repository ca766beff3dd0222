"""Errors of Ascend's runtime. One error is printed many times, in several wordings."""

from collections import Counter
from collections.abc import Iterator

from hangdog.diagnosis.logs.log import Log, earliest, quoted, ranks_of
from hangdog.model.events import Event, Values
from hangdog.model.report import Finding

AICPU_EXCEPTION = "507018"
# These say that a rank waited for others, or disagreed with them. Other families read them.
WAITED_FOR_PEER = ("507048", "EI0002")
ARGUMENTS_DIFFER = ("EI0005",)
NO_CONNECTION = ("EI0006", "EI0015")

# A stream that waits for a peer ends in the runtime's general errors as well.
_GENERAL = ("107019", "107020", "507011", "507046")

MEANINGS = {
    "107019": "a wait timed out",
    "107020": "a task timed out on the device",
    "507011": "a model failed to execute",
    "507014": "an AI Core operator timed out",
    "507015": "an AI Core operator raised an exception",
    "507017": "an AI CPU operator timed out",
    "507018": "an AI CPU operator raised an exception",
    "507033": "the device could not be opened",
    "507034": "a vector core operator timed out",
    "507035": "a vector core operator raised an exception",
    "507046": "waiting for a stream timed out",
    "EI0001": "an environment variable of HCCL is invalid",
    "EI0004": "the rank table is invalid",
    "EI0016": "a setting of HCCL is invalid",
}
NAME_THE_OPERATOR = [
    "Name the operator: rerun with ASCEND_LAUNCH_BLOCKING=1, so that the error is raised where it "
    "happens.",
    "Read the first ERROR in the device's log, under ~/ascend/log/debug/plog.",
]
AICPU_ADVICE = [
    "If it happens while sampling (do_sample=True) on a 910A: give masked_fill a finite "
    "filter_value in the logits processors, such as -6.5e4 in place of -inf. Greedy search avoids "
    "it too.",
    "If the program waits instead once JIT compiling is on (jit_compile=True in "
    "torch_npu.npu.set_compile_mode), the wait may be a compile: see whether kernel_meta grows.",
    *NAME_THE_OPERATOR,
]
AICPU_NOTE = (
    "507018 has many causes. A known one: a 910A with JIT compiling off turns an infinite value in "
    "masked_fill into NaN, on which sampling then fails."
)


def with_code(log: Log, codes: tuple[str, ...]) -> list[Event]:
    return [event for event in log.of("ascend-error", "hccl-error") if event.word("code") in codes]


def find(log: Log) -> Iterator[Finding]:
    others = {*WAITED_FOR_PEER, *ARGUMENTS_DIFFER, *NO_CONNECTION}
    errors = log.of("ascend-error", "hccl-error")
    own = [event for event in errors if event.word("code") not in others]
    if len(own) < len(errors) or log.of("collective-timeout"):
        own = [event for event in own if event.word("code") not in _GENERAL]
    if not own or log.failed():
        return
    first = earliest(with_code(log, (AICPU_EXCEPTION,)) or own)
    code = first.word("code")
    events = with_code(log, (code,))
    aicpu = code == AICPU_EXCEPTION
    values: Values = {"code": first.values["code"]}
    devices = {e.integer("device") for e in log.of("crash") if (e.integer("device") or 0) >= 0}
    if len(devices := devices - {None}) == 1:
        values["device"] = devices.pop() or 0
    where = f" on device {values['device']}" if "device" in values else ""
    meaning = MEANINGS.get(code, "see CANN's list of error codes")
    yield Finding(
        cause="ascend-aicpu-exception" if aicpu else "ascend-error",
        state="failed",
        evidence="observed",
        summary=f"{'ACL' if code.isdigit() else 'HCCL'} error {code}{where}: {meaning}",
        details=quoted([first]) + [AICPU_NOTE] * aicpu,
        advice=AICPU_ADVICE if aicpu else [*NAME_THE_OPERATOR, "Check the device: npu-smi info"],
        ranks=ranks_of(events),
        values=values,
        count=_occurrences(events),
    )


def _occurrences(events: list[Event]) -> int:
    wordings: Counter[str] = Counter()
    for event in events:
        wordings[event.word("inner")] += event.count
    return max(wordings.values())
