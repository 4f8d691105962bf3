"""Links that are cut, silent or slow, and clocks that are wrong."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import datetime

from chaos.checker.findings import Broken, require
from chaos.scenario import scenario
from chaos.stage import Stage
from chaos.waiting import until
from harness.servers import HOST
from rankshard import AsyncClient, DeadlineExceeded, Unavailable

# Longer than a lease.
CUT_SECONDS = 3.5, 4.5
RECONNECT_SECONDS = 20.0
SKEWS_SECONDS = (-86_400, -600, 600, 86_400)


def everybody(stage: Stage) -> list[str]:
    return ["etcd", "ledger", *(node.name for node in stage.cluster.nodes)]


@scenario()
async def partition(stage: Stage) -> None:
    """The leader is cut off with a shard, and then a gateway from etcd and the ledger."""
    cluster, leader = stage.cluster, await stage.leader()
    minority = {leader.name, stage.random.choice(cluster.shards).name}
    async with stage.fault(f"{' and '.join(sorted(minority))} cut off") as calls:
        await stage.cut(minority, set(everybody(stage)) - minority)
        await stage.new_version()
    calls.expect_no_read_failed()

    gateway = stage.random.choice(cluster.gateways)
    async with stage.fault(f"{gateway.name} cut off") as calls:
        await stage.cut([gateway.name], ["etcd", "ledger"])
        await until(lambda: calls.stale_reads, "a stale read", "promise")


@scenario()
async def one_way_partition(stage: Stage) -> None:
    """The leader's writes reach etcd and it hears nothing back; then a shard hears nobody."""
    leader = await stage.leader()
    async with stage.fault(f"etcd cannot answer {leader.name}") as calls:
        await stage.cut(["etcd"], [leader.name], both=False)
        await stage.hold(*CUT_SECONDS)
    calls.expect_no_read_failed()

    shard = stage.random.choice(stage.cluster.shards)
    async with stage.fault(f"nobody reaches {shard.name}, which keeps its lease") as calls:
        await stage.cut([node.name for node in stage.cluster.nodes], [shard.name], both=False)
        await stage.new_version()
    calls.expect_no_read_failed()


@asynccontextmanager
async def _silenced(stage: Stage, clients: list[str], servers: list[str]) -> AsyncIterator[None]:
    """The block must end, with no heal, in the time that it may take to reconnect."""
    what = f"links from {clients[0]} to {servers[0]} and the like"
    async with stage.fault(f"silent {what}"):
        links = stage.cluster.network.silence(clients, servers)
        try:
            async with asyncio.timeout(RECONNECT_SECONDS):
                yield
        except TimeoutError:
            raise Broken("promise", f"{what} were not replaced in time") from None
        require(any(link.hindered for link in links), "fault", f"nothing used the {what}")


@scenario(repeats=False)
async def silent_client_links(stage: Stage) -> None:
    """Connections to a gateway go silent, with no reset. A call and a watch must find new ones."""
    cluster, gateway = stage.cluster, stage.random.choice(stage.cluster.gateways)
    address = f"{HOST}:{cluster.network.link('client', gateway.name, gateway.port)}"

    async def call_until_answered() -> None:
        while True:
            with suppress(Unavailable, DeadlineExceeded):
                await caller.top(stage.season_id, timeout=2)
                return

    async def watch_until_newer(than: float) -> None:
        async for update in updates:
            if update.as_of.ToMicroseconds() > than * 1e6:
                return

    async with (
        AsyncClient(address, cluster.admin_key, tls=False) as caller,
        AsyncClient(address, cluster.admin_key, tls=False) as watcher,
        aclosing(watcher.watch_top(stage.season_id, 1_000)) as updates,
    ):
        await asyncio.gather(call_until_answered(), anext(updates))
        watching = asyncio.ensure_future(watch_until_newer(time.time() + 1))
        async with _silenced(stage, ["client"], [gateway.name]):
            await asyncio.gather(call_until_answered(), watching)


@scenario(repeats=False)
async def silent_server_links(stage: Stage) -> None:
    """Every connection between two servers goes silent; then every one to etcd and the ledger."""
    servers = [node.name for node in stage.cluster.nodes]
    for others in (servers[::-1], ["etcd", "ledger"]):
        async with _silenced(stage, servers, others):
            await stage.recover()


@scenario()
async def delay(stage: Stage) -> None:
    """Each link is slow by up to 150 ms each way, so that messages overtake each other."""
    async with stage.fault("delay"):
        await stage.delay(0.15)
        await stage.new_version()
        await stage.hold(2, 3)


@scenario()
async def clock_skew(stage: Stage) -> None:
    """Each server's wall clock jumps by minutes or a day, either way, across a change of leader."""
    leader = await stage.leader()

    def has_logged_a_wrong_time() -> bool:
        [standby] = [node for node in stage.cluster.coordinators if node is not leader]
        lines = [line for line in standby.log.read_text().splitlines() if "leading in" in line]
        times = [datetime.fromisoformat(json.loads(line)["time"]) for line in lines[-1:]]
        return any(abs(each.timestamp() - time.time()) > 300 for each in times)

    async with stage.fault("clock skew") as calls:
        for node in stage.cluster.nodes:
            node.order(skew_seconds=stage.random.choice(SKEWS_SECONDS))
        await stage.hold()
        leader.kill()
        await stage.new_version()
        await until(has_logged_a_wrong_time, "the skew to show in a log", "fault")
    calls.expect_no_read_failed()
