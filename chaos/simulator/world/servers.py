"""Starts, stops and pauses the production servers, wired to the simulated stores and network."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from chaos.checker.findings import Broken
from chaos.simulator.world.control import ControlServer, SimulatedControl
from chaos.simulator.world.ledger import DatabaseServer, SimulatedDatabase, Written
from chaos.simulator.world.loop import Process
from chaos.simulator.world.network import Serve, SimulatedNetwork, Wires
from chaos.simulator.world.shape import Shape
from rankshard.control.store import Member, Stored
from rankshard.ledger import Ledger
from rankshard.runtime.rpc.network import INTERNAL_METHODS
from rankshard.shard.server import Registration, run_shard
from rankshard.shard.service import ShardService
from rankshard.shard.store import Store
from rankshard.v1.operations_pb2 import ROLE_ADMIN
from rankshard_coordinator.coordinator import Coordinator
from rankshard_gateway.access.guard import Guard
from rankshard_gateway.api import METHODS, Api
from rankshard_gateway.cluster import Cluster

_PUBLIC = {method.input_type.name: name for name, method in METHODS.items()}


class Servers:
    """A server's name is its address too, and stays the same when it restarts."""

    def __init__(
        self,
        shape: Shape,
        wires: Wires,
        on_commit: Callable[[Written], None],
        on_publish: Callable[[Stored], None],
    ) -> None:
        self._shape = shape
        self._wires = wires
        self._loop = wires.loop
        self._authorization = ""
        self._drains: dict[str, asyncio.Event] = {}
        self.control = ControlServer(self._loop, on_publish)
        self.databases = [
            DatabaseServer(f"ledger{number}", self._loop, on_commit)
            for number in range(shape.databases)
        ]
        self.shards = names("shard", shape.shards)
        self.coordinators = names("coordinator", shape.coordinators)
        self.gateways = names("gateway", shape.gateways)
        self.running: dict[str, Process] = {}

    @property
    def names(self) -> list[str]:
        return self.shards + self.coordinators + self.gateways

    async def install(self) -> None:
        ledger = self._ledger(self._loop.world)
        await ledger.prepare()
        _, secret = await ledger.api_keys.create("simulator", ROLE_ADMIN)
        self._authorization = f"Bearer {secret}"
        for database in self.databases:
            database.witness_commits()
        for name in self.names:
            self.start(name)

    def start(self, name: str) -> None:
        if name in self.running or not self._loop.world.is_alive:
            return
        self.running[name] = process = self._loop.new_process(name)
        make = self._shard if name in self.shards else self._coordinator
        serve, work = (self._gateway if name in self.gateways else make)(process)
        self._wires.listeners[name] = process, serve

        def ended(task: asyncio.Task[None]) -> None:
            error = None if task.cancelled() else task.exception()
            if not process.is_alive:
                return
            if error or name not in self._drains or not self._drains[name].is_set():
                self._loop.fail(error or Broken("error", f"{name} stopped by itself"))
            self.kill(name)
            self._loop.later(0.2, self.start, name)

        self._loop.spawn(process, work).add_done_callback(ended, context=self._loop.world.context)

    def kill(self, name: str) -> None:
        if process := self.running.pop(name, None):
            del self._wires.listeners[name]
            self._loop.kill(process)

    def drain(self, shard: str) -> None:
        """It hands its pieces on, stops, and is started again."""
        self._drains[shard].set()

    def leader(self) -> str:
        claim = self.control.claim()
        return claim.leader.address if claim else self.coordinators[0]

    def _ledger(self, process: Process) -> Ledger:
        lanes = self._shape.lanes
        return Ledger([SimulatedDatabase(db, lanes, self._wires, process) for db in self.databases])

    def _links(self, process: Process) -> tuple[SimulatedControl, Ledger, SimulatedNetwork]:
        control = SimulatedControl(self.control, self._wires, process)
        return control, self._ledger(process), SimulatedNetwork(self._wires, process)

    def _gateway(self, process: Process) -> tuple[Serve, Coroutine[Any, Any, None]]:
        cluster = Cluster(self._shape.gateway, *self._links(process))
        handlers = Api(cluster, Guard(cluster)).handlers

        def serve(request: Any, seconds: float | None) -> Any:
            return handlers[_PUBLIC[type(request).__name__]](request, self._authorization, seconds)

        return serve, cluster.run()

    def _coordinator(self, process: Process) -> tuple[Serve, Coroutine[Any, Any, None]]:
        coordinator = Coordinator(self._shape.coordinator, *self._links(process))
        return _internal(coordinator.methods), coordinator.run(process.name)

    def _shard(self, process: Process) -> tuple[Serve, Coroutine[Any, Any, None]]:
        settings, name = self._shape.shard, process.name
        service = ShardService(Store(settings))
        control = SimulatedControl(self.control, self._wires, process)
        listing = Registration(
            control, Member(name, service.incarnation, name), settings.lease_seconds
        )
        self._drains[name] = draining = asyncio.Event()
        return _internal(service.methods), run_shard(settings, service, listing, draining)


def names(kind: str, count: int) -> list[str]:
    return [f"{kind}{number}" for number in range(count)]


def _internal(methods: dict[str, Callable[[Any], Any]]) -> Serve:
    return lambda request, _: methods[INTERNAL_METHODS[type(request).__name__].name](request)
