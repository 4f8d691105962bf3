"""rankshard-gateway."""

import asyncio
import logging

from rankshard.control import open_control
from rankshard.ledger import wait_for_ledger
from rankshard.runtime.monitoring import Monitor
from rankshard.runtime.process import run_server
from rankshard.runtime.rpc.network import GrpcNetwork
from rankshard.runtime.tasks import until_stopped
from rankshard.settings import GatewaySettings
from rankshard_gateway import tuning
from rankshard_gateway.access.guard import Guard
from rankshard_gateway.api import Api
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.listeners import Listeners
from rankshard_gateway.metrics import gateway_state

_log = logging.getLogger("rankshard_gateway")


async def serve(settings: GatewaySettings, stopping: asyncio.Event, monitor: Monitor) -> None:
    if not (ledger := await wait_for_ledger(settings, stopping)):
        return
    control = await open_control(settings)
    cluster = Cluster(settings, control, ledger, GrpcNetwork(settings))
    listeners = Listeners(cluster, Api(cluster, Guard(cluster)), stopping)
    monitor.read_state = lambda: gateway_state(cluster, listeners.budget)

    async def listen() -> None:
        async with listeners.open(tuning.STOP_GRACE_SECONDS) as ports:
            _log.info("serving gRPC on port %d and HTTP on port %d", *ports)
            monitor.is_ready = listeners.is_ready
            await stopping.wait()
            await listeners.linger()

    try:
        await until_stopped(asyncio.Event(), listen(), cluster.run())
    finally:
        await control.close()
        await ledger.close()


def main() -> None:
    run_server("gateway", GatewaySettings.parse("rankshard-gateway"), serve)


if __name__ == "__main__":
    main()
