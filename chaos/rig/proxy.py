"""Loopback TCP proxies, one for each link between two servers, which hold, delay or drop bytes."""

import asyncio
import itertools
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import uvloop

from harness.servers import HOST, free_port

_POLL_SECONDS = 0.02
_CHUNK_BYTES = 2**16
_QUEUED_CHUNKS = 256


@dataclass
class Direction:
    """A cut holds bytes and delivers them when it heals, as TCP's retransmission does."""

    is_cut: bool = False
    delay_seconds: float = 0.0
    # How many chunks a cut or a delay has held up.
    hindered: int = 0
    # Connections from before this time carry nothing more, and are never closed.
    silenced_at: float = 0.0


class Network:
    """It runs in a thread of its own, so that a busy checker is no fault of the network."""

    def __init__(self) -> None:
        # By sender and receiver.
        self.directions: dict[tuple[str, str], Direction] = {}
        self._loop = uvloop.new_event_loop()
        self._servers: list[asyncio.Server] = []
        self._connections: set[asyncio.Task[None]] = set()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def link(self, client: str, server: str, port: int) -> int:
        """Returns the port at which the client reaches that server."""
        forth = self.directions.setdefault((client, server), Direction())
        back = self.directions.setdefault((server, client), Direction())

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            task = self._loop.create_task(_relay(reader, writer, port, forth, back))
            self._connections.add(task)
            task.add_done_callback(self._connections.discard)

        listener = socket.create_server((HOST, own_port := free_port()))
        starting = asyncio.start_server(accept, sock=listener)
        self._servers.append(asyncio.run_coroutine_threadsafe(starting, self._loop).result())
        return own_port

    def cut(
        self, senders: Iterable[str], receivers: Iterable[str], *, both: bool
    ) -> list[Direction]:
        directions = self._between(senders, receivers, both=both)
        for direction in directions:
            direction.is_cut, direction.hindered = True, 0
        return directions

    def silence(self, clients: Iterable[str], servers: Iterable[str]) -> list[Direction]:
        """As a firewall that forgets its connections: new ones work, and no heal helps the old."""
        directions = self._between(clients, servers, both=True)
        for direction in directions:
            direction.silenced_at, direction.hindered = time.monotonic(), 0
        return directions

    def _between(
        self, senders: Iterable[str], receivers: Iterable[str], *, both: bool
    ) -> list[Direction]:
        pairs = set(itertools.product(senders, receivers))
        pairs |= {(receiver, sender) for sender, receiver in pairs if both}
        return [each for pair, each in self.directions.items() if pair in pairs]

    def heal(self) -> None:
        for direction in self.directions.values():
            direction.is_cut, direction.delay_seconds = False, 0.0

    def close(self) -> None:
        async def stop() -> None:
            for server in self._servers:
                server.close()
            for connection in self._connections:
                connection.cancel()
            await asyncio.gather(*self._connections, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


async def _relay(
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    port: int,
    forth: Direction,
    back: Direction,
) -> None:
    try:
        far_reader, far_writer = await asyncio.open_connection(HOST, port)
    except OSError:
        writer.close()
        return
    try:
        await asyncio.gather(_carry(reader, far_writer, forth), _carry(far_reader, writer, back))
    finally:
        writer.close()
        far_writer.close()


async def _carry(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, direction: Direction
) -> None:
    chunks: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(_QUEUED_CHUNKS)

    async def receive() -> None:
        with suppress(OSError):
            while data := await reader.read(_CHUNK_BYTES):
                await chunks.put((time.monotonic(), data))
        await chunks.put((time.monotonic(), b""))

    opened_at = time.monotonic()
    receiving = asyncio.create_task(receive())
    try:
        while True:
            arrived_at, data = await chunks.get()
            direction.hindered += direction.is_cut or direction.delay_seconds > 0
            while direction.is_cut or time.monotonic() < arrived_at + direction.delay_seconds:
                await asyncio.sleep(_POLL_SECONDS)
            if not data or writer.is_closing():
                return
            if opened_at < direction.silenced_at:
                direction.hindered += 1
                continue
            writer.write(data)
            await writer.drain()
    except OSError:
        return
    finally:
        receiving.cancel()
        if opened_at > direction.silenced_at:
            writer.close()
