"""What a healed cluster must do, unaided, within the deadline."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from random import Random

from chaos.simulator.client import OUTAGES, Client
from chaos.simulator.history import LEAVER, History
from chaos.simulator.reads import Read
from chaos.simulator.record import require
from chaos.simulator.workload import Workload
from rankshard.tasks import all_of, clock
from rankshard.v1.operations_pb2 import GetStatusRequest
from rankshard_coordinator.succession import UNSTEADY

# Virtual. A call to a shard whose reply was lost may alone take 10 s.
RECOVERY_SECONDS = 40.0
RETRY_SECONDS = 0.25


async def require_recovery(client: Client, random: Random, workload: Workload) -> None:
    deadline = clock() + RECOVERY_SECONDS

    async def until(what: str, attempt: Callable[[], Awaitable[str | None]]) -> None:
        """An attempt returns what is still wrong."""
        while True:
            try:
                if not (trouble := await attempt()):
                    return
            except OUTAGES as error:
                trouble = str(error)
            require(clock() < deadline, "progress", f"{what} after the healing: {trouble}")
            await asyncio.sleep(RETRY_SECONDS)

    async def is_current(history: History, gateway: str) -> str:
        read, newest = Read(client, random, history, gateway), history.newest
        read.after_last_write()
        response = await read.whole()
        if history.must_be_closed(client.now()) and not response.revision:
            return "it is not FINAL"
        if workload.will_erase and any(one.player_id == LEAVER for one in response.entries):
            return "it shows a player who has been erased"
        shown = history.versions[response.leaderboard_version]
        if history.ranking(shown) != history.ranking(newest):
            return f"it shows {shown}, and the ledger is at {newest}"
        return "it is stale" if response.stale else ""

    async def recover(history: History) -> None:
        await until(f"no write to {history.season_id}", partial(workload.score, history))
        for gateway in client.gateways:
            what = f"{history.season_id} is behind on {gateway}"
            await until(what, partial(is_current, history, gateway))

    async def problems() -> str:
        listed = (await client.call(GetStatusRequest())).problems
        # The faults themselves may have cut several terms short.
        return "; ".join(each for each in listed if not each.startswith(UNSTEADY))

    if workload.will_erase:
        await until("the erasure is not done", workload.erase)
    await all_of(*map(recover, workload.histories))
    await until("the status is bad", problems)
