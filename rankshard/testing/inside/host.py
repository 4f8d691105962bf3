"""Starts one server of each kind, on a thread that they share, and stops them."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from rankshard.client.arguments import to_enum
from rankshard.client.target import KEY_VARIABLES
from rankshard.control.sqlite.control import SqliteControl
from rankshard.control.store import Member
from rankshard.ledger.drivers.sqlite import SqliteDatabase
from rankshard.runtime.tasks import Background
from rankshard.settings import LEDGER_FILE, CoordinatorSettings, GatewaySettings, ShardSettings
from rankshard.shard.server import Registration, run_shard
from rankshard.shard.service import ShardService
from rankshard.shard.store import Store
from rankshard.testing.clock import Clock
from rankshard.testing.inside import tuning
from rankshard.testing.inside.ledger import DirectConnection, StillLedger
from rankshard.testing.inside.loop import SkippingLoop
from rankshard.testing.inside.network import DirectNetwork
from rankshard.testing.inside.settling import SettlingGuard
from rankshard.v1.operations_pb2 import Role
from rankshard_coordinator.coordinator import Coordinator
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.listeners import Listeners

_LASTING = tuning.LASTING_SECONDS
_SHARD = ShardSettings(lease_seconds=_LASTING, history_seconds=_LASTING)
_COORDINATOR = CoordinatorSettings(
    lease_seconds=_LASTING,
    history_seconds=_LASTING,
    idle_seconds=_LASTING,
    epoch_seconds=tuning.EPOCH_SECONDS,
)
_GATEWAY = GatewaySettings(port=0, http_port=0)


@dataclass(frozen=True)
class Host:
    address: str
    http_url: str
    # By role.
    keys: dict[str, str]
    # It blocks, and is for any thread but the servers' own.
    move_to: Callable[[datetime], None]


@contextmanager
def running(clock: Clock) -> Iterator[Host]:
    started, stopping = Future[Host](), Future[None]()

    async def serve(folder: Path, loop: SkippingLoop) -> None:
        async with _servers(folder, clock, loop) as host:
            started.set_result(host)
            await asyncio.wrap_future(stopping)

    def run() -> None:
        loop = SkippingLoop()
        try:
            with (
                asyncio.Runner(debug=False, loop_factory=lambda: loop) as runner,
                TemporaryDirectory(prefix="rankshard-") as folder,
            ):
                runner.run(serve(Path(folder), loop))
        except BaseException as error:
            if started.done():
                raise
            started.set_exception(error)

    # Or else the process would wait for it before closing a cluster that was left open.
    thread = threading.Thread(target=run, name="rankshard", daemon=True)
    thread.start()
    try:
        yield started.result()
    finally:
        stopping.set_result(None)
        thread.join()


@asynccontextmanager
async def _servers(folder: Path, clock: Clock, loop: SkippingLoop) -> AsyncIterator[Host]:
    async with AsyncExitStack() as cleanup:
        database = SqliteDatabase(folder / LEDGER_FILE, partial(DirectConnection, clock))
        cleanup.push_async_callback(database.close)
        await (ledger := StillLedger(database, clock)).prepare()
        keys = {
            role: (await ledger.api_keys.create(f"test-{role}", to_enum(Role, role)))[1]
            for role in KEY_VARIABLES
        }
        control = await SqliteControl.open(folder / "control.db")
        cleanup.push_async_callback(control.close)

        network, shard = DirectNetwork(), ShardService(Store(_SHARD))
        coordinator = Coordinator(_COORDINATOR, control, StillLedger(database, clock), network)
        gateway = Cluster(_GATEWAY, control, ledger, network)
        network.methods = shard.methods | coordinator.methods
        listing = Registration(control, Member("shard", shard.incarnation, "shard"), _LASTING)
        tasks = Background()
        cleanup.push_async_callback(tasks.stop)
        tasks.start(run_shard(_SHARD, shard, listing, asyncio.Event()))
        tasks.start(coordinator.run("coordinator"))
        tasks.start(gateway.run())

        guard = SettlingGuard(gateway, clock, loop)
        listeners = Listeners(gateway, guard.api(), asyncio.Event())
        ports = await cleanup.enter_async_context(listeners.open(tuning.STOP_GRACE_SECONDS))
        await guard.move_to(clock.now())
        yield Host(
            f"{_GATEWAY.host}:{ports.grpc}",
            f"http://{_GATEWAY.host}:{ports.http}",
            keys,
            lambda moment: asyncio.run_coroutine_threadsafe(guard.move_to(moment), loop).result(),
        )
