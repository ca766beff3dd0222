"""Posts confirmed hangs to a URL. The URL is a secret, and so is every error's text."""

import http.client
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from urllib.parse import urlsplit

from hangdog.sidecar.fetch import basic_credentials
from hangdog.sidecar.outbox import Outbox

_TIMEOUT_SECONDS = 10.0
_PAUSES = (0, 1, 4)  # seconds before each attempt
_LOCAL = ("localhost", "127.", "::1")


class Webhook:
    def __init__(self, url: str, on_failure: Callable[[str], None]) -> None:
        parts = urlsplit(url)
        self._url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self._headers = {"Content-Type": "application/json", "User-Agent": "hangdog"}
        if credentials := basic_credentials(parts):
            self._headers["Authorization"] = credentials
        self._is_local = (parts.hostname or "").startswith(_LOCAL)
        self._on_failure = on_failure
        self.outbox = Outbox(self._deliver)

    def _deliver(self, body: bytes) -> None:
        for pause in _PAUSES:
            time.sleep(pause)
            fault, may_pass = self._post(body)
            if fault is None or not may_pass:
                break
        if fault:
            self._on_failure(fault)

    def _post(self, body: bytes) -> tuple[str | None, bool]:
        # With no handler for redirects, the report goes nowhere but to the URL that was named.
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.ProxyHandler({} if self._is_local else None))
        opener.add_handler(urllib.request.HTTPHandler())
        opener.add_handler(urllib.request.HTTPSHandler())
        request = urllib.request.Request(self._url, body, self._headers)
        try:
            with opener.open(request, timeout=_TIMEOUT_SECONDS) as response:
                status = response.status
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = error.reason if isinstance(error, urllib.error.URLError) else error
            return getattr(cause, "strerror", None) or type(cause).__name__, True
        return None if status < 300 else f"it answers {status}", status >= 500 or status == 429
