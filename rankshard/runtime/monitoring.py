"""A server's listener for Prometheus and for probes: /metrics, /livez and /readyz."""

import logging
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager
from importlib import metadata

from prometheus_client import REGISTRY, Metric, generate_latest
from prometheus_client.metrics import disable_created_metrics
from prometheus_client.registry import Collector

from rankshard.errors import FailedPrecondition
from rankshard.runtime.metrics import gauges
from rankshard.settings import ServerSettings, split_address

_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"

_log = logging.getLogger(__name__)


class Monitor(Collector):
    """It answers on the server's own loop. So a scrape sees state between two steps, and a loop
    that is stuck fails /livez. A server replaces the two callables once it has started."""

    def __init__(self, role: str) -> None:
        self._role = role
        self.is_ready: Callable[[], bool] = lambda: False
        self.read_state: Callable[[], Iterable[Metric]] = tuple

    def collect(self) -> Iterator[Metric]:
        yield gauges(
            "rankshard_ready",
            "1 if the server passes /readyz.",
            ["role", "release"],
            {(self._role, metadata.version("rankshard")): self.is_ready()},
        )
        yield from self.read_state()


@asynccontextmanager
async def monitored(settings: ServerSettings, role: str) -> AsyncIterator[Monitor]:
    monitor = Monitor(role)
    if not settings.metrics_address:
        yield monitor
        return
    # Imported here, so that a shard with no listener starts without it.
    from aiohttp import web

    async def metrics(_: web.Request) -> web.Response:
        body = generate_latest(REGISTRY) + generate_latest(monitor)
        return web.Response(body=body, headers={"Content-Type": _TEXT_FORMAT})

    async def live(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(request: web.Request) -> web.Response:
        if monitor.is_ready():
            return await live(request)
        return web.Response(status=503, text="not ready\n")

    disable_created_metrics()  # type: ignore[no-untyped-call]
    app = web.Application()
    app.add_routes(
        [web.get("/metrics", metrics), web.get("/livez", live), web.get("/readyz", ready)]
    )
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1.0)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *split_address(settings.metrics_address)).start()
        except OSError as error:
            raise FailedPrecondition(f"cannot listen for metrics: {error}") from None
        _log.info("serving metrics on port %d", runner.addresses[0][1])
        yield monitor
    finally:
        await runner.cleanup()
