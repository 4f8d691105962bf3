"""Plays runs one after another. They share a cluster for as long as they leave it sound."""

from contextlib import AsyncExitStack
from typing import Self

from chaos.rig.cluster import Cluster, Rig
from chaos.run import Plan, Report, Run
from chaos.traffic.gateway import Gateway
from chaos.waiting import is_healthy, until
from rankshard.client.link.transport import AsyncioTransport
from rankshard.client.target import Target

START_SECONDS = 90.0


class Runner:
    def __init__(self) -> None:
        self._cluster: Cluster | None = None
        self._gateways: list[Gateway] = []
        self._links = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stop()

    async def play(self, plan: Plan) -> Report:
        cluster = await self._ready(plan.scenario.rig)
        run = await Run.on_new_season(plan, cluster, self._gateways)
        report = await run.play()
        if report.violations and not plan.bug:
            await self._stop()
            return report
        for node in cluster.nodes:
            node.order(bug="")
        await cluster.heal()
        await run.delete_season()
        return report

    async def _ready(self, rig: Rig) -> Cluster:
        if self._cluster and rig != self._cluster.rig:
            await self._stop()
        if not (cluster := self._cluster):
            self._cluster = cluster = Cluster(rig)
            await cluster.start()
            for node in cluster.gateways:
                link = AsyncioTransport(Target(node.address, cluster.admin_key, False, None))
                self._gateways.append(Gateway(node.name, link.call, link.stream))
                self._links.push_async_callback(link.close)

        async def is_ready() -> bool:
            for node in cluster.nodes:
                if not node.pid:
                    raise RuntimeError(f"{node.name} has ended:\n{node.log.read_text()[-2_000:]}")
            return await is_healthy(cluster, self._gateways)

        await until(is_ready, "the cluster to start", seconds=START_SECONDS)
        return cluster

    async def _stop(self) -> None:
        cluster, self._cluster = self._cluster, None
        if cluster:
            cluster.stop()
        self._gateways = []
        await self._links.aclose()
