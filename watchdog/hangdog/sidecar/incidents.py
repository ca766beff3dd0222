"""One incident for each kind of stall, however often it happens and however long it lasts."""

import time
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from hangdog.model.report import Report
from hangdog.sidecar.background import Background
from hangdog.sidecar.store import Incident, Store, new_id
from hangdog.sidecar.watcher import Stalled

_MOST_REMEMBERED = 256
_DISK_PATIENCE = 5.0  # seconds


class Incidents:
    def __init__(self, store: Store, on_failure: Callable[[str], None]) -> None:
        self.store = store
        self.current: Incident | None = None
        self._on_failure = on_failure
        self._by_signature: dict[str, Incident] = {}
        self._unsaved: dict[str, Incident] = {}  # whose count or recovery is not on disk yet
        self._saving: Background[None] | None = None

    def record(self, stall: Stalled) -> bool:
        """Whether its evidence is on disk."""
        incident = self.current = self._incident_for(stall)
        incident.last_seen, incident.recovered = time.time(), False
        # The report of a hang is worth more than that of a later stall, which may pass.
        outranked = incident.hung and not stall.hung and incident.count > 1
        if not outranked:
            incident.state, incident.cause = stall.report.state, stall.report.findings[0].cause
        incident.hung |= stall.hung
        return self._save(incident, None if outranked else stall.report)

    def repeat(self, signature: str) -> Incident | None:
        if incident := self._by_signature.get(signature):
            incident.count += 1
            incident.last_seen = time.time()
            self._unsaved[incident.id] = incident
        return incident

    def end(self, recovered: bool) -> None:
        incident, self.current = self.current, None
        if incident and recovered:
            incident.recovered = True
            self._unsaved[incident.id] = incident

    def flush(self) -> None:
        for incident in list(self._unsaved.values()):
            self._save(incident, None)

    def _incident_for(self, stall: Stalled) -> Incident:
        current = None if stall.first else self.current
        if current and current.signature == stall.signature:
            return current
        if current and current.count == 1:  # the same hang, now better understood
            self._by_signature.pop(current.signature, None)
            current.signature = stall.signature
            self._by_signature.setdefault(stall.signature, current)
            return current
        if current:  # it only began like the earlier ones
            current.count -= 1
            self.end(recovered=True)
        if known := self.repeat(stall.signature):
            return known
        cause, now = stall.report.findings[0].cause, time.time()
        incident = self._by_signature[stall.signature] = Incident(
            id=new_id(cause),
            signature=stall.signature,
            state=stall.report.state,
            cause=cause,
            first_seen=now,
            last_seen=now,
        )
        if len(self._by_signature) > _MOST_REMEMBERED:
            del self._by_signature[next(iter(self._by_signature))]
        return incident

    def _save(self, incident: Incident, report: Report | None) -> bool:
        self._unsaved.pop(incident.id, None)
        if self._saving is None or self._saving.wait():
            self._saving = Background(partial(self.store.save, replace(incident), report))
            if self._saving.wait(time.monotonic() + _DISK_PATIENCE):
                if error := self._saving.error:
                    self._on_failure(getattr(error, "strerror", None) or repr(error))
                return error is None
        self._on_failure("the disk does not answer")
        return False
