"""PostgreSQL crashes, has no room, fails over, or is restored."""

import asyncio

from chaos.checker.findings import require
from chaos.checker.history import Question, Read
from chaos.checker.model import Write
from chaos.scenario import scenario
from chaos.stage import Stage
from chaos.waiting import until

COMMIT_SECONDS = 0.6
CANCELLED_WAITS = 10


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


@scenario(rig="small disk")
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


@scenario(operator="sum", rig="standby")
async def postgres_failover(stage: Stage) -> None:
    """Waits for a standby that is cut off are cancelled, and then it takes the primary's place."""
    cluster, cancelled = stage.cluster, 0

    async def cancel() -> bool:
        nonlocal cancelled
        cancelled += await asyncio.to_thread(cluster.postgres.cancel_waits)
        return cancelled >= CANCELLED_WAITS

    async with stage.undoing(loses_writes=False), stage.fault("failover") as calls:
        await stage.cut(["ledger"], ["standby"])
        await until(cancel, "commits to wait for the standby", "fault")
        await cluster.fail_over()
    is_told = any("did not confirm" in write.error for write in calls.failed_writes)
    require(is_told, "promise", "no writer heard that its wait was cancelled")


@scenario(repeats=False)
async def restore_under_tokens(stage: Stage) -> None:
    """The ledger goes back to a backup. A token finds its write, or hears that it is gone."""
    postgres = stage.cluster.postgres

    async def newcomer(player_id: str) -> tuple[list[Write], str]:
        await stage.writer.apply([stage.crowd.event(stage.random, player_id)])
        return stage.writer.latest

    async def read_with(writes: list[Write], token: str) -> list[Read]:
        question = Question("rank", players=[writes[0].player_id], after=writes)
        reads = [await stage.reader.ask(each, question, token) for each in stage.gateways]
        is_missed = any(read.error.startswith("PLAYER_NOT_FOUND") for read in reads)
        require(not is_missed, "as-of", f"a read with the token of {writes} lacked that write")
        return reads

    async def hold_tokens() -> None:
        """Until every gateway has said, many times, that the second write is gone."""
        told = 0
        while told < 20:
            is_lost = [each.error.startswith("WRITE_LOST") for each in await read_with(*kept)]
            require(not any(is_lost), "promise", "a write in the backup was said to be gone")
            told += all(each.error.startswith("WRITE_LOST") for each in await read_with(*lost))
            await asyncio.sleep(0.1)

    async with stage.undoing(loses_writes=True), stage.fault("restore"):
        kept = await newcomer("in the backup")
        backup = await asyncio.to_thread(postgres.backup, stage.cluster.dsn)
        lost = await newcomer("after the backup")
        await read_with(*lost)
        restoring = asyncio.to_thread(postgres.restore, stage.cluster.dsn, backup)
        await asyncio.gather(restoring, hold_tokens())
        # So that the ledger is well past the position that the lost token names.
        await stage.crowd.populate()
        await hold_tokens()
    is_found = all(read.answer for read in await read_with(*kept))
    require(is_found, "promise", "the token from before the backup no longer works")
