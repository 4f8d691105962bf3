"""rankshard-gateway."""

import asyncio
import logging

from aiohttp import web

from rankshard.control import open_control
from rankshard.errors import FailedPrecondition
from rankshard.ledger import wait_for_ledger
from rankshard.limits import MAX_MESSAGE_BYTES
from rankshard.network import GrpcNetwork
from rankshard.process import run_server, until_stopped
from rankshard.rpc import Server
from rankshard.settings import GatewaySettings
from rankshard.tasks import all_of
from rankshard_gateway.api import SERVICES, Api
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.http_server import application
from rankshard_gateway.reflection import add_reflection

# For the calls in progress when the gateway is told to stop.
GRACE_SECONDS = 5.0

_log = logging.getLogger("rankshard_gateway")


async def serve(settings: GatewaySettings, stopping: asyncio.Event) -> None:
    if not (ledger := await wait_for_ledger(settings, stopping)):
        return
    control = await open_control(settings)
    cluster = Cluster(settings, control, ledger, GrpcNetwork(settings))
    api = Api(cluster)
    server = Server(settings, MAX_MESSAGE_BYTES)
    for service in SERVICES:
        server.add(service, api.handlers)
    add_reflection(server, api)
    http = web.AppRunner(
        application(api, lambda: cluster.is_ready and not stopping.is_set()),
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=GRACE_SECONDS,
    )
    await http.setup()

    async def listen() -> None:
        try:
            port = await server.start()
            try:
                await web.TCPSite(http, settings.host, settings.http_port).start()
            except OSError as error:
                raise FailedPrecondition(f"cannot listen for HTTP: {error}") from None
            _log.info("serving gRPC on port %d and HTTP on port %d", port, http.addresses[0][1])
            await stopping.wait()
        finally:
            await all_of(server.stop(GRACE_SECONDS), http.cleanup())

    try:
        await until_stopped(asyncio.Event(), listen(), cluster.run())
    finally:
        await control.close()
        await ledger.close()


def main() -> None:
    run_server(GatewaySettings.parse("rankshard-gateway"), serve)


if __name__ == "__main__":
    main()
