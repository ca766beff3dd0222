"""Asks the server for its metrics, with never more than one request in flight."""

import re
from collections.abc import Sequence

from hangdog.sidecar.fetch import Answer, Request
from hangdog.sidecar.profiles import Profile
from hangdog.sidecar.server import Addresses, Server
from hangdog.sidecar.settings import Settings
from hangdog.sidecar.signals.engines import Engines
from hangdog.sidecar.suspicion import NEVER

_LOADING = 503
_PATIENCE, _GUESS_PATIENCE = 30.0, 2.0  # seconds
_SLOWEST_TICKS = 60  # between requests to a server that gives no metrics
_LARGE_PAGE = 256 << 10  # bytes; it takes the server long to make, so every other tick will do


class Scraper:
    def __init__(self, settings: Settings, server: Server | None, profiles: Sequence[Profile]):
        self.engines = Engines(profiles)
        self.answered = False  # start-up is over
        self.fault: str | None = "it has not answered yet"
        self.request: Request | None = None
        self.found: str | None = None  # the address that was a guess, and gave metrics
        self._settings, self._server = settings, server
        self._next, self._pause = NEVER, settings.limits.tick
        self._silent_since: float | None = None
        self._guess: str | None = None
        self._tried: set[str] = set()
        self._wants_metrics = True

    @property
    def silent_since(self) -> float | None:
        """Since when a server that has answered before has left our requests unanswered."""
        if not (self.answered and self._wants_metrics) or self._guess:
            return None
        if self._silent_since is not None:
            return self._silent_since
        return self.request.began if self.request else None

    def sense(self, now: float, addresses: Addresses) -> None:
        if self.request and (answer := self.request.answer()):
            request, self.request = self.request, None
            self._take(now, request.began, answer)
        if self.request is None and now >= self._next and (url := self._choose(addresses)):
            if self._guess:
                self.request = Request(now, url, _GUESS_PATIENCE, linger=0)
            else:
                self.request = Request(now, url, _PATIENCE, self._settings.api_key)

    def _choose(self, addresses: Addresses) -> str | None:
        self._guess, self._wants_metrics = None, True
        if self._settings.metrics_url or not self._server:
            return self._settings.metrics_url
        profile, base = self._server.profile, addresses.metrics or self.found
        if base == self.found and base not in addresses.guesses:
            base = addresses.metrics
        if base is None:
            base = self._guess = next((g for g in addresses.guesses if g not in self._tried), None)
        if base is None:
            self.fault = "we know of no port of its own to ask; --metrics-url names one"
            self.engines.suspicions, self._silent_since = [], None
            return None
        if profile.ready_path and not self.answered:
            self._wants_metrics = False
            return base + profile.ready_path
        if profile.no_scrape and re.search(profile.no_scrape, self._server.command):
            self.fault = "with its options, a scrape would disturb it"
            return None
        return base + profile.metrics_path

    def _take(self, now: float, began: float, answer: Answer) -> None:
        tick = self._settings.limits.tick
        if self._guess and not self._settle_guess(self._guess, answer):
            return
        self.answered |= answer.heard and answer.status != _LOADING
        if not self._wants_metrics:
            return
        # A refusal comes at once, from a server that is starting or on its way out.
        silent = not answer.heard and now - began > 2 * tick
        self._silent_since = (self._silent_since or began) if silent else None
        usable = not answer.fault and self.engines.read(began, answer.body)
        self.fault = None if usable else answer.fault or "it has none of the metrics that we know"
        if not usable:
            self.engines.suspicions = []
        # Some metrics appear only with the first request, so a page without them is no dead end.
        longest = _SLOWEST_TICKS if answer.fault and answer.heard and self.answered else 2
        self._pause = tick if usable else min(2 * self._pause, longest * tick)
        self._next = began + self._pause + tick * (len(answer.body) > _LARGE_PAGE) - tick / 2

    def _settle_guess(self, guess: str, answer: Answer) -> bool:
        if answer.status == 200:
            self.found = guess
        elif answer.status != _LOADING:
            self._tried.add(guess)
            self.answered |= answer.status is not None
        return answer.status == 200
