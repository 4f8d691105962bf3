"""PostgreSQL crashes, or has no room."""

import asyncio

from chaos.checker.findings import require
from chaos.scenario import scenario
from chaos.stage import Stage
from chaos.waiting import until

COMMIT_SECONDS = 0.6


@scenario(operator="sum")
async def postgres_mid_commit(stage: Stage) -> None:
    """PostgreSQL is killed inside a COMMIT, and then after one whose reply never arrives."""
    cluster = stage.cluster
    for lets_it_land in (False, True):
        async with stage.fault("reply lost" if lets_it_land else "killed in COMMIT") as calls:
            await until(lambda: cluster.tap.slow_commits(COMMIT_SECONDS), "slow commits", "fault")
            await until(cluster.tap.is_committing, "a COMMIT", "fault")
            if lets_it_land:
                await stage.cut(["ledger"], [node.name for node in cluster.gateways], both=False)
                await asyncio.sleep(COMMIT_SECONDS)
            await asyncio.to_thread(cluster.postgres.kill)
            cluster.network.heal()
            await until(lambda: calls.failed_writes, "a write to fail", "fault")
            await stage.hold(0.5, 1.0)
            await asyncio.to_thread(cluster.postgres.start)
            await until(lambda: cluster.tap.slow_commits(0), "the ledger")
        calls.expect_no_read_failed()


@scenario(has_small_disk=True)
async def ledger_disk_full(stage: Stage) -> None:
    """The ledger's disk fills up. Writes fail and say so, and reads go on."""
    async with stage.fault("disk full") as calls:
        if disk := stage.cluster.disk:
            await asyncio.to_thread(disk.fill)
        await until(lambda: len(calls.failed_writes) >= 10, "writes to fail", "fault")
        await stage.hold(2, 3)
    calls.expect_no_read_failed()
    errors = {write.error.partition(":")[0] for write in calls.failed_writes}
    require("LEDGER_UNAVAILABLE" in errors, "promise", f"writes failed only with {errors}")
