"""Watches one server process until it ends: keeps its log, and kills it if it hangs."""

import logging
import os
import selectors
import subprocess
from contextlib import suppress
from pathlib import Path

# A server beats each second. One that hangs may be holding the lock that all writes need.
HANG_SECONDS = 15
START_SECONDS = 120
LOG_BYTES = 10 * 2**20

_log = logging.getLogger(__name__)


def watch(name: str, process: subprocess.Popen[bytes], log_file: Path) -> int:
    """Takes its beats on standard output and its log on standard error. Returns its status."""
    # Counted and not timed, so that a pause of this process, or of the machine, kills nobody.
    seconds_left = START_SECONDS
    with selectors.DefaultSelector() as pipes:
        for pipe in filter(None, (process.stdout, process.stderr)):
            # They are closed if it could not be launched again.
            if not pipe.closed:
                pipes.register(pipe, selectors.EVENT_READ)
        while pipes.get_map():
            ready = pipes.select(1)
            for key, _ in ready:
                if not (data := os.read(key.fd, 2**16)):
                    pipes.unregister(key.fileobj)
                elif key.fileobj is process.stdout:
                    seconds_left = HANG_SECONDS
                else:
                    _append(log_file, data)
            if not ready and not (seconds_left := seconds_left - 1):
                _log.warning("%s hangs; killing it", name)
                process.kill()
    for pipe in filter(None, (process.stdout, process.stderr)):
        pipe.close()
    return process.wait()


def _append(log_file: Path, data: bytes) -> None:
    # With the disk full, the server must still not be kept waiting.
    with suppress(OSError):
        with log_file.open("ab") as file:
            lines, end, rest = data.rpartition(b"\n")
            file.write(lines + end)
            is_full = end and file.tell() > LOG_BYTES
        if is_full:
            log_file.replace(log_file.with_name(f"{log_file.name}.1"))
        with log_file.open("ab") as file:
            file.write(rest)
