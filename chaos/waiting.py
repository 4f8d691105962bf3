"""Waiting, with a deadline, for a cluster that may be broken."""

import asyncio
import inspect
import itertools
import time
from collections.abc import Callable
from typing import Any

from chaos.checker.findings import Broken, Check, require
from chaos.rig.cluster import Cluster
from chaos.rig.tap import LedgerDown
from chaos.traffic.gateway import Gateway, describe
from rankshard.errors import RankshardError
from rankshard.v1 import operations_pb2
from rankshard_coordinator.leader.heartbeat import UNSTEADY

DEADLINE_SECONDS = 30.0
POLL_SECONDS = 0.1


async def until(
    condition: Callable[[], object],
    what: str,
    check: Check = "recovery",
    seconds: float = DEADLINE_SECONDS,
) -> Any:
    """The condition's first true value. A call that fails is tried again."""
    deadline, cause = time.monotonic() + seconds, ""
    while True:
        try:
            found = condition()
            if found := await found if inspect.isawaitable(found) else found:
                return found
        except RankshardError as error:
            cause = describe(error)
        except (Broken, LedgerDown) as error:
            cause = str(error)
        require(time.monotonic() < deadline, check, f"waited {seconds:g} s for {what}. {cause}")
        await asyncio.sleep(POLL_SECONDS)


async def call(gateways: list[Gateway], request: Any) -> Any:
    turns = itertools.cycle(gateways)
    return await until(lambda: next(turns).call(request), type(request).__name__)


async def is_healthy(cluster: Cluster, gateways: list[Gateway]) -> bool:
    for gateway in gateways:
        status = await gateway.call(operations_pb2.GetStatusRequest())
        # The faults themselves may have cut several terms short.
        problems = [each for each in status.problems if not each.startswith(UNSTEADY)]
        require(not problems, "recovery", "; ".join(problems))
        require(len(status.shards) == len(cluster.shards), "recovery", "a shard has not joined")
    return True
