"""Short words for what the control store's tests do again and again."""

import asyncio

from rankshard.control.store import LeaderRecord, Publication, Stored

ADA = LeaderRecord("ada", "127.0.0.1:1")
BEN = LeaderRecord("ben", "127.0.0.1:2")
LONG_LEASE_SECONDS = 60


async def lead(store, leader=ADA, ttl=LONG_LEASE_SECONDS):
    claim = await store.campaign(await store.grant_lease(ttl), leader)
    assert claim
    return claim


def manifest(board, version):
    return Stored(board, version, f"{board} at {version}".encode())


def step(board, previous_version, version):
    return Publication(manifest(board, version), previous_version)


def versions(changes):
    by_board = {stored.board: stored.version for stored in changes.manifests}
    assert len(by_board) == len(changes.manifests)
    return by_board


async def eventually(condition, seconds=15):
    async with asyncio.timeout(seconds):
        while not await condition():
            await asyncio.sleep(0.02)


async def is_waiting(task, seconds=0.1):
    _, pending = await asyncio.wait([task], timeout=seconds)
    return bool(pending)
