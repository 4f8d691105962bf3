"""Turns what the servers and the ledger do into the checker's records."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from msgspec import json

from chaos.checker import history
from chaos.checker.history import ALIAS_PREFIX, Commit, Cut, JournalRecord, PieceClaim, Row
from chaos.checker.model import Result, Write
from rankshard.control.store import Stored
from rankshard.failpoints import Failpoint
from rankshard.ledger.partition import season_of_key
from rankshard.model.manifest import Manifest, decode_manifest
from rankshard.v1.scores_pb2 import Action, Outcome


def watching_shards(
    record: Callable[[JournalRecord], None], now: Callable[[], float]
) -> list[AbstractContextManager[None]]:
    def note(asked: Sequence[Any], receipts: Sequence[Any]) -> None:
        for each, receipt in zip(asked, receipts, strict=True):
            if each.version and not receipt.refusal:
                content = receipt.count, receipt.checksum
                record(history.Prepared(now(), each.replica, each.version, content))

    return [Failpoint.EPOCH_PREPARED.armed(note), Failpoint.REPLICAS_FILLED.armed(note)]


def proposal(at: float, stored: Stored) -> history.Proposed:
    manifest = decode_manifest(stored.body)
    pieces = [
        PieceClaim(
            (piece.count, piece.checksum), [(one.replica_id, one.version) for one in piece.replicas]
        )
        for piece in manifest.pieces
    ]
    version = manifest.leaderboard_version
    return history.Proposed(at, manifest.season_uid, version, _cut_of(manifest), pieces)


def publication(at: float, sent_at: float, stored: Stored) -> history.Published:
    manifest = decode_manifest(stored.body)
    where = manifest.season_uid, stored.board, stored.version
    return history.Published(at, sent_at, *where, _cut_of(manifest))


def commits(at: float, written: Iterable[tuple[str, Mapping[str, Any]]]) -> list[Commit]:
    """One for each season, from the rows that a transaction wrote, each with its table's name."""
    by_season: defaultdict[int, defaultdict[str, list[Any]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for table, row in written:
        # An erasure stores the player's rows again, under an alias.
        is_renamed = row.get("player_id", "").startswith(ALIAS_PREFIX)
        if not is_renamed or row.get("action") == Action.ACTION_ERASE:
            by_season[season_of_key(row["season_uid"])][table].append(row)
    return [_commit(at, uid, tables) for uid, tables in by_season.items()]


def player_row(row: Mapping[str, Any]) -> Row:
    return Row(row["player_id"], row["score"], bool(row["banned"]))


def outcome_name(outcome: Outcome.ValueType) -> str:
    return Outcome.Name(outcome).removeprefix("OUTCOME_")


def _commit(at: float, season_uid: int, tables: Mapping[str, list[Any]]) -> Commit:
    events = [_event(row) for row in sorted(tables["events"], key=lambda row: row["sequence"])]
    if tables["heads"]:
        # A gateway writes each of a season's partitions in a transaction of its own.
        [head], rows = tables["heads"], list(map(player_row, tables["players"]))
        return Commit(at, season_uid, head["part"], head["position"], events, rows)
    season = json.decode(tables["seasons"][-1]["record"]) if tables["seasons"] else {}
    revision, problem = season.get("revision", 0), season.get("problem", "")
    return Commit(at, season_uid, None, revision, events, problem=problem)


def _event(row: Mapping[str, Any]) -> history.Stored:
    action = Action.Name(row["action"]).removeprefix("ACTION_").lower()
    version = row["profile_version" if action == "move" else "score_version"]
    rest = (row[column] for column in ("completed_at", "region", "assumed_at"))
    write = Write(row["player_id"], row["event_id"], action, row["score"], version, *rest)
    result = Result(outcome_name(row["outcome"]), row["score_after"])
    return history.Stored(write, result, row["received_at"])


def _cut_of(manifest: Manifest) -> Cut:
    if manifest.is_final:
        return Cut(revision=manifest.revision)
    return Cut(tuple(each.position for each in manifest.watermarks))
