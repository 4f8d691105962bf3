"""rankshard-shard."""

import asyncio
import logging
import secrets
from dataclasses import replace

from rankshard.control import open_control
from rankshard.control.store import Member
from rankshard.internal.v2 import cluster_pb2
from rankshard.monitoring import Monitor
from rankshard.process import run_server, until_stopped
from rankshard.rpc import INTERNAL_MESSAGE_BYTES, Server, join_address
from rankshard.settings import ShardSettings
from rankshard.shard.metrics import shard_state
from rankshard.shard.registration import Registration
from rankshard.shard.service import ShardService
from rankshard.shard.store import Store
from rankshard.tasks import clock, repeat

# With no leader for this long, nobody is going to take the pieces.
LEADERLESS_SECONDS = 10.0
# For gateways to adopt the manifests that no longer name this shard.
LINGER_SECONDS = 1.0

_log = logging.getLogger("rankshard.shard")


async def serve(settings: ShardSettings, stopping: asyncio.Event, monitor: Monitor) -> None:
    control = await open_control(settings)
    store = Store(settings)
    service = ShardService(store)
    server = Server(settings, INTERNAL_MESSAGE_BYTES)
    server.add_internal(cluster_pb2.DESCRIPTOR.services_by_name["ShardService"], service)
    address = join_address(settings.advertise_host or settings.host, await server.start())
    member = Member(settings.name or address, secrets.randbits(63), address)
    registration = Registration(control, member, settings.lease_seconds)
    _log.info("shard %s is at %s", member.name, address)
    monitor.read_state = lambda: shard_state(store)
    # A rollout goes on to the next shard as soon as this one is ready.
    monitor.is_ready = lambda: (
        registration.is_listed and service.has_joined and not stopping.is_set()
    )

    async def drain_when_told() -> None:
        await stopping.wait()
        _log.info("draining")
        registration.member = replace(member, draining=True)
        deadline = clock() + settings.drain_seconds
        while not service.may_stop and clock() < min(
            deadline, service.settled_at + LEADERLESS_SECONDS
        ):
            await asyncio.sleep(0.05)
        await asyncio.sleep(LINGER_SECONDS)

    try:
        await until_stopped(
            asyncio.Event(),
            drain_when_told(),
            repeat("registration", registration.renew, settings.lease_seconds / 6),
            repeat("history", store.forget, 1.0),
            store.compact_forever(),
        )
    finally:
        await registration.leave()
        await server.stop(1.0)
        await control.close()


def main() -> None:
    run_server("shard", ShardSettings.parse("rankshard-shard"), serve)


if __name__ == "__main__":
    main()
