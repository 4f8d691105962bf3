"""The control store, in part and as a whole."""

import asyncio

from chaos.checker.findings import require
from chaos.scenario import scenario
from chaos.stage import Stage
from chaos.waiting import until


@scenario()
async def etcd_member_lost(stage: Stage) -> None:
    """etcd's own leader dies. Versions must go on, and no read may fail."""
    member = await asyncio.to_thread(stage.cluster.etcd.leader)
    async with stage.fault("etcd's leader killed") as calls:
        await asyncio.to_thread(member.kill)
        await stage.hold()
        await stage.new_version()
    calls.expect_no_read_failed()


@scenario()
async def etcd_quorum_lost(stage: Stage) -> None:
    """Two of etcd's three members die. Writes go on, and so do reads, marked stale."""
    async with stage.fault("etcd's quorum lost") as calls:
        for member in stage.random.sample(stage.cluster.etcd.members, 2):
            await asyncio.to_thread(member.kill)
        await until(lambda: len(calls.stale_reads) >= 5, "stale reads", "promise")
    calls.expect_no_read_failed()
    require(not calls.failed_writes, "promise", "a write failed, though the ledger was up")


@scenario()
async def etcd_data_lost(stage: Stage) -> None:
    """etcd loses all its data, and the cluster comes back from the ledger. No version repeats."""
    async with stage.fault("etcd wiped"):
        await asyncio.to_thread(stage.cluster.etcd.wipe)
    async with stage.fault("etcd wiped, and every server killed"):
        for node in stage.cluster.nodes:
            node.kill()
        await asyncio.to_thread(stage.cluster.etcd.kill)
        await asyncio.to_thread(stage.cluster.etcd.wipe)
