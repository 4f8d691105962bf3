"""One supervised server process."""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from rankshard.cli.local.folder import write_private
from rankshard.cli.local.ports import HOST
from rankshard.cli.local.watch import watch

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 10.0
# A server that ran this long was not crashing in a loop.
_STEADY_SECONDS = 10.0
_STOP_SECONDS = 3.0
_LOG_TAIL_BYTES = 2_000


class Server:
    """Between `start` and `stop` it is restarted whenever it dies or hangs, on the same port.

    The process exits when its standard input closes, so it cannot outlive this one.
    """

    def __init__(
        self,
        name: str,
        module: str,
        port: int,
        flags: Sequence[str],
        data: Path,
        environment: Mapping[str, str],
    ) -> None:
        self.name = name
        self.address = f"{HOST}:{port}"
        self.log_file = data / "logs" / f"{name}.log"
        self.deaths = 0
        self._pid_file = data / "pids" / name
        self.command = [sys.executable, "-P", "-m", module, *flags]
        self.command += ["--exit-with-stdin", "--beat-on-stdout"]
        self.command += [f"--name={name}", f"--host={HOST}", f"--port={port}", f"--data={data}"]
        self._environment = environment
        self._process: subprocess.Popen[bytes] | None = None
        self._keeper: threading.Thread | None = None
        self._stopping = threading.Event()
        # Held while a process is launched, so that `stop` cannot miss one.
        self._launching = threading.Lock()

    @property
    def pid(self) -> int | None:
        process = self._process
        return process.pid if process and process.returncode is None else None

    def start(self) -> None:
        if self._keeper:
            return
        self._stopping.clear()
        self._keeper = threading.Thread(target=self._keep, args=(self._launch(),), daemon=True)
        self._keeper.start()

    def send_signal(self, number: int) -> None:
        if self._process:
            self._process.send_signal(number)

    def dismiss(self) -> None:
        """Tells the process to exit, and does not wait for it."""
        with self._launching:
            self._stopping.set()
            if self._process and self._process.stdin:
                self._process.stdin.close()

    def stop(self) -> None:
        """Ends the process, without draining. It stays down until `start`."""
        self.dismiss()
        if self._keeper and self._process:
            self._keeper.join(_STOP_SECONDS)
            self._process.kill()
            self._keeper.join()
        self._keeper = None

    def log_tail(self) -> str:
        with self.log_file.open("rb") as file:
            file.seek(max(0, self.log_file.stat().st_size - _LOG_TAIL_BYTES))
            return file.read().decode(errors="replace").strip()

    def _launch(self) -> subprocess.Popen[bytes]:
        self.log_file.touch()
        self._process = subprocess.Popen(
            self.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=self._environment,
            # Ctrl-C is for the supervisor alone: a signal would make a shard drain.
            start_new_session=True,
        )
        write_private(self._pid_file, f"{self._process.pid}\n")
        return self._process

    def _keep(self, process: subprocess.Popen[bytes]) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while True:
            launched = time.monotonic()
            status = watch(self.name, process, self.log_file)
            self._pid_file.unlink(missing_ok=True)
            if self._stopping.is_set():
                return
            self.deaths += 1
            if time.monotonic() - launched > _STEADY_SECONDS:
                pause = _FIRST_PAUSE_SECONDS
            how = f"signal {-status}" if status < 0 else f"status {status}"
            log.warning("%s ended with %s; restarting it. See %s", self.name, how, self.log_file)
            self._stopping.wait(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            with self._launching:
                if process.stdin:
                    process.stdin.close()
                if self._stopping.is_set():
                    return
                try:
                    self._launch()
                except OSError as error:
                    log.warning("cannot restart %s: %s", self.name, error)
                process = self._process or process
