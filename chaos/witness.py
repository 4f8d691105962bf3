"""Turns what the servers and the ledger do into the checker's records."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from msgspec import json

from chaos.checker import history
from chaos.checker.history import ALIAS_PREFIX, Commit, Cut, JournalRecord, PieceClaim, Row
from chaos.checker.model import Result, Write
from chaos.checker.rules import Tier
from rankshard.control.store import Stored
from rankshard.failpoints import Failpoint
from rankshard.internal.v2.ledger_pb2 import Block, Standing
from rankshard.ledger.formats.blocks import BLOCK_EVENTS, decode
from rankshard.ledger.formats.entries import pointers_in
from rankshard.ledger.formats.rows import split_key
from rankshard.model.events import StoredEvent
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
    """One for each season, from the rows that a transaction wrote, each with its table's name.

    Bytes are given in hexadecimal.
    """
    by_season: defaultdict[int, defaultdict[str, list[Any]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for table, row in written:
        by_season[row.get("season_uid") or split_key(row["partition_key"])[0]][table].append(row)
    return [
        _commit(at, uid, tables)
        for uid, tables in by_season.items()
        if tables["blocks"] or tables["seasons"]
    ]


def player_rows(stored: Iterable[tuple[str, bytes]]) -> list[Row]:
    """From ids and standings. An erasure's rows are left out."""
    standings = {name: Standing.FromString(own) for name, own in stored if _is_a_player(name)}
    return [_row(name, one) for name, one in standings.items()]


def outcome_name(outcome: Outcome.ValueType) -> str:
    return Outcome.Name(outcome).removeprefix("OUTCOME_")


def _is_a_player(player_id: str) -> bool:
    return player_id.isprintable() and not player_id.startswith(ALIAS_PREFIX)


def _row(player_id: str, standing: Standing) -> Row:
    score = standing.score if standing.HasField("score") else None
    tiebreaks = () if score is None else tuple(standing.tiebreaks)
    return Row(player_id, score, bool(standing.banned), tiebreaks, standing.metadata)


def _bytes(digits: str) -> bytes:
    return bytes.fromhex(digits.removeprefix("\\x"))


def _commit(at: float, season_uid: int, tables: Mapping[str, list[Any]]) -> Commit:
    events = list(_events(tables))
    if tables["heads"]:
        # A gateway writes each of a season's partitions in a transaction of its own.
        [head] = tables["heads"]
        rows = player_rows((row["player_id"], _bytes(row["standing"])) for row in tables["players"])
        return Commit(at, season_uid, head["part"], head["position"], events, rows)
    season = json.decode(tables["seasons"][-1]["record"]) if tables["seasons"] else {}
    revision, problem = season.get("revision", 0), season.get("problem", "")
    tiers = tuple(Tier(**each) for each in season.get("tiers", ())) if season else None
    return Commit(at, season_uid, None, revision, events, problem=problem, tiers=tiers)


def _events(tables: Mapping[str, list[Any]]) -> Iterator[history.Stored]:
    """Those of the new blocks, in order. Each must be on a list that was written with it."""
    lists = [(row["player_id"], row["recent"]) for row in tables["players"]]
    lists += [(row["player_id"], row["entries"]) for row in tables["spills"]]
    owners = {pointer: name for name, own in lists for pointer in pointers_in(_bytes(own))}
    for row in sorted(tables["blocks"], key=lambda row: row["number"]):
        block, first = Block.FromString(_bytes(row["body"])), row["number"] * BLOCK_EVENTS
        for pointer in range(first, first + len(block.events)):
            event = decode(block, owners[pointer], pointer)
            if _is_a_player(owners[pointer]) or event.request.action == Action.ACTION_ERASE:
                yield _stored(event)


def _stored(event: StoredEvent) -> history.Stored:
    sent, answer = event.request, event.answer
    action = Action.Name(sent.action).removeprefix("ACTION_").lower()
    version = sent.profile_version if action == "move" else sent.score_version
    rest = sent.completed_at, sent.region, sent.assumed_at, sent.tiebreaks, sent.metadata
    write = Write(sent.player_id, sent.event_id, action, sent.score, version, *rest)
    result = Result(outcome_name(answer.outcome), answer.score_after)
    return history.Stored(write, result, event.received_at)


def _cut_of(manifest: Manifest) -> Cut:
    if manifest.is_final:
        return Cut(revision=manifest.revision)
    return Cut(tuple(each.position for each in manifest.watermarks))
