"""Links that are cut or slow, and clocks that are wrong."""

import json
import time
from datetime import datetime

from chaos.scenario import scenario
from chaos.stage import Stage
from chaos.waiting import until

# Longer than a lease.
CUT_SECONDS = 3.5, 4.5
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
