"""Hears of every commit, prepare and publish, and holds each against the seasons' histories."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec import json

from chaos.simulator.history import ALIAS_PREFIX, Cut, History
from chaos.simulator.ledger import Written
from chaos.simulator.record import Trace, require
from rankshard.control.store import Stored
from rankshard.internal.v2.cluster_pb2 import Receipt
from rankshard.manifest import Manifest, decode_manifest
from rankshard.season import Season
from rankshard.v1.scores_pb2 import ACTION_ERASE, Outcome


def outcome_name(outcome: Outcome.ValueType) -> str:
    return Outcome.Name(outcome).removeprefix("OUTCOME_")


class Checker:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self.histories: dict[str, History] = {}
        self._by_uid: dict[int, History] = {}
        # The count and checksum that each version of a replica was made with.
        self._prepared: dict[tuple[int, int], tuple[int, int]] = {}
        self._last: dict[str, Manifest] = {}

    def committed(self, written: Written) -> None:
        heads: defaultdict[int, dict[int, int]] = defaultdict(dict)
        revisions: dict[int, int] = {}
        for table, *row in written:
            if table == "heads":
                heads[row[0]][row[1]] = row[2]
            elif table == "events":
                # What amends a FINAL season is stored under its uid negated.
                uid, player_id, write_id, action, score, received_at, outcome = row
                history = self._by_uid[abs(uid)]
                if action == ACTION_ERASE:
                    history.erase()
                elif not player_id.startswith(ALIAS_PREFIX):
                    history.store((player_id, write_id, score), received_at, outcome_name(outcome))
                revisions.setdefault(abs(uid), len(history.revisions))
            else:
                season = json.decode(row[0], type=Season)
                require(not season.problem, "reconciliation", season.problem)
                if season.uid not in self._by_uid:
                    self._by_uid[season.uid] = self.histories[season.season_id]
                    self._by_uid[season.uid].create(len(season.databases), season.partition_of)
                if season.revision > len(self._by_uid[season.uid].revisions):
                    self._trace.count("revision" if season.revision > 1 else "close")
                revisions[season.uid] = season.revision
        for uid, revision in revisions.items():
            self._by_uid[uid].commit(heads[uid], revision)

    def prepared(self, asked: Sequence[Any], receipts: Sequence[Receipt]) -> None:
        for each, receipt in zip(asked, receipts, strict=True):
            if each.version and not receipt.refusal:
                self._prepared[each.replica, each.version] = receipt.count, receipt.checksum

    def published(self, stored: Stored) -> None:
        manifest = decode_manifest(stored.body)
        history, version = self._by_uid[manifest.season_uid], manifest.leaderboard_version
        cut = _cut_of(manifest)
        layout = [(each.count, *(one.shard for one in each.holders)) for each in manifest.pieces]
        self._trace.count("publish", history.season_id, stored.board, manifest.version, cut, layout)
        if last := self._last.get(stored.board):
            require(
                manifest.version > last.version and _follows(cut, _cut_of(last)),
                "order",
                f"version {manifest.version}, {cut}, replaced {last.version}, {_cut_of(last)}",
            )
        self._last[stored.board] = manifest
        is_same = history.versions.setdefault(version, cut) == cut
        require(is_same, "version", f"{version} names two boards")
        for piece in manifest.pieces:
            made = {
                self._prepared.get((holder.replica, holder.version)) for holder in piece.holders
            }
            require(
                made == {(piece.count, piece.checksum)},
                "complete",
                f"version {manifest.version} names a replica that has not prepared: {piece}",
            )


def _cut_of(manifest: Manifest) -> Cut:
    if manifest.revision:
        return Cut(revision=manifest.revision)
    return Cut(tuple(mark.position for mark in manifest.marks))


def _follows(new: Cut, old: Cut) -> bool:
    if new.revision or old.revision:
        return new.revision >= old.revision
    return all(one >= other for one, other in zip(new.positions, old.positions, strict=True))
