"""What is left to tell of a child process: how it ended, and what it printed last."""

import os
import signal
from typing import IO

EXIT_SECONDS = 60.0  # a driver can take long to tear down the contexts of a killed process


def manner_of_exit(status: int) -> str:
    return f"died: {signal.strsignal(-status)}" if status < 0 else f"exited with code {status}"


def last_lines(log: IO[bytes], most_bytes: int) -> str:
    """Whole lines only: a secret that is cut in two could not be recognised."""
    start = max(0, os.fstat(log.fileno()).st_size - most_bytes)
    text = os.pread(log.fileno(), most_bytes, start).decode(errors="replace")
    return (text.partition("\n")[2] if start else text).strip()
