"""The watching part of `hangdog run`. Whatever goes wrong here, the server runs on."""

import os
import threading
import time
import traceback
from contextlib import suppress

from hangdog.capture import procfs
from hangdog.capture.arch import require_supported
from hangdog.errors import HangdogError
from hangdog.sidecar.journal import Journal
from hangdog.sidecar.options import Options
from hangdog.sidecar.service import Service, open_listener
from hangdog.sidecar.targets import Targets

_STDERR = 2


def watch_child(options: Options, server: int, is_replacement: bool) -> None:
    journal = Journal(_STDERR)

    def complain(message: str) -> None:
        journal.say("error", "error", kind="internal", message=message)
        journal.drain(0.5)

    try:
        if is_replacement:
            complain("the watching process died, and this is a new one")
        _serve(options, server, journal)
    except HangdogError as error:
        complain(f"not watching: {error}")
        _await_exit(server)
    except Exception:
        complain(traceback.format_exc())


def _serve(options: Options, server: int, journal: Journal) -> None:
    require_supported()
    if procfs.link("/proc/self") != str(os.getpid()):
        raise HangdogError("/proc is not that of our PID namespace")
    listener = None
    try:
        listener = open_listener(options)
    except (OSError, UnicodeError) as error:
        journal.say("error", "listen", message=f"cannot listen: {error}")
    service = Service(Targets([server]), options, journal)

    def stop_with_server() -> None:
        if _await_exit(server):
            service.stop()

    threading.Thread(target=stop_with_server, daemon=True).start()
    service.run(listener)


def _await_exit(server: int) -> bool:
    """Leaves the status to be collected. False if the server is not our child."""
    with suppress(ChildProcessError):
        # While we stop one of its threads for a sample, that shows here too.
        while (found := os.waitid(os.P_PID, server, os.WEXITED | os.WNOWAIT)) is not None:
            if found.si_code not in (os.CLD_TRAPPED, os.CLD_STOPPED):
                return True
            time.sleep(0.001)
    return False
