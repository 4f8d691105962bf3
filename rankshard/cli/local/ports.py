"""Loopback ports for servers that keep them when they are restarted."""

import os
import random
import socket
from collections.abc import Collection
from contextlib import suppress

from rankshard.errors import FailedPrecondition

HOST = "127.0.0.1"
# Below the range of outgoing connections, one of which might take a dead server's port.
_CANDIDATES = range(12_000, 32_000)
_ATTEMPTS = 200


def check_free(port: int) -> int:
    try:
        return _probe(port)
    except OSError as error:
        raise FailedPrecondition(
            f"cannot listen on port {port} ({os.strerror(error.errno or 0)}); "
            "choose others with --port and --http-port, or 0 for any"
        ) from None


def pick_free(taken: Collection[int]) -> int:
    for port in random.SystemRandom().sample(_CANDIDATES, _ATTEMPTS):
        if port not in taken:
            with suppress(OSError):
                return _probe(port)
    raise FailedPrecondition(f"found no free port on {HOST}")


def _probe(port: int) -> int:
    socket.create_server((HOST, port)).close()
    return port
