"""Gathers all that the plain decision needs to know of some requests' players."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from rankshard.ledger.catalog.records import to_json
from rankshard.ledger.drivers.database import Transaction
from rankshard.ledger.erasure.renaming import NOBODY, Renaming
from rankshard.ledger.formats import standings
from rankshard.ledger.formats.rows import AMENDMENTS, PlayerRow, split_key
from rankshard.ledger.players.events import events_at, find_rows, spots_with_ids
from rankshard.ledger.players.exclusions import Exclusion, Exclusions, find_tombstones
from rankshard.model.decision import Erased
from rankshard.model.events import StoredEvent, WriteRequest
from rankshard.model.season import Note, Season
from rankshard.model.standing import Standing
from rankshard.v1.scores_pb2 import ACTION_BAN, ACTION_UNBAN


@dataclass
class Dossier:
    """Of one partition. The fields with defaults are filled in by `look_up`."""

    season: Season
    key: int
    # A ban or an unban of an erased id is replaced by one of its stand-in.
    requests: list[WriteRequest]
    # Whether an erasure was made here in format 1.
    has_tombstones: bool
    rows: dict[str, PlayerRow] = field(default_factory=dict)
    earlier: list[StoredEvent] = field(default_factory=list)
    erased: dict[str, Erased] = field(default_factory=dict)

    def standings(self) -> dict[str, Standing]:
        decoded = map(standings.decode, self.rows.values())
        return {each.player_id: each for each in decoded if each}


async def look_up(transaction: Transaction, dossiers: Sequence[Dossier]) -> None:
    by_key = {each.key: each for each in dossiers}
    players = {(each.key, one.player_id) for each in dossiers for one in each.requests}
    for (key, player_id), row in (await find_rows(transaction, players)).items():
        by_key[key].rows[player_id] = row
    await _find_erased(transaction, dossiers)
    asked = [(each.rows[one.player_id], one) for each in dossiers for one in each.requests]
    spots = await spots_with_ids(transaction, asked)
    for spot, event in zip(spots, await events_at(transaction, spots), strict=True):
        by_key[spot[0]].earlier.append(event)


def _may_be_erased(row: PlayerRow) -> bool:
    """An erasure takes a row away, but it may not yet have reached the amendments."""
    return not row.standing or split_key(row.key)[1] == AMENDMENTS


async def _find_erased(transaction: Transaction, dossiers: Sequence[Dossier]) -> None:
    old = [(each, name) for each in dossiers if each.has_tombstones for name in each.rows]
    tombstones = await find_tombstones(transaction, [(at.season.uid, name, "") for at, name in old])
    unknown = {name for each in dossiers for name, row in each.rows.items() if _may_be_erased(row)}
    if not unknown and not tombstones:
        return
    exclusions = await Exclusions.read(transaction)
    excluded = await exclusions.find(unknown)
    if not excluded and not tombstones:
        return
    for dossier in dossiers:
        season = dossier.season
        for player_id, row in list(dossier.rows.items()):
            exclusion = excluded.get(player_id) if _may_be_erased(row) else None
            tombstone_at = tombstones.get((season.uid, player_id, ""), 0)
            if not exclusion and not tombstone_at:
                continue
            dossier.erased[player_id] = _erased(season, row, exclusion or Exclusion(), tombstone_at)
    await _find_bans(transaction, dossiers, exclusions)
    await _find_old_events(transaction, dossiers)


def _erased(season: Season, row: PlayerRow, exclusion: Exclusion, tombstone_at: int) -> Erased:
    is_out = exclusion.is_erased if exclusion.erased_at else bool(tombstone_at and not row.exists)
    erased_at = max(exclusion.erased_at, tombstone_at)
    erased = Erased(is_out, erased_at if erased_at > season.created_at else 0)
    if season.is_final or not (ban := exclusion.ban):
        return erased
    return replace(erased, is_banned=True, ban_note=to_json(Note(ban.reason)), ban_actor=ban.actor)


async def _find_bans(
    transaction: Transaction, dossiers: Sequence[Dossier], exclusions: Exclusions
) -> None:
    wanted = [(each.key, exclusions.stand_in(name)) for each in dossiers for name in each.erased]
    rows = await find_rows(transaction, wanted)
    for dossier in (each for each in dossiers if each.erased):
        for player_id, erased in dossier.erased.items():
            row = rows[dossier.key, exclusions.stand_in(player_id)]
            standing, dossier.rows[row.player_id] = standings.decode(row), row
            if standing:
                dossier.erased[player_id] = replace(erased, is_banned=bool(standing.banned))
        for number, request in enumerate(dossier.requests):
            is_out = (found := dossier.erased.get(request.player_id)) and found.is_out
            is_ban = request.action in (ACTION_BAN, ACTION_UNBAN)
            if is_out and is_ban and not dossier.season.is_final:
                renamed = Renaming(request.player_id, NOBODY).in_own_request(request)
                stand_in = exclusions.stand_in(request.player_id)
                dossier.requests[number] = replace(renamed, player_id=stand_in)


async def _find_old_events(transaction: Transaction, dossiers: Sequence[Dossier]) -> None:
    for dossier in (each for each in dossiers if each.has_tombstones and each.erased):
        theirs = [one for one in dossier.requests if one.player_id in dossier.erased]
        ids = [(dossier.season.uid, one.player_id, one.event_id) for one in theirs]
        old: dict[str, set[str]] = {}
        for _, player_id, event_id in await find_tombstones(transaction, ids):
            old.setdefault(player_id, set()).add(event_id)
        for player_id, own in old.items():
            erased = dossier.erased[player_id]
            dossier.erased[player_id] = replace(erased, old_event_ids=frozenset(own))
