"""A request for one token, sent only while nothing else shows that the server works."""

import msgspec

from hangdog.sidecar.fetch import Answer, Request
from hangdog.sidecar.settings import Settings
from hangdog.sidecar.suspicion import NEVER, Progress

QUIET_STALLS = 2  # how long there must have been no progress, in multiples of --stall


class _Model(msgspec.Struct):
    id: str


class _Models(msgspec.Struct):
    data: list[_Model]


class Canary:
    def __init__(self, settings: Settings) -> None:
        self.progress = Progress()
        self.fault: str | None = "it has not answered yet"
        self.request: Request | None = None
        self.silent_since: float | None = None
        self._settings = settings
        self._model: str | None = None
        self._last = NEVER

    def sense(self, now: float, api: str | None, progressed: float) -> None:
        """`api` is the start of the server's URLs, or None while it is not to be asked."""
        limits = self._settings.limits
        if self.request and (answer := self.request.answer()):
            request, self.request = self.request, None
            self._take(now, request.began, answer)
        if progressed > (self.silent_since or now):
            self.silent_since = self.request.began if self.request else None
        quiet = now - max(progressed, self._last) >= QUIET_STALLS * limits.stall
        if self.request is None and api and quiet:
            self.request = self._ask(now, api.rstrip("/").removesuffix("/v1"))
            self.silent_since = self.silent_since or now

    def _ask(self, now: float, api: str) -> Request:
        patience, key = self._settings.limits.fail_after, self._settings.api_key
        if self._model is None:
            return Request(now, f"{api}/v1/models", patience, key)
        body = msgspec.json.encode({"model": self._model, "prompt": "a", "max_tokens": 1})
        return Request(now, f"{api}/v1/completions", patience, key, body)

    def _take(self, now: float, began: float, answer: Answer) -> None:
        self.fault, self._last = answer.fault, now
        # An error is an answer: the server refuses us, or sheds load, and does not hang.
        if answer.heard or now - began < self._settings.limits.fail_after:
            self.silent_since = None
        if answer.fault:
            self._model = None if answer.status in (400, 404) else self._model
        elif self._model is not None:
            self.progress = Progress(now, "a canary request was answered")
        else:
            try:
                self._model = msgspec.json.decode(answer.body, type=_Models).data[0].id
                self._last = NEVER
            except (msgspec.DecodeError, IndexError, RecursionError, UnicodeDecodeError):
                self.fault = "its /v1/models names no model"
