"""One or two faults at a time, of any kind, for as long as the run lasts."""

import asyncio

from chaos.rig.node import Node
from chaos.scenario import UNBOUNDED, scenario
from chaos.scenarios.network import SKEWS_SECONDS, everybody
from chaos.stage import Stage


def _mortal(stage: Stage) -> list[Node]:
    """The first server of each kind is never killed, so that a leak has the whole run to show."""
    cluster = stage.cluster
    return [*cluster.shards[1:], *cluster.coordinators[1:], *cluster.gateways[1:]]


async def _kill(stage: Stage) -> None:
    for node in stage.random.sample(_mortal(stage), stage.random.randint(1, 3)):
        node.kill()


async def _pause(stage: Stage) -> None:
    stage.random.choice(stage.cluster.nodes).pause()


async def _cut(stage: Stage) -> None:
    names = everybody(stage)
    minority = stage.random.sample(names, stage.random.randint(1, 3))
    sides = stage.random.sample([minority, [name for name in names if name not in minority]], 2)
    stage.cluster.network.cut(sides[0], sides[1], both=stage.random.random() < 0.5)


async def _delay(stage: Stage) -> None:
    await stage.delay(stage.random.uniform(0.02, 0.3))


async def _skew(stage: Stage) -> None:
    stage.random.choice(stage.cluster.nodes).order(skew_seconds=stage.random.choice(SKEWS_SECONDS))


async def _etcd_members(stage: Stage) -> None:
    for member in stage.random.sample(stage.cluster.etcd.members, stage.random.randint(1, 2)):
        await asyncio.to_thread(member.kill)


async def _etcd_wipe(stage: Stage) -> None:
    await asyncio.to_thread(stage.cluster.etcd.wipe)


async def _ledger_crash(stage: Stage) -> None:
    await asyncio.to_thread(stage.cluster.postgres.kill)


async def _stampede(stage: Stage) -> None:
    """Half the players move to one narrow range, which splits while the rest merge."""
    players = stage.random.sample(stage.crowd.players, len(stage.crowd.players) // 2)
    lowest = stage.random.randint(-5_000, 5_000)
    await stage.writer.correct({player: lowest + stage.random.randint(0, 3) for player in players})


# A stampede needs a cluster that takes writes, so it comes before the fault that joins it.
_FAULTS = (_stampede, _delay, _skew, _cut, _kill, _pause, _etcd_members, _etcd_wipe, _ledger_crash)
_WEIGHTS = (2, 2, 1, 4, 4, 3, 2, 1, 1)


@scenario(operator="sum", **UNBOUNDED)
async def random_mix(stage: Stage) -> None:
    """Kills, pauses, cuts, delay, skew, splits, and the loss of etcd or PostgreSQL, overlapping."""
    drawn = stage.random.choices(_FAULTS, _WEIGHTS, k=2)
    faults = [fault for fault in _FAULTS if fault in drawn]
    async with stage.fault(", ".join(each.__name__.replace("_", " ").strip() for each in faults)):
        for inject in faults:
            await inject(stage)
            await stage.hold(0, 1)
        await stage.hold(1, 6)
