"""Ids for the events and requests that are given none."""

import secrets
import threading
import time

_lock = threading.Lock()
_last_nanoseconds = 0


def new_id() -> str:
    """Later ones sort higher, because `latest` orders the events of one instant by id."""
    global _last_nanoseconds
    with _lock:
        # The clock of Windows can stand still for 16 ms.
        nanoseconds = _last_nanoseconds = max(time.time_ns(), _last_nanoseconds + 1)
    return f"{nanoseconds:016x}{secrets.token_hex(8)}"
