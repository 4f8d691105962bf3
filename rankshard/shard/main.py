"""rankshard-shard."""

import asyncio
import logging

from rankshard.control import open_control
from rankshard.control.store import Member
from rankshard.failpoints import Failpoint
from rankshard.internal.v2 import cluster_pb2
from rankshard.runtime.monitoring import Monitor
from rankshard.runtime.process import run_server
from rankshard.runtime.rpc.server import InternalServer, join_address
from rankshard.settings import ShardSettings
from rankshard.shard.metrics import shard_state
from rankshard.shard.server import Registration, run_shard
from rankshard.shard.service import ShardService
from rankshard.shard.store import Store

_log = logging.getLogger("rankshard.shard")


async def serve(settings: ShardSettings, stopping: asyncio.Event, monitor: Monitor) -> None:
    control = await open_control(settings)
    store = Store(settings)
    service = ShardService(store)
    await Failpoint.SHARD_STARTED.reach(store)
    server = InternalServer(settings)
    server.add_methods(cluster_pb2.DESCRIPTOR.services_by_name["ShardService"], service.methods)
    address = join_address(settings.advertise_host or settings.host, await server.start())
    member = Member(settings.name or address, service.incarnation, address)
    registration = Registration(control, member, settings.lease_seconds)
    _log.info("shard %s is at %s", member.name, address)
    monitor.read_state = lambda: shard_state(store)
    # A rollout goes on to the next shard as soon as this one is ready.
    monitor.is_ready = lambda: (
        registration.is_listed and service.has_joined and not stopping.is_set()
    )

    try:
        await run_shard(settings, service, registration, stopping)
    finally:
        await server.stop(1.0)
        await control.close()


def main() -> None:
    run_server("shard", ShardSettings.parse("rankshard-shard"), serve)


if __name__ == "__main__":
    main()
