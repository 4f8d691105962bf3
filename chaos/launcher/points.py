"""Where each kind of server writes to its journal, and where it can be made to crash."""

import asyncio
from collections.abc import Sequence
from typing import Any

from chaos.history import PieceClaim, Prepared, Proposed, Published
from chaos.launcher.probe import Probe, around
from rankshard.control.etcd import EtcdControl
from rankshard.control.store import Publication
from rankshard.ledger.partition import Commit
from rankshard.ledger.seasons import Seasons
from rankshard.ledger.writes import Writes
from rankshard.manifest import Manifest, decode_manifest
from rankshard.shard.service import ShardService
from rankshard_coordinator import build


def in_shard(probe: Probe) -> None:
    def record(asked: Sequence[Any], receipts: Sequence[Any]) -> None:
        for each, receipt in zip(asked, receipts, strict=True):
            if each.version and not receipt.refusal:
                probe.record(Prepared(probe.now(), each.replica, each.version, receipt.count))

    @around(ShardService, "prepare")
    async def prepare(real: Any, service: ShardService, request: Any) -> Any:
        response = await real(service, request)
        record(request.changes, response.receipts)
        probe.reach("epoch-prepared")
        return response

    @around(ShardService, "fill")
    async def fill(real: Any, service: ShardService, request: Any) -> Any:
        response = await real(service, request)
        record(request.fillings, response.receipts)
        return response


def in_coordinator(probe: Probe) -> None:
    @around(EtcdControl, "publish")
    async def publish(real: Any, control: Any, claim: Any, batch: Sequence[Publication]) -> Any:
        probe.reach("before-publish")
        sent_at = probe.now()
        manifests = [decode_manifest(publication.manifest.body) for publication in batch]
        for manifest in manifests:
            probe.record(_proposal(sent_at, manifest))

        async def send() -> Any:
            results = await real(control, claim, batch)
            for manifest, is_current in zip(manifests, results, strict=True):
                if is_current:
                    probe.record(
                        Published(probe.now(), sent_at, manifest.season_uid, manifest.version)
                    )
                    probe.reach("after-publish")
            return results

        # A leader that steps down stops waiting, but its write is on its way and must be seen.
        return await asyncio.shield(send())

    @around(build, "_copy")
    async def copy(real: Any, board: Any, live: Any, plan: Any, *rest: Any) -> Any:
        pieces = await real(board, live, plan, *rest)
        if plan.verb == "split":
            probe.reach("split-copied")
        return pieces

    @around(Seasons, "seal")
    async def seal(real: Any, *arguments: Any) -> None:
        await real(*arguments)
        probe.reach("season-sealed")


def in_gateway(probe: Probe) -> None:
    @around(Commit, "store")
    async def store(real: Any, *arguments: Any) -> None:
        await real(*arguments)
        probe.reach("before-commit")

    @around(Writes, "apply")
    async def apply(real: Any, *arguments: Any) -> Any:
        written = await real(*arguments)
        probe.reach("after-commit")
        return written


def _proposal(at: float, manifest: Manifest) -> Proposed:
    pieces = [
        PieceClaim(
            piece.is_directory, piece.count, [(one.replica, one.version) for one in piece.holders]
        )
        for piece in manifest.pieces
    ]
    marks = [mark.position for mark in manifest.marks]
    return Proposed(at, manifest.season_uid, manifest.version, manifest.revision, marks, pieces)
