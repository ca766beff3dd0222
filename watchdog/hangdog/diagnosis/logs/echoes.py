"""Tells the first failure of a job from its echoes."""

import re
import signal

from msgspec.structs import replace

from hangdog.diagnosis.logs import ascend
from hangdog.diagnosis.logs.log import Log, earlier, earliest, ranks_of
from hangdog.model.events import Event

# Errors that only pass on another's failure, and ends that somebody asked for.
_RELAYED = (
    r"^(?:Dist(?:Backend|Network|Store)?Error|ChildFailedError|Process(?:Exited|Raised)Exception"
    r"|SignalException|KeyboardInterrupt|SystemExit|CancelledError|Rendezvous\w+|CalledProcessError"
    r"|\w*Engine(?:Dead|Generate)Error|BrokenPipeError|ConnectionResetError|EOFError|Actor\w+)"
    r"|NCCL|HCCL|[Hh]ccl|[Gg]loo|monitoredBarrier|Socket Timeout|RPC call to"
    r"|Connection (?:reset|closed)|See root cause|[Ee]xecutor failed|Worker failed with"
    r"|^RuntimeError cancelled|^TimeoutError $|c10d?::Dist|IoException|^ (?:ERR\d{5}|EngineCore) "
)
_ASKED_FOR = (0, -signal.SIGTERM, -signal.SIGINT, 128 + signal.SIGTERM, 128 + signal.SIGINT)
# No library ends a rank with these because a peer failed.
_OWN_SIGNALS = (signal.SIGKILL, signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)
_OWN_CRASHES = r"Segmentation|Bus error|Illegal|Floating|kill|CUDA error"
_GPUS_IN_A_NODE = 8


def timeouts(log: Log) -> list[Event]:
    """A rank gave up waiting, and then ended itself."""
    kinds = log.of("collective-timeout", "watchdog-stuck", "missing-ranks", "engine-timeout")
    waited = ascend.with_code(log, ascend.WAITED_FOR_PEER + ascend.NO_CONNECTION)
    return kinds + log.of("collective-status", "connect-failed") + waited


def complaints(log: Log) -> list[Event]:
    """What ranks say about others."""
    return timeouts(log) + log.of("peer-closed")


def first_deaths(log: Log) -> list[Event]:
    """The ends that nothing else in the log explains, the most telling first."""
    exits = _exits(log)
    gave_up = earliest(timeouts(log)) if timeouts(log) else None
    complained = {e.rank: e for e in reversed(complaints(log)) if e.rank is not None}
    closed = log.of("peer-closed")
    relayed = {e.rank for e in log.of("exception") if _relays(e) and e.rank is not None}

    def own(event: Event) -> bool:
        """An end that a peer cannot have caused, unless the clock says that it came after."""
        if event.rank in complained and earlier(complained[event.rank], event):
            return False
        timed = event.time is not None or event.kind == "exit" or event.rank is None
        return not (gave_up and timed and earlier(gave_up, event))

    def unexplained(event: Event) -> bool:
        """An abort or an error exit, which is how victims end too."""
        if event.rank in complained or event.rank in relayed:
            return False
        if gave_up and not earlier(event, gave_up):
            return False
        return event.rank is not None or not closed

    signalled = [e for e in exits if -(e.integer("code") or 0) in _OWN_SIGNALS]
    if any("first" in event.values for event in exits):  # the launcher kills those that linger
        signalled = [event for event in signalled if "first" in event.values]
    crashes = [event for event in log.of("crash") if not _relays(event)]
    for tier in (
        [event for event in signalled if own(event)],
        [event for event in _fatal_exceptions(log) if own(event)],
        [e for e in crashes if own(e) and re.search(_OWN_CRASHES, e.word("reason"))],
        [event for event in exits if unexplained(event) and "first" in event.values],
        [event for event in crashes + exits if unexplained(event)],
    ):
        if tier:
            return tier
    return []


def any_end(log: Log) -> list[Event]:
    """Ends that look like echoes. With nothing to echo, the job has failed all the same."""
    raised = [event for event in log.of("exception") if event.integer("uncaught")]
    asked_for = ("KeyboardInterrupt", "SignalException", "SystemExit")
    raised = [event for event in raised if event.word("type") not in asked_for]
    return raised or _exits(log) or log.of("crash")


def _relays(event: Event) -> bool:
    words = f"{event.word('type')} {event.word('message')}{event.word('reason')}"
    # The watchdog passes on a rank's own CUDA error under NCCL's name.
    return bool(re.search(_RELAYED, words)) and "CUDA error" not in words


def _fatal_exceptions(log: Log) -> list[Event]:
    """A server logs many exceptions that it survives, so something must show that one was fatal."""
    writers = {(event.source, event.rank, event.pid) for event in log.of("crash")}
    spoken_for = {(event.source, event.line) for event in complaints(log)}
    candidates = [
        event
        for event in log.of("exception")
        if not _relays(event) and (event.source, event.line) not in spoken_for
    ]
    uncaught = [event for event in candidates if event.integer("uncaught")]
    if uncaught:
        return uncaught
    candidates = [event for event in candidates if not log.recovered(event)]
    own = [event for event in candidates if (event.source, event.rank, event.pid) in writers]
    # Of a process's exceptions, the one that ended it is the last.
    last = {(event.source, event.rank, event.pid): event for event in own}
    return [event for event in last.values() if event.rank is not None] or list(last.values())


def _exits(log: Log) -> list[Event]:
    """Each worker's end once, with its global rank where that can be known."""
    exits = [event for event in log.of("exit") if event.integer("code") not in _ASKED_FOR]
    ranked = {(event.source, event.pid) for event in exits if event.rank is not None}
    ranks = ranks_of(log.events)
    one_node = bool(ranks) and ranks[0] <= 1 and ranks[-1] < _GPUS_IN_A_NODE
    one_node &= len({event.host for event in log.events if event.host}) <= 1
    return [
        replace(event, rank=event.integer("local_rank"))
        if event.rank is None and one_node
        else event
        for event in exits
        if event.rank is not None or (event.source, event.pid) not in ranked
    ]
