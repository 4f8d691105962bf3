"""Real servers on free loopback ports, for tests, chaos runs and benchmarks. Every call blocks."""

import atexit
import json
import os
import pwd
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil

from harness.certificates import Certificates
from rankshard.cli.local.ports import pick_free
from scripts.fetch_servers import CACHE, locate

Result = TypeVar("Result")

HOST = "127.0.0.1"
# For a condition that must come about, however busy the machine is.
PATIENCE = 90
STOP_SECONDS = 15
_ports_given: set[int] = set()


def free_port() -> int:
    _ports_given.add(port := pick_free(_ports_given))
    return port


def wait_until(
    condition: Callable[[], Result | None], what: str, seconds: float = PATIENCE
) -> Result:
    """Returns the condition's first true value, or raises TimeoutError."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.02)
    return result


def find_program(name: str) -> Path:
    if path := locate(name):
        return path
    raise FileNotFoundError(f"{name} is not installed: run 'python scripts/fetch_servers.py'")


class Server(ABC):
    """One server process. It keeps its port and its data from one start to the next."""

    stop_signal = signal.SIGTERM

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log = self.folder / f"{type(self).__name__.lower()}.log"
        self.port = free_port()
        self._process: subprocess.Popen[bytes] | None = None
        self._watchdog: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def _command(self) -> Sequence[str | Path]: ...

    @abstractmethod
    def _answers(self) -> bool: ...

    def _process_options(self) -> dict[str, Any]:
        return {"cwd": self.folder}

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def pid(self) -> int:
        if self._process is None:
            raise RuntimeError(f"the server in {self.folder} is not running")
        return self._process.pid

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def launch(self) -> None:
        """Starts the process, unless it is running, and does not wait for it."""
        if self.running:
            return
        self.kill()
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                self._command(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._process_options(),
            )
        # Its input closes however this process ends, even by SIGKILL.
        self._watchdog = subprocess.Popen(
            ["sh", "-c", f"read line; kill -KILL $(pgrep -P {self.pid}) {self.pid}"],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def wait_until_ready(self) -> None:
        def ready() -> bool:
            if not self.running:
                raise RuntimeError(f"{self.log} ends:\n{self.log.read_text()[-2000:]}")
            with suppress(OSError, HTTPException):
                return self._answers()
            return False

        try:
            wait_until(ready, f"the server that logs to {self.log}")
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        if self._process and self.running:
            self.resume()
            self._process.send_signal(self.stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(STOP_SECONDS)
        self.kill()

    def kill(self) -> None:
        family = self._signal_family(signal.SIGKILL)
        if self._watchdog:
            self._watchdog.kill()
            self._watchdog.communicate()
        if self._process:
            self._process.wait()
        self._process = self._watchdog = None
        wait_until(lambda: all(map(_has_ended, family)), "killed processes to end")

    def pause(self) -> None:
        self._signal_family(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal_family(signal.SIGCONT)

    def _signal_family(self, number: signal.Signals) -> list[psutil.Process]:
        if not self.running:
            return []
        parent = psutil.Process(self.pid)
        # Stopped first, so that it starts no child that the list would miss.
        parent.suspend()
        family = [*parent.children(recursive=True), parent]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return family


def _has_ended(process: psutil.Process) -> bool:
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Etcd(Server):
    """`options` are further flags, and may be changed between starts."""

    def __init__(
        self, folder: Path, tls: Certificates | None = None, options: Sequence[str] = ()
    ) -> None:
        super().__init__(folder)
        self.tls = tls
        self.options = list(options)
        self.data = self.folder / "etcd-data"
        self.name = f"etcd-{self.port}"
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.port}"
        self.peer_url = f"http://{HOST}:{free_port()}"
        self.peers = [self]

    def wipe(self) -> None:
        """Loses all data. A server that was running is started again."""
        was_running = self.running
        self.kill()
        shutil.rmtree(self.data, ignore_errors=True)
        if was_running:
            self.start()

    def is_leader(self) -> bool:
        return "\netcd_server_is_leader 1" in self._get("/metrics")

    def _command(self) -> list[str | Path]:
        flags: dict[str, object] = {
            "name": self.name,
            "data-dir": self.data,
            "listen-client-urls": self.url,
            "advertise-client-urls": self.url,
            "listen-peer-urls": self.peer_url,
            "initial-advertise-peer-urls": self.peer_url,
            "initial-cluster": ",".join(f"{peer.name}={peer.peer_url}" for peer in self.peers),
        }
        if len(self.peers) == 1:
            # For a quick start, and leases as short as a second. A cluster keeps etcd's defaults.
            flags |= {"heartbeat-interval": 20, "election-timeout": 200}
        if self.tls:
            flags |= {"cert-file": self.tls.server_certificate, "key-file": self.tls.server_key}
        if self.tls and self.tls.mutual:
            flags |= {"client-cert-auth": "true", "trusted-ca-file": self.tls.authority}
        given = [f"--{flag}={value}" for flag, value in flags.items()]
        return [find_program("etcd"), *given, *self.options]

    def _process_options(self) -> dict[str, Any]:
        # Before 3.5, etcd starts on Arm only when told to.
        return {"cwd": self.folder, "env": os.environ | {"ETCD_UNSUPPORTED_ARCH": "arm64"}}

    def _answers(self) -> bool:
        return bool(json.loads(self._get("/health")).get("health") == "true")

    def _get(self, path: str) -> str:
        connection = HTTPConnection(HOST, self.port, timeout=2)
        if self.tls:
            context = ssl.create_default_context(cafile=self.tls.authority)
            context.load_cert_chain(self.tls.client_certificate, self.tls.client_key)
            connection = HTTPSConnection(HOST, self.port, timeout=2, context=context)
        try:
            connection.request("GET", path)
            return connection.getresponse().read().decode()
        finally:
            connection.close()


class EtcdCluster:
    """Its methods act on every member. `url` lists them all, as `--etcd` takes them."""

    def __init__(self, folder: Path, members: int = 3) -> None:
        self.members = [Etcd(folder / f"member-{number}") for number in range(members)]
        for member in self.members:
            member.peers = self.members
        self.url = ",".join(member.url for member in self.members)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        try:
            # None is ready until most are running.
            self._each(Etcd.launch)
            self._each(Etcd.wait_until_ready)
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self._each(Etcd.kill)

    def wipe(self) -> None:
        """Loses all data. A cluster that was running is started again."""
        was_running = any(member.running for member in self.members)
        self.kill()
        self._each(Etcd.wipe)
        if was_running:
            self.start()

    def leader(self) -> Etcd:
        def find() -> Etcd | None:
            for member in self.members:
                with suppress(OSError, HTTPException):
                    if member.is_leader():
                        return member
            return None

        return wait_until(find, "etcd to elect a leader")

    def _each(self, action: Callable[[Etcd], None]) -> None:
        for member in self.members:
            action(member)


class Postgres(Server):
    """`settings` are PostgreSQL's own, as in `Postgres(folder, fsync="off")`.

    Under root it runs as `nobody`. If that user cannot reach the folder or the programs, they go
    in a temporary folder, which lasts until the `with` block or this process ends.
    """

    # The fast shutdown, which does not wait for clients to leave.
    stop_signal = signal.SIGINT

    def __init__(self, folder: Path, **settings: str | int) -> None:
        super().__init__(folder)
        self.settings = settings
        self.data = self.folder / "postgres-data"
        self._server_programs = find_program("postgres").parent
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self._refuge: Path | None = None

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self._refuge:
            shutil.rmtree(self._refuge, ignore_errors=True)

    def dsn(self, database: str = "postgres") -> str:
        return f"postgresql://postgres@{HOST}:{self.port}/{database}"

    def create_database(self, name: str | None = None) -> str:
        name = name or f"test_{secrets.token_hex(6)}"
        self.execute(self.dsn(), f'CREATE DATABASE "{name}"')
        return self.dsn(name)

    def execute(self, dsn: str, statement: str) -> str:
        """The rows, a line each, with `|` between columns."""
        flags = ("--no-psqlrc", "--no-align", "--tuples-only", "--quiet")
        return _run([find_program("psql"), *flags, "--dbname", dsn, "--command", statement]).strip()

    def backup(self, dsn: str) -> Path:
        backup = self.folder / f"backup-{secrets.token_hex(6)}.dump"
        _run([find_program("pg_dump"), "--format=custom", "--file", backup, "--dbname", dsn])
        return backup

    def restore(self, dsn: str, backup: Path) -> None:
        """Replaces the database and cuts its connections. Clients never see it half restored."""
        name = dsn.rpartition("/")[2].partition("?")[0]
        staged = f"restored_{secrets.token_hex(6)}"
        _run([find_program("pg_restore"), "--dbname", self.create_database(staged), backup])
        self.execute(self.dsn(), f'DROP DATABASE IF EXISTS "{name}" WITH (FORCE)')
        self.execute(self.dsn(), f'ALTER DATABASE "{staged}" RENAME TO "{name}"')

    def follow(self, primary_port: int) -> None:
        """Drops its own data, and starts as a standby of the server at that port."""
        self.kill()
        shutil.rmtree(self.data, ignore_errors=True)
        self._server_programs = self._reachable_programs()
        self._make_data_folder()
        source = f"--host={HOST}", f"--port={primary_port}", "--username=postgres"
        flags = "--write-recovery-conf", "--checkpoint=fast", "--no-sync", f"--pgdata={self.data}"
        _run([self._server_programs / "pg_basebackup", *source, *flags], **self._process_options())
        self.start()

    def promote(self) -> None:
        if self.execute(self.dsn(), "SELECT pg_promote()") != "t":
            raise RuntimeError(f"the standby that logs to {self.log} was not promoted")

    def cancel_waits(self) -> int:
        """Of the commits that are waiting for a synchronous standby. Returns how many."""
        waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
        return int(self.execute(self.dsn(), f"SELECT count(pg_cancel_backend(pid)) {waiting}"))

    def launch(self) -> None:
        self._server_programs = self._reachable_programs()
        self._make_data_folder()
        if not (self.data / "PG_VERSION").exists():
            flags = ("--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C")
            initdb = self._server_programs / "initdb"
            _run([initdb, *flags, "--no-sync", self.data], **self._process_options())
        super().launch()

    def _make_data_folder(self) -> None:
        self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self._user:
            return
        if not self._can_reach(self.folder):
            self.data = self._make_refuge() / "data"
            self.data.mkdir(mode=0o700, exist_ok=True)
        os.chown(self.data, self._user.pw_uid, self._user.pw_gid)

    def _reachable_programs(self) -> Path:
        installed = find_program("postgres").parent
        if not self._user or self._can_reach(installed / "postgres"):
            return installed
        if not installed.is_relative_to(CACHE.resolve()):
            raise PermissionError(f"the user {self._user.pw_name} cannot run {installed}/postgres")
        copy = self._make_refuge() / "programs"
        if not copy.exists():
            shutil.copytree(installed.parent, copy, symlinks=True)
            _run(["chmod", "-R", "a+rX", copy])
        return copy / "bin"

    def _make_refuge(self) -> Path:
        if not self._refuge or not self._refuge.exists():
            shared = Path(tempfile.gettempdir())
            parent = shared if self._can_reach(shared) else "/tmp"
            self._refuge = Path(tempfile.mkdtemp(prefix="rankshard-postgres-", dir=parent))
            self._refuge.chmod(0o755)
            atexit.register(self.__exit__)
        return self._refuge

    def _can_reach(self, path: Path) -> bool:
        probe = subprocess.run(["test", "-x", path], check=False, **self._process_options())
        return probe.returncode == 0

    def _process_options(self) -> dict[str, Any]:
        if not self._user:
            return {"cwd": self.folder}
        user = self._user
        return {"cwd": "/", "user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}

    def _command(self) -> list[str | Path]:
        settings = {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": "",
            # Containers give /dev/shm little room, and a killed server would leave files there.
            "dynamic_shared_memory_type": "mmap",
            **self.settings,
        }
        given = [f"--{name}={value}" for name, value in settings.items()]
        return [self._server_programs / "postgres", "-D", self.data, *given]

    def _answers(self) -> bool:
        try:
            return self.execute(self.dsn(), "SELECT 1") == "1"
        except RuntimeError:
            return False


class PgBouncer(Server):
    """In session mode, in front of every database of one server."""

    stop_signal = signal.SIGKILL

    def __init__(self, folder: Path, postgres: Postgres) -> None:
        super().__init__(folder)
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={HOST} port={postgres.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {self.port}\n"
            "unix_socket_dir =\nauth_type = any\npool_mode = session\n"
        )

    def _command(self) -> list[str | Path]:
        user = ["--user=nobody"] if os.geteuid() == 0 else []
        return [find_program("pgbouncer"), *user, "pgbouncer.ini"]

    def _answers(self) -> bool:
        socket.create_connection((HOST, self.port), timeout=2).close()
        return True


class Valkey(Server):
    """Valkey, or Redis where only that is installed. It saves nothing unless `options` say so."""

    def __init__(self, folder: Path, *options: str) -> None:
        super().__init__(folder)
        self.options = options

    def _command(self) -> list[str | Path]:
        flags = ("--bind", HOST, "--port", str(self.port), "--save", "")
        return [find_program("valkey-server"), *flags, *self.options]

    def _answers(self) -> bool:
        with socket.create_connection((HOST, self.port), timeout=2) as connection:
            connection.sendall(b"PING\r\n")
            return connection.recv(64).startswith((b"+PONG", b"-NOAUTH"))


def _run(command: Sequence[str | Path], **options: Any) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if result.returncode:
        raise RuntimeError(f"{command[0]} failed: {result.stderr}")
    return str(result.stdout)
