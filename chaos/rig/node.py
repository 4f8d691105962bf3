"""One of the product's servers, under the launcher. It stays down until it is started again."""

import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import json
from msgspec.structs import replace

from chaos.checker.history import JournalRecord, Reached
from chaos.launcher.orders import Kind, Orders
from harness.servers import HOST, free_port

_ROOT = Path(__file__).parents[2]
_decode = json.Decoder(JournalRecord).decode


class Node:
    def __init__(self, kind: Kind, number: int, folder: Path) -> None:
        self.kind = kind
        self.name = f"{kind}-{number}"
        self.port = free_port()
        self.address = f"{HOST}:{self.port}"
        self.flags = [f"--name={self.name}", f"--host={HOST}", f"--port={self.port}"]
        self.environment: Mapping[str, str] = {}
        self.log = folder / f"{self.name}.log"
        self.points_reached = 0
        # True from a kill, or the arming of a crash, until the next start.
        self.may_be_down = True
        self._journal = folder / f"{self.name}.journal"
        self._journal.touch()
        self._journal_offset = 0
        self._orders = Orders()
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int | None:
        process = self._process
        return process.pid if process and process.poll() is None else None

    def start(self) -> None:
        if self.pid:
            return
        self.kill()
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "chaos.launcher", self.kind, self._journal, *self.flags],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                bufsize=0,
                cwd=_ROOT,
                env=self.environment,
                start_new_session=True,
            )
        self.may_be_down = False
        self.order()

    def order(self, **changes: Any) -> None:
        """Changes fields of `Orders`. All but a crash point outlast a restart."""
        self._orders = replace(self._orders, **{"point": None, **changes})
        if self._process and self._process.stdin:
            with suppress(BrokenPipeError):
                self._process.stdin.write(json.encode(self._orders) + b"\n")

    def kill(self) -> None:
        self.may_be_down = True
        if self._process:
            self._process.kill()
            self._process.communicate()
        self._process = None

    def pause(self) -> None:
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def read_journal(self) -> list[JournalRecord]:
        """The records that are new since the last call."""
        with self._journal.open("rb") as file:
            file.seek(self._journal_offset)
            lines = [line for line in file if line.endswith(b"\n")]
        self._journal_offset += sum(map(len, lines))
        records: list[JournalRecord] = [_decode(line) for line in lines]
        self.points_reached += sum(isinstance(record, Reached) for record in records)
        return records

    def _signal(self, number: signal.Signals) -> None:
        if self._process:
            self._process.send_signal(number)
