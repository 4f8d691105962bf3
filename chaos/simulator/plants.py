"""Bugs to plant, which prove that the checks can fail. Each is a patch, applied from outside.

The product guards against most of them twice, so a plant also takes out the second guard.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

from msgspec.structs import replace

from chaos.simulator.control import ControlServer
from rankshard.delta import NO_DELTA
from rankshard.internal.v2.cluster_pb2 import Receipt
from rankshard.ledger import outbox
from rankshard.manifest import total_checksum
from rankshard.reader import BoardReader
from rankshard.season import Mark
from rankshard.shard.service import ShardService
from rankshard_coordinator import board, close, epoch, leader
from rankshard_coordinator.shards import Shards
from rankshard_gateway.manifests import Manifests

Patches = Iterator[AbstractContextManager[Any]]


def _no_fencing() -> Patches:
    """The control store and the shards take any coordinator's word."""
    yield patch.object(ControlServer, "admit", lambda *_: None)
    yield patch.object(ControlServer, "follows", lambda *_: True)
    yield patch.object(ShardService, "_check_term", lambda *_: None)


def _early_publish() -> Patches:
    """The leader sends each prepare, and does not wait for the receipt."""
    send = Shards.prepare

    def prepare(*arguments: Any) -> asyncio.Future[Receipt]:
        send(*arguments)
        receipt = asyncio.get_running_loop().create_future()
        receipt.set_result(Receipt())
        return receipt

    yield patch.object(Shards, "prepare", prepare)
    yield patch.object(epoch, "_refusal", lambda *_: "")


def _mixed_versions() -> Patches:
    """A gateway finds players in the version before the one in which it counts their ranks."""
    make = Manifests._reader

    def reader(manifests: Manifests, body: bytes) -> BoardReader:
        new = make(manifests, body)
        for old in manifests.newest.values():
            if old.manifest.season_uid == new.manifest.season_uid:
                new.manifest = replace(new.manifest, directory=old.manifest.directory)
        return new

    yield patch.object(Manifests, "_reader", reader)


def _skipped_record() -> Patches:
    """The leader moves past the last outbox record of a read without applying it."""
    read = outbox._read

    async def skipping(*arguments: Any) -> Any:
        replies = await read(*arguments)
        for _, records in replies:
            if len(records) > 1:
                records[-1] = (*records[-1][:-1], NO_DELTA.pack())
        return replies

    yield patch.object(outbox, "_read", skipping)
    yield patch.object(board, "check_whole", lambda _: None)


def _early_close() -> Patches:
    """The leader makes FINAL whatever was last published, and reconciles nothing."""

    async def hasty(closing: board.Board) -> None:
        term, uid = closing.term, closing.season.uid
        if not (manifest := closing.manifest):
            return
        async with closing.lock:
            await term.ledger.seasons.begin_close(uid)
            await term.ledger.seasons.seal(closing.season, term.number)
            reader = term.reader(manifest)
            listed = await reader.keys(0, 0, manifest.totals[0])
            entries = (
                (await reader.find(reader.format.player_ids(listed)))[1] if len(listed) else listed
            )
            await term.ledger.revisions.discard_draft(uid, term.number)
            await term.ledger.revisions.store_draft(uid, 0, entries, term.number)
            total = Mark(count=manifest.totals[0], checksum=total_checksum(manifest.marks))
            await close._finalize(closing, 1, total)

    yield patch.object(leader, "close", hasty)


PLANTS: dict[str, Callable[[], Patches]] = {
    "no-fencing": _no_fencing,
    "early-publish": _early_publish,
    "mixed-versions": _mixed_versions,
    "skipped-record": _skipped_record,
    "early-close": _early_close,
}
