"""rankshard-gateway."""

import asyncio
import logging

from aiohttp import web

from rankshard.control import open_control
from rankshard.errors import FailedPrecondition
from rankshard.ledger import wait_for_ledger
from rankshard.limits import MAX_MESSAGE_BYTES, MAX_PLAIN_BYTES
from rankshard.runtime.monitoring import Monitor
from rankshard.runtime.process import run_server
from rankshard.runtime.rpc.budget import Budget
from rankshard.runtime.rpc.network import GrpcNetwork
from rankshard.runtime.rpc.server import Server
from rankshard.runtime.rpc.tls import public_certificates
from rankshard.runtime.tasks import all_of, until_stopped
from rankshard.services import SERVICES
from rankshard.settings import GatewaySettings
from rankshard_gateway import tuning
from rankshard_gateway.access.policy import POLICIES
from rankshard_gateway.api import Api
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.http.admission import admission
from rankshard_gateway.http.server import application
from rankshard_gateway.metrics import gateway_state
from rankshard_gateway.rpc.backlog import Backlog
from rankshard_gateway.rpc.reflection import add_reflection

_log = logging.getLogger("rankshard_gateway")


async def serve(settings: GatewaySettings, stopping: asyncio.Event, monitor: Monitor) -> None:
    if not (ledger := await wait_for_ledger(settings, stopping)):
        return
    control = await open_control(settings)
    cluster = Cluster(settings, control, ledger, GrpcNetwork(settings))
    api = Api(cluster)
    options = [
        ("grpc.server.max_pending_requests", tuning.QUEUED_CALLS),
        ("grpc.server.max_pending_requests_hard_limit", tuning.QUEUED_CALLS),
        # With no grace period set, calls in progress run to their end on the old connection.
        ("grpc.max_connection_age_ms", settings.connection_seconds * 1_000),
    ]
    server = Server(settings, public_certificates(settings), MAX_MESSAGE_BYTES, options)
    budget = Budget(settings.max_request_megabytes * 2**20)
    backlog = Backlog(server, cluster.background)

    async def admit(method: str, authorization: str) -> None:
        backlog.admit()
        await api.authorize(authorization, POLICIES[method])

    for service in SERVICES:
        server.add(service, api.handlers, admit, budget, "grpc")
    add_reflection(server, api)
    app = application(api, budget, lambda: cluster.is_ready and not stopping.is_set())
    app.middlewares.insert(0, admission(stopping))
    monitor.read_state = lambda: gateway_state(cluster, budget)
    http = web.AppRunner(
        app,
        access_log=None,
        # A URL may hold as much as a gRPC request, such as the write tokens of a profile.
        max_line_size=MAX_PLAIN_BYTES,
        # It would do so before the key is checked, and outside the budget.
        auto_decompress=False,
        handler_cancellation=True,
        shutdown_timeout=tuning.STOP_GRACE_SECONDS,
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
            await all_of(server.stop(tuning.STOP_GRACE_SECONDS), http.cleanup())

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
