"""The first phase of an epoch: every touched piece prepares its new version, and is checked."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from rankshard.delta import Delta
from rankshard.errors import Unavailable
from rankshard.internal.v2.cluster_pb2 import Change, Receipt
from rankshard.ledger.outbox import Tail
from rankshard.manifest import Holder, Manifest, Piece
from rankshard.season import Mark, Season
from rankshard.tasks import offload
from rankshard.wire import put_keys
from rankshard_coordinator import metrics
from rankshard_coordinator.routing import route, with_pieces
from rankshard_coordinator.shards import SECONDS_PER_KEY
from rankshard_coordinator.term import Term

# How long a replica may lag before the epoch goes on without it, if its piece has another.
STRAGGLER_SECONDS = 1.5

_log = logging.getLogger(__name__)


@metrics.epoch_phase("prepare")
async def prepare(term: Term, manifest: Manifest, entries: Delta) -> Manifest:
    """The manifest after the change, naming only replicas that hold exactly what they should."""
    if not len(entries):
        return manifest
    routed = await offload(len(entries), partial(route, manifest, entries))
    version = term.next_version()
    pieces = list(routed.manifest.pieces)
    waiting: dict[asyncio.Future[Receipt], tuple[int, Holder]] = {}
    ready: dict[int, list[Holder]] = {}
    for number, share in enumerate(routed.shares):
        if not len(share):
            continue
        ready[number] = []
        for holder in filter(term.shards.is_live, pieces[number].holders):
            change = Change(replica=holder.replica, base_version=holder.version, version=version)
            put_keys(change.keys, share.keys)
            change.signs = share.signs.tobytes()
            waiting[term.shards.prepare(holder, change, len(share))] = number, holder

    fault = "its shard is gone"
    patience = STRAGGLER_SECONDS + SECONDS_PER_KEY * len(entries)
    try:
        while waiting:
            done, _ = await asyncio.wait(waiting, timeout=patience)
            for call in [call for call in waiting if call in done]:
                number, holder = waiting.pop(call)
                if error := call.exception():
                    fault = str(error)
                elif refusal := _refusal(call.result(), pieces[number], routed.shares[number]):
                    fault = f"{holder.shard} refused: {refusal}"
                    _log.error("a replica is lost: %s", fault)
                    term.shards.lose(holder.replica)
                else:
                    ready[number].append(replace(holder, version=version))
            if all(ready.values()):
                break
    finally:
        for call in waiting:
            call.cancel()
    if not all(ready.values()):
        raise Unavailable(f"a piece could not be prepared: {fault}")
    for number, holders in ready.items():
        pieces[number] = replace(pieces[number], holders=tuple(holders))
    return with_pieces(routed.manifest, pieces)


def _refusal(receipt: Receipt, piece: Piece, share: Delta) -> str:
    expected = len(share), piece.count, piece.checksum
    if receipt.refusal or (receipt.changes, receipt.count, receipt.checksum) == expected:
        return receipt.refusal
    metrics.WRONG_IN_PREPARE.inc()
    return "its count or checksum is wrong"


@metrics.epoch_phase("read")
async def read_tail(
    term: Term, season: Season, after: Sequence[Mark], up_to: Sequence[Mark] = (), expected: int = 0
) -> Tail:
    """One epoch's worth of what follows the marks, and nothing past `up_to`."""
    # A change is a removal and an addition.
    room = max(1, 2 * term.settings.epoch_changes // len(after))
    until = [mark.position + room for mark in after]
    if up_to:
        until = [min(high, mark.position) for high, mark in zip(until, up_to, strict=True)]
    return await term.ledger.outbox.read(season, after, until, expected)


async def follow(
    term: Term, season: Season, manifest: Manifest, up_to: Sequence[Mark] = (), expected: int = 0
) -> tuple[Manifest, bool]:
    """Prepares one epoch from the outbox. Also says whether that reached the heads."""
    # Taken first, so that whatever was acknowledged before it is in what is read next.
    as_of = term.catalog.read_at
    tail = await read_tail(term, season, manifest.marks, up_to, expected)
    if tail.cut_at is not None:
        as_of = min(as_of, tail.cut_at)
    prepared = await prepare(term, manifest, tail.delta)
    return replace(
        prepared, marks=tail.marks, as_of=max(as_of, manifest.as_of)
    ), tail.cut_at is None
