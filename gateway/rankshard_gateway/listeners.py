"""Puts the API on the gateway's two ports."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from aiohttp import web

from rankshard.errors import FailedPrecondition
from rankshard.limits import MAX_MESSAGE_BYTES, MAX_PLAIN_BYTES
from rankshard.runtime.rpc.budget import Budget
from rankshard.runtime.rpc.server import Server
from rankshard.runtime.rpc.tls import public_certificates
from rankshard.runtime.tasks import all_of
from rankshard.services import SERVICES
from rankshard_gateway import tuning
from rankshard_gateway.access.policy import POLICIES
from rankshard_gateway.api import Api
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.http.admission import admission
from rankshard_gateway.http.server import application
from rankshard_gateway.rpc.backlog import Backlog
from rankshard_gateway.rpc.reflection import add_reflection


class Ports(NamedTuple):
    grpc: int
    http: int


class Listeners:
    """Once `stopping` is set they still serve, and tell load balancers that they are not ready."""

    def __init__(self, cluster: Cluster, api: Api, stopping: asyncio.Event) -> None:
        self._settings = settings = cluster.settings
        self._api = api
        options = [
            ("grpc.server.max_pending_requests", tuning.QUEUED_CALLS),
            ("grpc.server.max_pending_requests_hard_limit", tuning.QUEUED_CALLS),
            # With no grace period set, calls in progress run to their end on the old connection.
            ("grpc.max_connection_age_ms", settings.connection_seconds * 1_000),
        ]
        self._server = Server(settings, public_certificates(settings), MAX_MESSAGE_BYTES, options)
        self.budget = Budget(settings.max_request_megabytes * 2**20)
        self.is_ready = lambda: cluster.is_ready and not stopping.is_set()
        self._backlog = Backlog(self._server, cluster.background)
        for service in SERVICES:
            self._server.add(service, api.handlers, self._admit, self.budget, "grpc")
        add_reflection(self._server, api)
        self._app = application(api, self.budget, self.is_ready)
        self._app.middlewares.insert(0, admission(stopping))

    @asynccontextmanager
    async def open(self, grace_seconds: float) -> AsyncIterator[Ports]:
        """The calls in progress at the end of the block have so long to finish."""
        settings, server = self._settings, self._server
        http = web.AppRunner(
            self._app,
            access_log=None,
            # A URL may hold as much as a gRPC request, such as the write tokens of a profile.
            max_line_size=MAX_PLAIN_BYTES,
            # It would do so before the key is checked, and outside the budget.
            auto_decompress=False,
            handler_cancellation=True,
            shutdown_timeout=grace_seconds,
        )
        await http.setup()
        try:
            port = await server.start()
            try:
                tls = server.certificates.for_http_server() if server.certificates else None
                await web.TCPSite(http, settings.host, settings.http_port, ssl_context=tls).start()
            except OSError as error:
                raise FailedPrecondition(f"cannot listen for HTTP: {error}") from None
            yield Ports(port, http.addresses[0][1])
        finally:
            await all_of(server.stop(grace_seconds), http.cleanup())
            await self._backlog.close()

    async def linger(self) -> None:
        """A load balancer takes a moment to hear that this gateway is leaving."""
        self._server.health.stopping.set()
        await asyncio.sleep(self._settings.linger_seconds)

    async def _admit(self, method: str, authorization: str) -> None:
        self._backlog.admit()
        await self._api.authorize(authorization, POLICIES[method])
