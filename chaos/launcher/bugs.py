"""Bugs to plant, to show that the checker notices. Each also removes the product's own guard."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pyetcd.etcdrpc import TxnRequest

from chaos.launcher.orders import Bug
from rankshard.control import etcd_keys
from rankshard.control.etcd import EtcdControl
from rankshard.delta import NO_DELTA
from rankshard.internal.v2.cluster_pb2 import Receipt
from rankshard.manifest import Manifest, total_checksum
from rankshard.reader import BoardReader
from rankshard.season import Mark
from rankshard.v1.seasons_pb2 import STATE_OPEN
from rankshard_coordinator import board, close, epoch, leader
from rankshard_coordinator.shards import Shards

# An owner, the name of its attribute, and what to put there.
Patches = list[tuple[object, str, object]]


def no_fencing() -> Patches:
    """A manifest is written whoever leads, and whatever it replaces."""

    def unguarded(control: Any, _: object, operations: Any) -> Any:
        return TxnRequest(success=[etcd_keys.get(control._keys.turn), *operations])

    def overwrite(control: Any, publication: Any) -> Any:
        stored = publication.manifest
        key, value = control._keys.manifest(stored.board), etcd_keys.manifest_value(stored)
        return etcd_keys.nested(success=[etcd_keys.put(key, value)])

    return [(EtcdControl, "_in_turn", unguarded), (EtcdControl, "_replacement", overwrite)]


def early_publish() -> Patches:
    """The leader takes a change for prepared before the shard has it."""
    real = Shards.prepare

    def prepare(*arguments: Any) -> asyncio.Future[Receipt]:
        loop = asyncio.get_running_loop()
        loop.call_later(0.2, real, *arguments)
        receipt: asyncio.Future[Receipt] = loop.create_future()
        receipt.set_result(Receipt())
        return receipt

    return [(Shards, "prepare", prepare), (epoch, "_refusal", lambda *_: "")]


def mixed_versions() -> Patches:
    """A read finds its players in one version, and counts in the next."""
    real = BoardReader.find
    readers: deque[BoardReader] = deque(maxlen=2)

    async def find(reader: BoardReader, *arguments: Any) -> Any:
        if reader not in readers:
            readers.append(reader)
        return await real(readers[0], *arguments)

    return [(BoardReader, "find", find)]


def skipped_outbox() -> Patches:
    """An epoch moves past outbox records without applying them."""
    real = epoch.read_tail

    async def read_tail(*arguments: Any, **options: Any) -> Any:
        return replace(await real(*arguments, **options), delta=NO_DELTA)

    return [(epoch, "read_tail", read_tail), (board, "check_whole", lambda _: None)]


def early_close() -> Patches:
    """The FINAL board is a version from just before the close, and is not reconciled."""
    real = board.Board.publish
    while_open: deque[Manifest] = deque(maxlen=2)

    async def publish(own: board.Board, *arguments: Any, **options: Any) -> Manifest:
        manifest = await real(own, *arguments, **options)
        if manifest.state == STATE_OPEN:
            while_open.append(manifest)
        return manifest

    async def close_early(own: board.Board) -> None:
        term, manifest, uid = own.term, while_open[0], own.season.uid
        await term.ledger.seasons.begin_close(uid)
        await term.ledger.seasons.seal(own.season, term.number)
        total = Mark(count=manifest.totals[0], checksum=total_checksum(manifest.marks))
        entries = await term.reader(manifest).keys(0, 0, total.count)
        await term.ledger.revisions.store_draft(uid, 0, entries, term.number)
        async with own.lock:
            await close._finalize(own, 1, total)

    return [(board.Board, "publish", publish), (leader, "close", close_early)]


BUGS: dict[Bug, Callable[[], Patches]] = {
    "no-fencing": no_fencing,
    "early-publish": early_publish,
    "mixed-versions": mixed_versions,
    "skipped-outbox": skipped_outbox,
    "early-close": early_close,
}
