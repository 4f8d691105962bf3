"""A ledger disk that can be filled: a small tmpfs, or else a limit on the size of files."""

import os
import subprocess
from contextlib import suppress
from typing import Any

import psutil

from harness.servers import Postgres

_MEGABYTES = 256


class SmallDisk:
    """Made before PostgreSQL first starts."""

    def __init__(self, postgres: Postgres) -> None:
        self._postgres = postgres
        self._folder = postgres.folder / "disk"
        self._folder.mkdir()
        self._ballast = self._folder / "ballast"
        command = ["mount", "-t", "tmpfs", "-o", f"size={_MEGABYTES}m", "tmpfs", str(self._folder)]
        self._is_mounted = subprocess.run(command, capture_output=True, check=False).returncode == 0
        postgres.data = self._folder / "data"

    def fill(self) -> None:
        if self._is_mounted:
            with self._ballast.open("ab", buffering=0) as ballast, suppress(OSError):
                for _ in range(_MEGABYTES + 1):
                    ballast.write(os.urandom(2**20))
        else:
            self._limit_files("0")

    def free(self) -> None:
        self._ballast.unlink(missing_ok=True)
        if not self._is_mounted and self._postgres.running:
            self._limit_files("unlimited")

    def remove(self) -> None:
        if self._is_mounted:
            subprocess.run(["umount", "--lazy", self._folder], check=True)

    def _limit_files(self, size: str) -> None:
        server = psutil.Process(self._postgres.pid)
        # As the server's own user, who needs no privilege for it.
        owner: dict[str, Any] = {"user": server.uids().real, "group": server.gids().real}
        for process in (server, *server.children()):
            command = ["prlimit", f"--pid={process.pid}", f"--fsize={size}:"]
            # A process may have ended meanwhile. If none is limited, the fault never fires.
            subprocess.run(command, capture_output=True, check=False, **owner)
