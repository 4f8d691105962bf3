"""What the ledger's transactions did, from the rows that they wrote."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from msgspec import json

from chaos.checker.history import ALIAS_PREFIX, Commit, Made, Record, Row, SeriesCommit, Stored
from chaos.checker.model import Result, Write
from chaos.checker.rules import Groups, Tier
from chaos.witness import outcome_name
from rankshard.internal.v2.ledger_pb2 import Block, Standing
from rankshard.keys.blobs import Blobs
from rankshard.ledger.formats.blocks import BLOCK_EVENTS, decode
from rankshard.ledger.formats.entries import pointers_in
from rankshard.ledger.formats.held import Held
from rankshard.ledger.formats.rows import AMENDMENTS, split_key
from rankshard.model.events import StoredEvent, WriteAnswer
from rankshard.model.groups import by_grouping
from rankshard.model.season import Rules, Season
from rankshard.model.series.record import Series
from rankshard.v1.scores_pb2 import Action

# The rows that were written in one partition, by table. Bytes are given in hexadecimal.
Tables = defaultdict[str, list[Any]]
# Players' ids, and the column `standing` of their rows.
Standings = Iterable[tuple[str, bytes]]


class LedgerWitness:
    """It must see each season and series created, since other rows name them only by uid."""

    def __init__(self) -> None:
        self._seasons: dict[int, Season] = {}
        self._series: dict[int, Series] = {}

    def records(self, at: float, written: Iterable[tuple[str, Mapping[str, Any]]]) -> list[Record]:
        """Takes all the rows of one transaction, each with its table's name."""
        records: list[Record] = []
        parts = defaultdict[tuple[int, int], Tables](lambda: defaultdict(list))
        for table, row in written:
            if table == "series":
                self._series[row["series_uid"]] = json.decode(row["record"], type=Series)
            elif table == "seasons":
                season = json.decode(row["record"], type=Season)
                if season.uid not in self._seasons and not season.deleted:
                    window = season.window.starts_at, season.window.ends_at
                    records.append(Made(at, season.season_id, season.uid, *window))
                self._seasons[season.uid] = season
                parts[season.uid, AMENDMENTS][table].append(season)
            elif table == "heads":
                parts[row["season_uid"], row["part"]][table].append(row)
            else:
                parts[split_key(row["partition_key"])][table].append(row)
        for (uid, partition), tables in parts.items():
            if uid in self._series and tables["blocks"]:
                records.append(self._series_commit(at, uid, partition, parts))
            elif tables["blocks"] or tables["seasons"]:
                records.append(self._commit(at, uid, partition, tables))
        return records

    def rows(self, season_uid: int, own: Standings, in_series: Standings = ()) -> list[Row]:
        """What a series' row holds for a season is newer. An erasure's rows are left out."""
        rules, standings = self._seasons[season_uid].rules, dict(own)
        standings |= _held(in_series).get(season_uid, {})
        return [_row(rules, *each) for each in standings.items() if _is_a_player(each[0])]

    def _commit(self, at: float, uid: int, partition: int, tables: Tables) -> Commit:
        rules = self._seasons[uid].rules
        events = [_stored(rules, event, event.answer) for event in _events(tables)]
        if partition != AMENDMENTS:
            position, rows = tables["heads"][-1]["position"], self.rows(uid, _standings(tables))
            # An erasure brings the row up to date from the series' row, and then deletes it.
            is_erasure = any(each.write.action == "erase" for each in events)
            return Commit(at, uid, partition, position, events, [] if is_erasure else rows)
        if not tables["seasons"]:
            return Commit(at, uid, None, 0, events)
        season = tables["seasons"][-1]
        tiers = tuple(Tier(one.name, one.rank, one.percent, one.score) for one in season.tiers)
        return Commit(at, uid, None, season.revision, events, problem=season.problem, tiers=tiers)

    def _series_commit(
        self, at: float, uid: int, partition: int, parts: Mapping[tuple[int, int], Tables]
    ) -> SeriesCommit:
        series, journal = self._series[uid], parts[uid, partition]
        events = [
            {
                series.season_id(*answer.place or ()): _stored(series.rules, event, answer)
                for answer in event.answer.seasons
            }
            for event in _events(journal)
        ]
        commit, shared = (
            SeriesCommit(at, series.series_id, partition, events, {}, {}),
            _standings(journal),
        )
        for (season_uid, part), tables in parts.items():
            season = self._seasons.get(season_uid)
            is_own = season and season.in_series and season.in_series.series_uid == uid
            if season and is_own and part == partition:
                commit.rows[season.season_id] = self.rows(season_uid, _standings(tables), shared)
                for head in tables["heads"]:
                    commit.positions[season.season_id] = head["position"]
        return commit


def _is_a_player(player_id: str) -> bool:
    return player_id.isprintable() and not player_id.startswith(ALIAS_PREFIX)


def _bytes(digits: str) -> bytes:
    return bytes.fromhex(digits.removeprefix("\\x"))


def _standings(tables: Tables) -> Standings:
    return [(row["player_id"], _bytes(row["standing"])) for row in tables["players"]]


def _held(in_series: Standings) -> dict[int, dict[str, bytes]]:
    """By season, and then by player."""
    found = defaultdict[int, dict[str, bytes]](dict)
    if rows := dict(in_series):
        held, names = Held.decode(Blobs.of(list(rows.values()))), list(rows)
        periods, owners = np.nonzero(held.uids)
        uids = held.uids[periods, owners]
        standings = held.standings(periods, owners, uids).tolist()
        for uid, owner, standing in zip(uids.tolist(), owners.tolist(), standings, strict=True):
            found[uid][names[owner]] = standing
    return found


def _groups(rules: Rules, stored: str) -> Groups:
    return tuple(sorted(by_grouping(rules, stored).items()))


def _row(rules: Rules, player_id: str, stored: bytes) -> Row:
    standing = Standing.FromString(stored)
    score = standing.score if standing.HasField("score") else None
    tiebreaks = () if score is None else tuple(standing.tiebreaks)
    groups = _groups(rules, standing.groups)
    return Row(player_id, score, bool(standing.banned), tiebreaks, standing.metadata, groups)


def _events(tables: Tables) -> Iterator[StoredEvent]:
    """Those of the new blocks, in order. Each must be on a list that was written with it."""
    lists = [(row["player_id"], row["recent"]) for row in tables["players"]]
    lists += [(row["player_id"], row["entries"]) for row in tables["spills"]]
    owners = {pointer: name for name, own in lists for pointer in pointers_in(_bytes(own))}
    for row in sorted(tables["blocks"], key=lambda row: row["number"]):
        block, first = Block.FromString(_bytes(row["body"])), row["number"] * BLOCK_EVENTS
        for pointer in range(first, first + len(block.events)):
            event = decode(block, owners[pointer], pointer)
            if _is_a_player(owners[pointer]) or event.request.action == Action.ACTION_ERASE:
                yield event


def _stored(rules: Rules, event: StoredEvent, answer: WriteAnswer) -> Stored:
    sent = event.request
    action = Action.Name(sent.action).removeprefix("ACTION_").lower()
    version = sent.profile_version if action == "move" else sent.score_version
    rest = sent.completed_at, sent.region, sent.assumed_at, sent.tiebreaks, sent.metadata
    write = Write(sent.player_id, sent.event_id, action, sent.score, version, *rest)._replace(
        groups=_groups(rules, sent.groups),
        profile_version=None if action == "move" else sent.profile_version,
        voided=sent.voided_event_id,
    )
    result = Result(outcome_name(answer.outcome), answer.score_after)
    return Stored(write, result, event.received_at, answer.league)
