"""Builds: fill new pieces from a consistent cut, catch up from the outbox, and join at an epoch."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial

import numpy as np
from msgspec.structs import replace

from rankshard.columns import NO_KEYS, Keys
from rankshard.delta import NO_DELTA, Delta
from rankshard.errors import Unavailable
from rankshard.internal.v2.cluster_pb2 import Filling
from rankshard.keys import KeyFormat
from rankshard.ledger.scans import Scan
from rankshard.manifest import Manifest, Piece
from rankshard.reader import slice_question
from rankshard.tasks import all_of, both, offload, repeat
from rankshard.wire import format_message, get_keys, put_keys
from rankshard_coordinator import epoch
from rankshard_coordinator.board import Board, Pin, as_revision
from rankshard_coordinator.placement import (
    Reshape,
    boundary,
    cut,
    first_buckets,
    first_directory,
    loads_of,
)
from rankshard_coordinator.routing import (
    Mismatch,
    check_whole,
    content_of,
    grown,
    route,
    share_out,
    splice,
    with_pieces,
)
from rankshard_coordinator.shards import Reserve
from rankshard_coordinator.term import LARGE_BOARD, Term

COPY_KEYS = 50_000
HOLD_EVERY_SECONDS = 5.0

# Told a phase, how much of it is done, and how much there is.
Report = Callable[[str, int, int], None]


def scan_of(board: Board, revision: int, replay: bool) -> AbstractAsyncContextManager[Scan]:
    scans = board.term.ledger.scans
    if revision:
        return scans.revision(board.season.uid, revision)
    return scans.standings(board.season, replay=replay)


@asynccontextmanager
async def holding(term: Term, pieces: Sequence[Piece]) -> AsyncIterator[None]:
    """Keeps these versions readable for as long as the block takes."""
    task = asyncio.create_task(
        repeat("holding", partial(term.queries.hold, pieces), HOLD_EVERY_SECONDS)
    )
    try:
        yield
    finally:
        task.cancel()


async def from_ledger(
    board: Board, reserve: Reserve, report: Report, replay: bool = False
) -> Manifest:
    """A whole new board, not yet published. The caller has pinned the outbox."""
    term, season, key_format = board.term, board.season, board.season.rules.key_format
    revision = board.earlier_revision or season.revision
    size = sum(mark.count for mark in await term.ledger.outbox.heads(season))
    as_of = term.catalog.read_at
    async with term.scan_turns.for_size(size), scan_of(board, revision, replay) as scan:
        total = sum(mark.count for mark in scan.marks)
        # A small board is its own sample.
        first = [NO_KEYS, *[chunk async for chunk in scan.chunks]] if total < LARGE_BOARD else []
        sample = np.concatenate(first) if first else await term.ledger.scans.sample(season)
        totals = (0,) * (1 + len(season.rules.regions))
        draft = Manifest(season.uid, season.rules, scan.marks, (), (), totals, as_of)
        draft = with_pieces(draft, _first_layout(term, key_format, sample, total, reserve))

        # Each chunk is routed while the shares of the one before are sent.
        unsent = [NO_DELTA] * len(draft.pieces)

        async def load(chunk: Keys) -> Manifest:
            nonlocal unsent
            routing = offload(len(chunk), partial(route, draft, Delta.adding(chunk)))
            routed, _ = await both(routing, _fill(term, key_format, draft.pieces, unsent))
            unsent = routed.shares
            report("loading", routed.manifest.totals[0], total)
            return routed.manifest

        for chunk in first[1:]:
            draft = await load(chunk)
        async for chunk in scan.chunks:
            draft = await load(chunk)
        await _fill(term, key_format, draft.pieces, unsent)
    report("sorting", 0, 0)
    draft = with_pieces(draft, await _finish(term, key_format, draft.pieces))
    if revision:
        draft = await epoch.prepare(term, draft, scan.amendments)
        draft = as_revision(draft, scan.season, revision, scan.marks[0], scan.finalized_at)
        # So that the board is not judged by an older record of the season than its own.
        await term.catalog.refresh()
    check_whole(draft)
    return draft


def _first_layout(
    term: Term, key_format: KeyFormat, sample: Keys, total: int, reserve: Reserve
) -> list[Piece]:
    placement = term.placement
    bucket_sample = key_format.for_buckets(Delta.adding(sample)).keys
    in_buckets = total * len(bucket_sample) // max(len(sample), 1)
    kinds = (
        (first_buckets(bucket_sample, placement.parts_for(in_buckets, in_buckets)), in_buckets),
        (first_directory(placement.parts_for(total, total)), total),
    )
    placed = []
    for pieces, members in kinds:
        siblings: Counter[int] = Counter()
        for piece in pieces:
            shards = placement.place(members // len(pieces), siblings)
            placed.append(replace(piece, holders=tuple(map(reserve, shards))))
    return placed


async def catch_up(board: Board, draft: Manifest, pin: Pin, live: Manifest) -> Manifest:
    """Brings a draft to exactly the marks of a live version that it is not ahead of."""
    if live.revision and not draft.revision:
        raise Unavailable(f"{board.label} has become FINAL meanwhile")
    while not draft.revision and draft.marks != live.marks:
        before = draft.marks
        draft, _ = await epoch.follow(board.term, board.season, draft, up_to=live.marks)
        if draft.marks == before:
            raise Unavailable("the live board is not on the ledger's history")
        pin.marks = draft.marks
    return draft


async def switch_to(board: Board, draft: Manifest, pin: Pin) -> Manifest:
    """Publishes a whole draft in place of the live board. No reader sees the board go back."""

    async def overtake(draft: Manifest) -> Manifest:
        is_current = bool(draft.revision)
        while not is_current and (live := board.manifest) and not _has_passed(draft, live):
            draft, is_current = await epoch.follow(board.term, board.season, draft)
            pin.marks = draft.marks
        return draft

    draft = await overtake(draft)
    async with board.lock:
        if draft.revision and draft.revision != (board.earlier_revision or board.season.revision):
            draft = await board.amended(draft)
        published = await board.publish(await overtake(draft))
        board.damage, board.problem, board.is_behind = "", "", True
        board.as_of = published.as_of
        return published


def _has_passed(draft: Manifest, live: Manifest) -> bool:
    pairs = zip(draft.marks, live.marks, strict=False)
    return all(new.position >= old.position for new, old in pairs)


async def reshape(board: Board, plan: Sequence[Reshape], reserve: Reserve) -> None:
    """Copies from the published version, so the ledger is not read in bulk."""
    term = board.term
    size = sum(piece.count for each in plan for piece in each.sources)
    async with term.copy_turns.for_size(size):
        start = _live(board)
        sources = [_same_range(start, each.sources) for each in plan]
        with board.pinned(start.marks) as pin:
            async with holding(term, [piece for pieces in sources for piece in pieces]):
                copies = [
                    await _copy(board, start, *each, reserve)
                    for each in zip(plan, sources, strict=True)
                ]
            draft = with_pieces(start, [piece for new in copies for piece in new if piece.holders])
            draft = await catch_up(board, draft, pin, _live(board))
            async with board.lock:
                draft = await catch_up(board, draft, pin, _live(board))
                joined = _live(board)
                for each in plan:
                    old = _same_range(joined, each.sources)
                    new = _same_range(draft, each.sources) or [replace(old[0], holders=())]
                    stay = {holder.replica for holder in each.kept}
                    kept = tuple(holder for holder in old[0].holders if holder.replica in stay)
                    new[0] = replace(new[0], holders=kept + new[0].holders)
                    if not all(any(map(term.shards.is_live, piece.holders)) for piece in new):
                        raise Unavailable("a shard was lost meanwhile")
                    joined = splice(joined, new, old)
                await board.publish(joined)


def _live(board: Board) -> Manifest:
    if not board.manifest or board.damage:
        raise Unavailable(board.why_rebuild())
    return board.manifest


def _same_range(manifest: Manifest, sources: Sequence[Piece]) -> list[Piece]:
    low, high = sources[0].low, sources[-1].high
    pieces = manifest.directory if sources[0].is_directory else manifest.buckets
    return [piece for piece in pieces if low <= piece.low and (not high or piece.low < high)]


async def _copy(
    board: Board, live: Manifest, plan: Reshape, sources: list[Piece], reserve: Reserve
) -> list[Piece]:
    term, key_format, first = board.term, live.rules.key_format, sources[0]

    async def keys_of(piece: Piece, start: int, stop: int) -> Keys:
        [answer] = await term.queries.ask([slice_question(piece, start, min(stop, piece.count))])
        return get_keys(answer.keys)

    places = {first.count * part // plan.parts for part in range(1, plan.parts)} - {0}
    pairs = [(await keys_of(first, place - 1, place + 1)).tolist() for place in sorted(places)]
    bounds = [boundary(first.is_directory, *pair) for pair in pairs]
    empty = cut(first.is_directory, first.low, sources[-1].high, bounds)
    kind = live.directory if first.is_directory else live.buckets
    siblings = loads_of(piece for piece in kind if piece not in sources)
    members = sum(piece.count for piece in sources) // len(empty)
    pieces = []
    for piece in empty:
        shards = (
            [plan.target] if plan.target else term.placement.place(members, siblings, plan.kept)
        )
        pieces.append(replace(piece, holders=tuple(map(reserve, shards))))
    if not pieces[0].holders:
        return pieces

    def share(keys: Keys) -> tuple[list[Delta], list[Piece]]:
        shares = share_out(pieces, Delta.adding(keys))
        return shares, [grown(key_format, *pair) for pair in zip(pieces, shares, strict=True)]

    for source in sources:
        for start in range(0, source.count, COPY_KEYS):
            keys = await keys_of(source, start, start + COPY_KEYS)
            shares, pieces = await offload(len(keys), partial(share, keys))
            await _fill(term, key_format, pieces, shares)
    if content_of(pieces) != content_of(sources):
        board.damage = "a replica does not hold what the manifest says"
        raise Mismatch(board.damage)
    return await _finish(term, key_format, pieces)


def _filling(key_format: KeyFormat, piece: Piece, replica: int) -> Filling:
    return Filling(
        replica=replica,
        low=piece.low,
        high=piece.high,
        is_directory=piece.is_directory,
        key_format=format_message(key_format),
    )


async def _fill(
    term: Term, key_format: KeyFormat, pieces: Sequence[Piece], shares: Sequence[Delta]
) -> None:
    calls = []
    for piece, share in zip(pieces, shares, strict=True):
        for holder in piece.holders if len(share) else ():
            filling = _filling(key_format, piece, holder.replica)
            put_keys(filling.keys, share.keys)
            calls.append(term.shards.fill(holder, filling, len(share)))
    await all_of(*calls)


async def _finish(term: Term, key_format: KeyFormat, pieces: Sequence[Piece]) -> list[Piece]:
    version = term.next_version()

    async def finish(piece: Piece) -> Piece:
        calls = []
        for holder in piece.holders:
            filling = _filling(key_format, piece, holder.replica)
            filling.version, filling.count, filling.checksum = version, piece.count, piece.checksum
            calls.append(term.shards.fill(holder, filling, piece.count))
        for receipt in await all_of(*calls):
            if not receipt.refusal and receipt.count < piece.count:
                raise Unavailable("a shard has lost what it was sent, as in a restart; try again")
            if receipt.refusal or (receipt.count, receipt.checksum) != (
                piece.count,
                piece.checksum,
            ):
                raise Mismatch(
                    f"a new replica is wrong: {receipt.refusal or 'its checksum differs'}"
                )
        return replace(piece, holders=tuple(replace(one, version=version) for one in piece.holders))

    return await all_of(*map(finish, pieces))
