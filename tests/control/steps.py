"""Short words for what the control store's tests do again and again."""

import asyncio
from collections.abc import Awaitable, Callable

from rankshard.control.store import Changes, Claim, ControlStore, Leader, Publication, Stored

Connect = Callable[..., Awaitable[ControlStore]]

ADA = Leader("ada", "127.0.0.1:1")
BEN = Leader("ben", "127.0.0.1:2")
LONG_LEASE_SECONDS = 60


async def lead(store: ControlStore, leader: Leader = ADA, ttl: int = LONG_LEASE_SECONDS) -> Claim:
    claim = await store.campaign(await store.grant_lease(ttl), leader)
    assert claim
    return claim


def manifest(board: str, version: int) -> Stored:
    return Stored(board, version, f"{board} at {version}".encode())


def step(board: str, previous_version: int, version: int) -> Publication:
    return Publication(manifest(board, version), previous_version)


def versions(changes: Changes) -> dict[str, int]:
    by_board = {stored.board: stored.version for stored in changes.manifests}
    assert len(by_board) == len(changes.manifests)
    return by_board


async def eventually(condition: Callable[[], Awaitable[bool]], seconds: float = 15) -> None:
    async with asyncio.timeout(seconds):
        while not await condition():
            await asyncio.sleep(0.02)


async def is_waiting(task: asyncio.Task[None], seconds: float = 0.1) -> bool:
    _, pending = await asyncio.wait([task], timeout=seconds)
    return bool(pending)
