"""Shards that die, and builds that are disturbed."""

import asyncio

from chaos.checker.findings import require
from chaos.scenario import UNBOUNDED, scenario
from chaos.stage import Stage
from chaos.waiting import until
from rankshard.v1.operations_pb2 import RebuildRequest


@scenario()
async def shard_mid_epoch(stage: Stage) -> None:
    """A shard dies when it has prepared an epoch and not yet answered. No read may fail."""
    async with stage.fault("shard killed mid-epoch") as calls:
        await stage.reach("epoch-prepared", stage.random.choice(stage.cluster.shards))
        await stage.new_version()
    calls.expect_no_read_failed()


@scenario()
async def replica_lost(stage: Stage) -> None:
    """A shard stays dead until its pieces have been copied again. No read may fail."""
    victim = stage.random.choice(stage.cluster.shards)

    async def is_repaired() -> bool:
        layout = await stage.layout()
        pieces = (*layout.buckets, *layout.directory)
        return all(len(set(piece.shards) - {victim.name}) == 2 for piece in pieces)

    async with stage.fault(f"{victim.name} killed") as calls:
        victim.kill()
        await until(is_repaired, "the repair")
    calls.expect_no_read_failed()


@scenario()
async def all_replicas_lost(stage: Stage) -> None:
    """Both replicas of a bucket die, and the last shard takes the whole board from the ledger."""
    bucket = stage.random.choice((await stage.layout()).buckets)
    async with stage.fault(f"{' and '.join(bucket.shards)} killed"):
        for shard in stage.cluster.shards:
            if shard.name in bucket.shards:
                shard.kill()
        await stage.new_version()


@scenario(rig="one replica")
async def lone_replica_cut_off(stage: Stage) -> None:
    """With one replica, nobody reaches a shard that keeps its lease. The others take its pieces."""
    [victim] = stage.random.choice((await stage.layout()).buckets).shards

    async def is_replaced() -> bool:
        layout = await stage.layout()
        return all(victim not in piece.shards for piece in (*layout.buckets, *layout.directory))

    async with stage.fault(f"nobody reaches {victim}"):
        await stage.cut([node.name for node in stage.cluster.nodes], [victim], both=False)
        await until(is_replaced, "a load from the ledger", "promise")
        await stage.new_version()


@scenario()
async def every_shard_lost(stage: Stage) -> None:
    """All shards die at once, and come back empty."""
    async with stage.fault("every shard killed") as calls:
        for shard in stage.cluster.shards:
            shard.kill()
        await stage.hold(1, 4)
        await until(
            lambda: any(read.error.startswith("UNAVAILABLE") for read in calls.reads),
            "a read to fail",
            "fault",
        )


@scenario(**UNBOUNDED)
async def crash_in_split(stage: Stage) -> None:
    """During a split the leader dies, and during another a shard that is being filled."""

    async def crowd_one_bucket() -> None:
        lowest = stage.random.randint(10_000, 1_000_000)
        await stage.writer.correct(
            {player: lowest + stage.random.randint(0, 50) for player in stage.crowd.players}
        )

    async with stage.fault("leader killed in a split"):
        await asyncio.gather(stage.reach("split-copied", await stage.leader()), crowd_one_bucket())
    async with stage.fault("shard killed in a split"):
        # Held there, the split goes on only once the shard has lost what it was given.
        leader = await stage.leader()
        await asyncio.gather(stage.reach("split-copied", leader, pause=True), crowd_one_bucket())
        stage.random.choice(stage.cluster.shards).kill()
        leader.resume()
        await stage.hold()


@scenario()
async def rebuild(stage: Stage) -> None:
    """The season is rebuilt under load, and its shadow reads must agree. No read may fail."""
    gateway = stage.random.choice(stage.gateways)
    for replay in (False, True):
        async with stage.fault("rebuild by replay" if replay else "rebuild") as calls:
            request = RebuildRequest(season_id=stage.season_id, replay=replay)
            last = (await gateway.stream(request))[-1].progress
            require(last.passed, "promise", f"the rebuild failed: {last}")
            shadow = "".join(each.detail for each in last.checks if each.name == "shadow reads")
            require(shadow.startswith("0 differences"), "fault", f"no shadow reads: {shadow}")
            await stage.new_version()
        calls.expect_no_read_failed()
