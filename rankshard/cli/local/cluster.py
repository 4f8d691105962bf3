"""The supervisor behind `rankshard up`, which tests, benchmarks and chaos scripts use too."""

import asyncio
import os
import secrets
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from rankshard.cli.local.folder import claim, write_variables
from rankshard.cli.local.keys import KEYS, ensure_keys
from rankshard.cli.local.ports import HOST, check_free, pick_free
from rankshard.cli.local.server import Server
from rankshard.client.arguments import RoleName
from rankshard.client.blocking import Client
from rankshard.client.target import CLIENT_FILE
from rankshard.errors import DeadlineExceeded, FailedPrecondition, InvalidArgument, Unavailable
from rankshard.runtime.sqlite_files import fold_log
from rankshard.settings import LEDGER_FILE

_START_SECONDS = 60.0
_POLL_SECONDS = 0.05


class LocalCluster:
    """Real server processes on loopback. Every method blocks.

        with LocalCluster(folder) as cluster, cluster.client() as client:
            cluster.servers["shard-0"].send_signal(signal.SIGKILL)

    `environment` adds to this process's variables, as in {"RANKSHARD_EPOCH_SECONDS": "0.1"}.
    The ports are those of the first gateway, and 0 picks a free one.
    """

    def __init__(
        self,
        data: Path,
        *,
        port: int = 0,
        http_port: int = 0,
        shards: int = 2,
        replicas: int = 1,
        coordinators: int = 1,
        gateways: int = 1,
        etcd: str = "",
        ledger: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        if min(shards, replicas, coordinators, gateways) < 1:
            raise InvalidArgument("a cluster needs at least one server of each kind, and a replica")
        if replicas > shards:
            raise InvalidArgument(f"{replicas} replicas need at least --shards {replicas}")
        if port and port == http_port:
            raise InvalidArgument("--port and --http-port must differ")
        self.data = data.absolute()
        self.servers: dict[str, Server] = {}
        # What client.env holds, once the cluster has started.
        self.variables: dict[str, str] = {}
        self._wanted_ports = port, http_port
        self._shards, self._replicas = shards, replicas
        self._coordinators, self._gateways = coordinators, gateways
        self._ledger = ledger
        # Secrets travel in the environment, since any user can read a command line.
        self._environment = {
            "RANKSHARD_CLUSTER_SECRET": secrets.token_urlsafe(32),
            # Or else NumPy starts a thread for each core, which no server has work for.
            "OPENBLAS_NUM_THREADS": "1",
            **{name: value for name, value in os.environ.items() if name not in KEYS},
            **(environment or {}),
            "RANKSHARD_ETCD": etcd,
            "RANKSHARD_LEDGER": " ".join(ledger),
        }
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self, seconds: float = _START_SECONDS) -> None:
        """Returns when the cluster is ready. After a `stop` it comes back on the same ports."""
        with ExitStack() as cleanup:
            cleanup.enter_context(claim(self.data))
            if not self.servers:
                self._plan()
            # In a thread of its own, since the caller's may be running an event loop.
            with ThreadPoolExecutor(1) as thread:
                keys = thread.submit(asyncio.run, ensure_keys(self.data, self._ledger))
            self.variables |= keys.result()
            cleanup.callback(self._stop_servers)
            for server in self.servers.values():
                server.start()
            self.wait_until_ready(seconds)
            write_variables(self.data / CLIENT_FILE, self.variables)
            self._cleanup = cleanup.pop_all()

    def stop(self) -> None:
        self._cleanup.close()

    def client(self, role: RoleName = "admin") -> Client:
        variable = "RANKSHARD_KEY" if role == "admin" else f"RANKSHARD_{role.upper()}_KEY"
        return Client(self.variables["RANKSHARD_ADDRESS"], self.variables[variable], tls=False)

    def wait_until_ready(self, seconds: float = _START_SECONDS) -> None:
        """Waits until every gateway sees a leader and all shards. Fails if a server dies."""
        deadline = time.monotonic() + seconds
        deaths = {server: server.deaths for server in self.servers.values()}
        for gateway in self._named("gateway"):
            with Client(gateway.address, self.variables["RANKSHARD_KEY"], tls=False) as client:
                while missing := self._find_missing(client):
                    _check_none_died(deaths)
                    if time.monotonic() > deadline:
                        raise Unavailable(
                            f"the cluster is not ready after {seconds:g} s: {missing}. "
                            f"The logs are in {self.data / 'logs'}"
                        )
                    time.sleep(_POLL_SECONDS)

    def _find_missing(self, client: Client) -> str:
        try:
            status = client.status(timeout=1)
        except (Unavailable, DeadlineExceeded) as error:
            return str(error)
        if not status.leader:
            return "; ".join(status.problems) or "no coordinator leads"
        # By address, since the shards of an earlier run are listed until their leases end.
        listed = {shard.address for shard in status.shards}
        absent = [shard.name for shard in self._named("shard") if shard.address not in listed]
        return f"{', '.join(absent)} did not join" if absent else ""

    def _plan(self) -> None:
        taken = set(self._wanted_ports)
        servers: list[Server] = []

        def any_port() -> int:
            taken.add(port := pick_free(taken))
            return port

        def add(name: str, module: str, port: int, *flags: str) -> None:
            servers.append(Server(name, module, port, flags, self.data, self._environment))

        port, http_port = self._wanted_ports
        port = check_free(port) if port else any_port()
        http_port = check_free(http_port) if http_port else any_port()
        self.variables["RANKSHARD_ADDRESS"] = f"{HOST}:{port}"
        self.variables["RANKSHARD_HTTP"] = f"http://{HOST}:{http_port}"
        for number in range(self._shards):
            add(f"shard-{number}", "rankshard.shard.main", any_port())
        for number in range(self._coordinators):
            replicas = f"--replicas={self._replicas}"
            add(f"coordinator-{number}", "rankshard_coordinator.main", any_port(), replicas)
        for number in range(self._gateways):
            add(f"gateway-{number}", "rankshard_gateway.main", port, f"--http-port={http_port}")
            port, http_port = any_port(), any_port()
        self.servers = {server.name: server for server in servers}

    def _named(self, kind: str) -> list[Server]:
        return [server for server in self.servers.values() if server.name.startswith(kind)]

    def _stop_servers(self) -> None:
        for server in self.servers.values():
            server.dismiss()
        for server in self.servers.values():
            server.stop()
        # The servers exit without closing their files.
        fold_log(self.data / LEDGER_FILE)
        # The next run needs none of it, and would wait for this one's leases to end.
        for file in self.data.glob("control.db*"):
            file.unlink()


def _check_none_died(deaths: Mapping[Server, int]) -> None:
    for server, earlier in deaths.items():
        if server.deaths > earlier:
            last_line = server.log_tail().rpartition("\n")[2]
            raise FailedPrecondition(
                f"{server.name} did not start: {last_line}. Its log is {server.log_file}"
            )
