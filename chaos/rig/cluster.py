"""Three etcd members, PostgreSQL, three shards, two coordinators and two gateways."""

import asyncio
import os
import secrets
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from chaos.launcher.orders import Kind
from chaos.rig.disk import SmallDisk
from chaos.rig.node import Node
from chaos.rig.proxy import Network
from chaos.rig.tap import SCRIPT, Tap
from harness.servers import HOST, EtcdCluster, Postgres, free_port
from rankshard.cli.local.keys import ensure_keys

# Otherwise the defaults. These make a board of a few thousand split, merge and shed load.
SETTINGS = {
    "RANKSHARD_REPLICAS": "2",
    "RANKSHARD_MIN_PIECE_MEMBERS": "200",
    "RANKSHARD_COLD_SECONDS": "5",
    "RANKSHARD_MAX_CALLS": "100",
}


DATABASE = "ledger"
# How a cluster differs from the usual one.
Rig = Literal["usual", "small disk", "standby", "one replica"]


class Cluster:
    """Every link from one of the product's servers runs through `network`."""

    def __init__(self, rig: Rig = "usual") -> None:
        self.rig = rig
        self._cleanup = ExitStack()
        self.folder = Path(tempfile.mkdtemp(prefix="rankshard-chaos-"))
        self._cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
        # Under root, PostgreSQL runs as another user.
        self.folder.chmod(0o711)
        self.etcd = EtcdCluster(self.folder / "etcd")
        waits = {"synchronous_standby_names": "*"} if rig == "standby" else {}
        # The primary. After a failover, the two have changed places.
        self.postgres = Postgres(self.folder / "postgres", **waits)
        self.standby = Postgres(self.folder / "standby", **waits) if waits else None
        self.disk = SmallDisk(self.postgres) if rig == "small disk" else None
        if self.disk:
            self._cleanup.callback(self.disk.remove)
        self.tap = Tap(self.dsn)
        self.network = Network()
        self._cleanup.callback(self.network.close)
        self.shards = self._nodes("shard", 3)
        self.coordinators = self._nodes("coordinator", 2)
        self.gateways = self._nodes("gateway", 2)
        self.nodes = [*self.shards, *self.coordinators, *self.gateways]
        self.admin_key = ""

    async def start(self) -> None:
        self._cleanup.callback(self.etcd.kill)
        self._cleanup.callback(self.postgres.__exit__)
        if self.standby:
            self._cleanup.callback(self.standby.__exit__)
        await self._start_stores()
        dsn = await asyncio.to_thread(self.postgres.create_database, DATABASE)
        self.admin_key = (await ensure_keys(self.folder, [dsn]))["RANKSHARD_KEY"]
        await asyncio.to_thread(self.postgres.execute, dsn, SCRIPT.read_text())
        secret = secrets.token_urlsafe(32)
        for node in self.nodes:
            self._wire(node, secret)
            self._cleanup.callback(node.kill)
            node.start()

    async def heal(self) -> None:
        """Undoes every fault, and does not wait for the product's servers."""
        self.network.heal()
        if self.disk:
            self.disk.free()
        await self._start_stores()
        for node in self.nodes:
            node.order(skew_seconds=0.0)
            node.resume()
            node.start()

    async def fail_over(self) -> None:
        """The old primary stays down until the next heal, which makes it the standby."""
        if not self.standby:
            raise RuntimeError("this cluster has no standby")
        await asyncio.to_thread(self.postgres.kill)
        await asyncio.to_thread(self.standby.promote)
        self.postgres, self.standby = self.standby, self.postgres
        self.tap.move_to(self.dsn)

    def stop(self) -> None:
        self.tap.close()
        self._cleanup.close()

    @property
    def dsn(self) -> str:
        return self.postgres.dsn(DATABASE)

    @property
    def logs(self) -> dict[str, Path]:
        members = {f"etcd-{number}": each.log for number, each in enumerate(self.etcd.members)}
        return (
            {node.name: node.log for node in self.nodes} | members | {"ledger": self.postgres.log}
        )

    async def _start_stores(self) -> None:
        starts = [] if self.postgres.running else [self.postgres.start]
        if not all(member.running for member in self.etcd.members):
            starts.append(self.etcd.start)
        await asyncio.gather(*map(asyncio.to_thread, starts))
        if self.standby and not self.standby.running:
            port = self.network.link("standby", "ledger", self.postgres.port)
            await asyncio.to_thread(self.standby.follow, port)

    def _nodes(self, kind: Kind, count: int) -> list[Node]:
        return [Node(kind, number, self.folder) for number in range(count)]

    def _wire(self, node: Node, secret: str) -> None:
        def through(server: str, port: int) -> str:
            return f"{HOST}:{self.network.link(node.name, server, port)}"

        inherited = {key: value for key, value in os.environ.items() if "RANKSHARD_" not in key}
        etcd = ",".join(f"http://{through('etcd', each.port)}" for each in self.etcd.members)
        own = {"RANKSHARD_CLUSTER_SECRET": secret, "RANKSHARD_ETCD": etcd}
        if node.kind != "shard":
            hosts = filter(None, (self.postgres, self.standby))
            ledger = ",".join(through("ledger", each.port) for each in hosts)
            own["RANKSHARD_LEDGER"] = f"postgresql://postgres@{ledger}/{DATABASE}"
            peers = self.shards + (self.coordinators if node.kind == "gateway" else [])
            node.order(routes={peer.address: through(peer.name, peer.port) for peer in peers})
        if node.kind == "gateway":
            node.flags.append(f"--http-port={free_port()}")
        if self.rig == "one replica":
            own["RANKSHARD_REPLICAS"] = "1"
        node.environment = inherited | SETTINGS | own
