"""Three etcd members, PostgreSQL, three shards, two coordinators and two gateways."""

import asyncio
import os
import secrets
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

from chaos.launcher.orders import Kind
from chaos.rig.disk import SmallDisk
from chaos.rig.node import Node
from chaos.rig.proxy import Network
from chaos.rig.tap import SCRIPT, Tap
from rankshard.cli.local.keys import ensure_keys
from tests.support.servers import HOST, EtcdCluster, Postgres, free_port

# Otherwise the defaults. These make a board of a few thousand split, merge and shed load.
SETTINGS = {
    "RANKSHARD_REPLICAS": "2",
    "RANKSHARD_MIN_PIECE_MEMBERS": "200",
    "RANKSHARD_COLD_SECONDS": "5",
    "RANKSHARD_MAX_CALLS": "100",
}


class Cluster:
    """Every link from one of the product's servers runs through `network`."""

    def __init__(self, has_small_disk: bool = False) -> None:
        self._cleanup = ExitStack()
        self.folder = Path(tempfile.mkdtemp(prefix="rankshard-chaos-"))
        self._cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
        # Under root, PostgreSQL runs as another user.
        self.folder.chmod(0o711)
        self.etcd = EtcdCluster(self.folder / "etcd")
        self.postgres = Postgres(self.folder / "postgres")
        self.disk = SmallDisk(self.postgres) if has_small_disk else None
        if self.disk:
            self._cleanup.callback(self.disk.remove)
        self.tap = Tap(self.postgres.dsn())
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
        await self._start_stores()
        dsn = self.postgres.dsn()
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

    def stop(self) -> None:
        self.tap.close()
        self._cleanup.close()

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

    def _nodes(self, kind: Kind, count: int) -> list[Node]:
        return [Node(kind, number, self.folder) for number in range(count)]

    def _wire(self, node: Node, secret: str) -> None:
        def through(server: str, port: int) -> str:
            return f"{HOST}:{self.network.link(node.name, server, port)}"

        inherited = {key: value for key, value in os.environ.items() if "RANKSHARD_" not in key}
        etcd = ",".join(f"http://{through('etcd', each.port)}" for each in self.etcd.members)
        own = {"RANKSHARD_CLUSTER_SECRET": secret, "RANKSHARD_ETCD": etcd}
        if node.kind != "shard":
            ledger = through("ledger", self.postgres.port)
            own["RANKSHARD_LEDGER"] = f"postgresql://postgres@{ledger}/postgres"
            peers = self.shards + (self.coordinators if node.kind == "gateway" else [])
            node.order(routes={peer.address: through(peer.name, peer.port) for peer in peers})
        if node.kind == "gateway":
            node.flags.append(f"--http-port={free_port()}")
        node.environment = inherited | SETTINGS | own
