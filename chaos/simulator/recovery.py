"""What a healed cluster must do, unaided, within the deadline."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from chaos.checker.findings import require
from chaos.checker.history import LEAVER, Question
from chaos.checker.model import HIGHEST
from chaos.simulator.users import Game, Users
from chaos.simulator.workload import OUTAGES, Workload
from chaos.traffic.gateway import Gateway
from rankshard.runtime.tasks import all_of, clock
from rankshard.v1.leaderboard_pb2 import GetTopRequest
from rankshard.v1.operations_pb2 import GetStatusRequest
from rankshard_coordinator.leader.heartbeat import UNSTEADY

# Virtual. A call to a shard whose reply was lost may alone take 10 s.
RECOVERY_SECONDS = 40.0
RETRY_SECONDS = 0.25


async def require_recovery(users: Users, workload: Workload) -> None:
    deadline, healed_at = clock() + RECOVERY_SECONDS, users.now_microseconds()

    async def until(what: str, attempt: Callable[[], Awaitable[str | None]]) -> None:
        """An attempt returns what is still wrong."""
        while True:
            try:
                if not (problem := await attempt()):
                    return
            except OUTAGES as error:
                problem = str(error)
            require(clock() < deadline, "recovery", f"{what} after the healing: {problem}")
            await asyncio.sleep(RETRY_SECONDS)

    async def is_current(game: Game, gateway: Gateway) -> str:
        replay, (writes, token) = game.checker.replay, game.scorer.latest
        newest = replay.newest_board().entries
        read = await game.reader.ask(gateway, Question("top", size=100, after=writes), token)
        if not (answer := read.answer):
            return read.error
        is_over = game.checker.rules.is_over(users.now_microseconds())
        if (is_over or replay.closed_at < HIGHEST) and not answer.is_final:
            return "it is not FINAL"
        if workload.will_erase:
            shown = await gateway.call(GetTopRequest(season_id=game.season_id))
            if any(entry.player_id == LEAVER for entry in shown.entries):
                return "it shows a player who has been erased"
        if answer.entries != newest:
            return f"it shows version {answer.version}, which is behind the ledger"
        if not game.checker.shows_present_tiers(read):
            return "it shows tiers that have been replaced"
        return "it is stale" if answer.is_stale else ""

    async def write(game: Game) -> None:
        if workload.will_erase:
            await until("no answer to a late result", partial(workload.report_leaver, game))
        await until(f"no write to {game.season_id}", partial(workload.score, game))

    async def recover(game: Game) -> None:
        for gateway in users.gateways:
            what = f"{game.season_id} is behind on {gateway.name}"
            await until(what, partial(is_current, game, gateway))

    async def problems() -> str:
        listed = (await users.any_gateway().call(GetStatusRequest())).problems
        # The faults themselves may have cut several terms short.
        return "; ".join(each for each in listed if not each.startswith(UNSTEADY))

    async def unmade() -> str:
        checker = workload.series and workload.series.checker
        if not checker:
            return ""
        slots = checker.schedule.begun_by(healed_at)
        return ", ".join(each.season_id for each in slots if not checker.is_made(each.season_id))

    await until("a series lacks seasons", unmade)
    if workload.will_erase:
        await until("the erasure is not done", workload.erase)
    games = workload.games
    # One write serves for all the seasons of a series.
    await all_of(*map(write, {game.scorer.season_id: game for game in games}.values()))
    await all_of(*map(recover, games))
    await until("the status is bad", problems)
