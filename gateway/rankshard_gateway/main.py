"""rankshard-gateway."""

import asyncio
import logging

from aiohttp import web

from rankshard.control import open_control
from rankshard.errors import FailedPrecondition
from rankshard.ledger import wait_for_ledger
from rankshard.limits import MAX_MESSAGE_BYTES
from rankshard.monitoring import Monitor
from rankshard.network import GrpcNetwork
from rankshard.process import run_server, until_stopped
from rankshard.rpc import Server
from rankshard.settings import GatewaySettings
from rankshard.tasks import all_of
from rankshard_gateway.admission import admission
from rankshard_gateway.api import ROLES, SERVICES, Api
from rankshard_gateway.backlog import Backlog
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.http_server import application
from rankshard_gateway.metrics import gateway_state
from rankshard_gateway.reflection import add_reflection

# For the calls in progress when the gateway is told to stop.
GRACE_SECONDS = 5.0

_log = logging.getLogger("rankshard_gateway")


async def serve(settings: GatewaySettings, stopping: asyncio.Event, monitor: Monitor) -> None:
    if not (ledger := await wait_for_ledger(settings, stopping)):
        return
    control = await open_control(settings)
    cluster = Cluster(settings, control, ledger, GrpcNetwork(settings))
    api = Api(cluster)
    server = Server(settings, MAX_MESSAGE_BYTES)
    backlog = Backlog(server.add_loopback_port(), cluster.background)

    async def admit(method: str, authorization: str) -> None:
        backlog.admit()
        await api.authorize(authorization, ROLES[method])

    for service in SERVICES:
        server.add(service, api.handlers, admit)
    add_reflection(server, api)
    app = application(api, server.budget, lambda: cluster.is_ready and not stopping.is_set())
    app.middlewares.insert(0, admission(stopping))
    monitor.read_state = lambda: gateway_state(cluster, server.budget)
    http = web.AppRunner(
        app,
        access_log=None,
        # It would do so before the key is checked, and outside the budget.
        auto_decompress=False,
        handler_cancellation=True,
        shutdown_timeout=GRACE_SECONDS,
    )
    await http.setup()

    async def listen() -> None:
        try:
            port = await server.start()
            try:
                tls = server.certificates.for_http_server() if server.certificates else None
                await web.TCPSite(http, settings.host, settings.http_port, ssl_context=tls).start()
            except OSError as error:
                raise FailedPrecondition(f"cannot listen for HTTP: {error}") from None
            _log.info("serving gRPC on port %d and HTTP on port %d", port, http.addresses[0][1])
            monitor.is_ready = lambda: cluster.is_ready and not stopping.is_set()
            await stopping.wait()
            server.health.stopping.set()
            # A load balancer takes a moment to hear that this gateway is leaving.
            await asyncio.sleep(settings.linger_seconds)
        finally:
            await all_of(server.stop(GRACE_SECONDS), http.cleanup())

    try:
        await until_stopped(asyncio.Event(), listen(), cluster.run())
    finally:
        await backlog.close()
        await control.close()
        await ledger.close()


def main() -> None:
    run_server("gateway", GatewaySettings.parse("rankshard-gateway"), serve)


if __name__ == "__main__":
    main()
