"""Bugs to plant, in the simulator or in real servers, which prove that the checks can fail.

The product guards against most of them twice, so a bug also takes out the second guard.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple
from unittest.mock import patch

from msgspec.structs import replace

from chaos.checker.findings import Check
from rankshard.control.store import Stored
from rankshard.errors import Unavailable
from rankshard.failpoints import Failpoint
from rankshard.internal.v2.cluster_pb2 import Receipt
from rankshard.keys.columns import side_by_side
from rankshard.keys.delta import NO_DELTA
from rankshard.model.events import StoredEvent
from rankshard.model.manifest import Manifest, decode_manifest, total_checksum
from rankshard.model.season import Place
from rankshard.model.series.answers import seen_in
from rankshard.read.reader import BoardReader
from rankshard.v1.seasons_pb2 import STATE_OPEN

Actions = dict[Failpoint, Callable[..., Any]]


class Bug(NamedTuple):
    actions: Callable[[], Actions]
    # One of these must fail.
    caught_by: tuple[Check, ...]
    # Where there is no failpoint: functions to replace, by their full names.
    patches: tuple[tuple[str, object], ...] = ()


def _no_fencing() -> Actions:
    return {Failpoint.FENCE: lambda fence: type(fence)()}


def _early_publish() -> Actions:
    def receipt(_: object, expected: Receipt) -> asyncio.Future[Receipt]:
        forged = asyncio.get_running_loop().create_future()
        forged.set_result(expected)
        return forged

    return {Failpoint.RECEIPT: receipt}


def _mixed_versions() -> Actions:
    def mix(new: Manifest, old: BoardReader | None) -> Manifest:
        return replace(new, directory=old.manifest.directory) if old else new

    return {Failpoint.ADOPTED_MANIFEST: mix}


def _skipped_outbox() -> Actions:
    return {Failpoint.OUTBOX_CHANGES: lambda _: NO_DELTA, Failpoint.SUMS_AGREE: lambda _: True}


def _early_close() -> Actions:
    while_open: defaultdict[str, deque[Manifest]] = defaultdict(lambda: deque(maxlen=2))

    def remember(stored: Stored) -> None:
        manifest, kept = decode_manifest(stored.body), while_open[stored.board]
        if manifest.state != STATE_OPEN:
            return
        # A split publishes the same entries again, and a close on those would lose nothing.
        if kept and total_checksum(kept[-1].watermarks) == total_checksum(manifest.watermarks):
            kept.pop()
        kept.append(manifest)

    async def close_early(closer: Any, board: Any) -> None:
        if not while_open[board.name]:
            return
        manifest, ledger, term = while_open[board.name][0], closer.ledger, closer.term.number
        await ledger.seasons.seal(board.season, term)
        reader = closer.reconciler.shards.reader(manifest)
        listed = await reader.keys(0, 0, manifest.totals[0])
        found, bare = await reader.find(reader.format.player_ids(listed))
        # Only the directory has a player's region, and only the buckets have their details.
        heads = bare.astype(f"S{reader.format.head_bytes}")
        entries = side_by_side(heads, reader.format.tails(listed[found]))
        await ledger.closing.discard_chunks(board.season_uid, term)
        await ledger.closing.store_chunk(board.season_uid, 0, entries, term)
        await closer.finalize(board, manifest, 1)
        raise Unavailable("it is FINAL already")

    return {Failpoint.AFTER_PUBLISH: remember, Failpoint.BEFORE_SEAL: close_early}


def _only_its_own(events: list[StoredEvent], place: Place, _: object) -> list[StoredEvent]:
    return [own for event in events if (own := seen_in(event, place))]


BUGS = {
    "no-fencing": Bug(_no_fencing, ("fencing",)),
    "early-publish": Bug(_early_publish, ("complete",)),
    "mixed-versions": Bug(_mixed_versions, ("score", "rank", "once")),
    "skipped-outbox": Bug(_skipped_outbox, ("score", "rank", "once", "pages")),
    "early-close": Bug(_early_close, ("final",)),
    "ids-per-season": Bug(
        dict, ("doubled",), (("rankshard.ledger.players.looking_up.taking_ids", _only_its_own),)
    ),
}


def planted(bug: str) -> ExitStack:
    """Until the result is closed. An empty name plants none."""
    stack = ExitStack()
    for point, action in BUGS[bug].actions().items() if bug else ():
        stack.enter_context(point.armed(action))
    for name, replacement in BUGS[bug].patches if bug else ():
        stack.enter_context(patch(name, replacement))
    return stack
