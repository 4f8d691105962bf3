"""rankshard-coordinator."""

import asyncio
import logging

from rankshard.control import open_control
from rankshard.internal.v2 import cluster_pb2
from rankshard.ledger import wait_for_ledger
from rankshard.runtime.monitoring import Monitor
from rankshard.runtime.process import run_server
from rankshard.runtime.rpc.network import GrpcNetwork
from rankshard.runtime.rpc.server import InternalServer, join_address
from rankshard.runtime.tasks import repeat, until_stopped
from rankshard.settings import CoordinatorSettings
from rankshard_coordinator.coordinator import Coordinator
from rankshard_coordinator.leader.gauges import coordinator_state

_log = logging.getLogger("rankshard_coordinator")


async def serve(settings: CoordinatorSettings, stopping: asyncio.Event, monitor: Monitor) -> None:
    if not (ledger := await wait_for_ledger(settings, stopping)):
        return
    control = await open_control(settings)
    coordinator = Coordinator(settings, control, ledger, GrpcNetwork(settings))
    server = InternalServer(settings)
    server.add_methods(
        cluster_pb2.DESCRIPTOR.services_by_name["CoordinatorService"], coordinator.methods
    )
    address = join_address(settings.advertise_host or settings.host, await server.start())
    _log.info("coordinator %s is at %s", settings.name or address, address)
    monitor.read_state = lambda: coordinator_state(coordinator.leader)

    async def reach_control() -> None:
        # Not ready before this, or a rollout of a bad release would go on to replace the leader.
        await control.members()
        monitor.is_ready = lambda: not stopping.is_set()
        await stopping.wait()

    try:
        await until_stopped(
            stopping,
            coordinator.run(address),
            repeat("reaching the control store", reach_control, 0.5),
        )
    finally:
        await server.stop(1.0)
        await control.close()
        await ledger.close()


def main() -> None:
    run_server("coordinator", CoordinatorSettings.parse("rankshard-coordinator"), serve)


if __name__ == "__main__":
    main()
