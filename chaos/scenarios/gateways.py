"""Gateways that die with a write in hand, or are asked for too much."""

import asyncio

from chaos.checker.history import Question
from chaos.scenario import scenario
from chaos.stage import Stage
from chaos.waiting import until

BURST_CALLS = 400


@scenario(operator="sum")
async def gateway_mid_write(stage: Stage) -> None:
    """A gateway dies inside a write's transaction, and then between its commit and its reply."""
    for point in ("before-commit", "after-commit"):
        async with stage.fault(f"gateway killed {point}") as calls:
            await stage.reach(point, stage.random.choice(stage.cluster.gateways))
            await until(lambda: calls.failed_writes, "a write to go unanswered", "fault")


@scenario()
async def read_overload(stage: Stage) -> None:
    """Bursts of reads exceed a gateway's limit. It must shed them, and stay right."""
    gateway = stage.random.choice(stage.gateways)

    async def is_shed() -> bool:
        questions = (
            Question("ranks", players=stage.random.sample(stage.crowd.players, 100))
            for _ in range(BURST_CALLS)
        )
        reads = await asyncio.gather(*(stage.reader.ask(gateway, each) for each in questions))
        return any(read.error.startswith("OVERLOADED") for read in reads)

    async with stage.fault(f"{gateway.name} overloaded"):
        for _ in range(2):
            await is_shed()
        # A quick gateway may keep up with those. Behind slow shards the calls must pile up.
        for shard in stage.cluster.shards:
            stage.cluster.network.directions[shard.name, gateway.name].delay_seconds = 1.0
        await until(is_shed, "the gateway to shed a read", "promise")
