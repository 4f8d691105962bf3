"""Runs that follow a script, in place of the random workload. Each may have random faults too."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass
from random import Random

from chaos.checker.findings import require
from chaos.checker.model import Write
from chaos.checker.series.schedule import SECOND, Schedule
from chaos.simulator.faults import Faults
from chaos.simulator.users import Users
from chaos.simulator.workload import HIGHEST_SCORE, REGIONS
from chaos.simulator.world.network import Wires
from chaos.simulator.world.servers import Servers
from chaos.simulator.world.shape import Shape
from chaos.traffic import drawing
from chaos.traffic.dense_tie import DenseTie
from chaos.traffic.gateway import creation, series_creation
from chaos.traffic.runners import PLAYERS, RULES, Runners
from rankshard.runtime.tasks import all_of


@dataclass(frozen=True)
class World:
    random: Random
    wires: Wires
    servers: Servers
    users: Users
    shape: Shape

    async def under_faults(self, seconds: float, *work: Awaitable[None]) -> None:
        faults = Faults(self.random, self.servers, self.wires, self.users.trace)
        await all_of(*work, *([faults.inject(seconds)] if seconds else []))


async def dense_tie_story(fault_seconds: float, world: World) -> None:
    random, users = world.random, world.users
    rules = drawing.rules(random, REGIONS, HIGHEST_SCORE, ties="dense")
    game = users.add_game("tie", rules)
    await users.any_gateway().call(creation(game.season_id, rules))
    players = [f"p{number}" for number in range(7 * world.shape.coordinator.piece_members)]
    events = [
        Write(each, "first", score=0, region=random.choice(["", *rules.regions]))
        for each in players
    ]
    await game.writer.apply([drawing.filled(random, rules, each) for each in events])
    tie = DenseTie(random, game.writer, game.reader, players)
    await world.under_faults(fault_seconds, tie.play())
    if not fault_seconds:
        require(not tie.failed_reads, "promise", f"with no fault: {tie.failed_reads[:1]}")
    users.trace.count("dense tie")
    users.trace.counts["old read of a dense tie"] += tie.old_reads


async def reset_story(fault_seconds: float, world: World) -> None:
    """The leader is dead across a reset, and each event is sent again after it."""
    random, servers, since = world.random, world.servers, world.users.now_microseconds()
    runners = await _runners(world, "2s", random.choice(["4s", "daily"]), "all-time")
    resets_at = since + 2 * SECOND

    async def kill_leader() -> None:
        await runners.sleep_until(resets_at - random.uniform(0, 0.8) * SECOND)
        servers.kill(leader := servers.leader())
        await runners.sleep_until(resets_at + random.uniform(0, 1.5) * SECOND)
        servers.start(leader)

    await world.under_faults(fault_seconds, runners.run_across(resets_at), kill_leader())
    await runners.count(since)
    world.users.trace.count("reset with no leader")


async def outage_story(world: World) -> None:
    """Every server is down for two whole seasons, which must become FINAL and empty."""
    servers, since = world.servers, world.users.now_microseconds()
    runners = await _runners(world, "2s", "all-time")
    await runners.send_twice([None] * len(PLAYERS), 0)
    for name in servers.names:
        servers.kill(name)
    missed = runners.season_in(2.1), runners.season_in(4.1)
    await runners.sleep_until(missed[-1].ends_at or 0)
    for name in world.random.sample(servers.names, len(servers.names)):
        servers.start(name)
        await asyncio.sleep(world.random.choice([0, 0.3]))
    await runners.send_twice([None] * len(PLAYERS), 0)
    totals = await runners.count(since)
    require(not any(totals[each.season_id] for each in missed), "promise", f"players: {totals}")
    world.users.trace.count("outage of whole seasons")


async def _runners(world: World, *periods: str) -> Runners:
    random, users = world.random, world.users
    grace = random.choice([0, SECOND // 2, SECOND])
    rules = drawing.rules(random, REGIONS, HIGHEST_SCORE, grace=grace, **RULES)
    schedule = Schedule("race", periods, users.now_microseconds())
    series = users.add_series(schedule, rules, is_calm=False)
    await users.any_gateway().call(series_creation(schedule, rules))
    return Runners(random, series.writer, series.checker)
