"""Gathers all that the plain decision needs to know of some requests' players."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from rankshard.ledger.catalog.records import to_json
from rankshard.ledger.drivers.database import Transaction
from rankshard.ledger.erasure.renaming import NOBODY, Renaming
from rankshard.ledger.formats import standings
from rankshard.ledger.formats.rows import AMENDMENTS, PlayerRow, partition_key, split_key
from rankshard.ledger.players.events import events_at, find_rows, spots_with_ids
from rankshard.ledger.players.exclusions import Exclusion, Exclusions, find_tombstones
from rankshard.ledger.players.lists import EventList
from rankshard.ledger.series.holding import with_held
from rankshard.limits import MAX_REPLAYED_EVENTS
from rankshard.model.decision import Decision, Excluded, Occasion
from rankshard.model.events import StoredEvent, WriteRequest
from rankshard.model.season import InSeries, Note, Season
from rankshard.model.series.answers import is_misdirected, taking_ids
from rankshard.model.standing import Standing
from rankshard.v1.scores_pb2 import ACTION_BAN, ACTION_UNBAN, ACTION_VOID


@dataclass(eq=False)
class Dossier:
    """Of one partition. `look_up` fills in the fields from `rows` on."""

    season: Season
    key: int
    # A ban or an unban of an erased id is replaced by one of its stand-in.
    requests: list[WriteRequest]
    # Whether an erasure was made here in format 1.
    has_tombstones: bool
    # In a series: the request ids of actions that were sent to it, or to an alias.
    wandering_ids: set[str] = field(default_factory=set)
    rows: dict[str, PlayerRow] = field(default_factory=dict)
    # The rows that list their events: the same, or else those of the season's series.
    lists: dict[str, PlayerRow] = field(default_factory=dict)
    earlier: list[StoredEvent] = field(default_factory=list)
    erased: dict[str, Excluded] = field(default_factory=dict)
    pasts: dict[str, list[StoredEvent]] = field(default_factory=dict)

    @property
    def in_series(self) -> InSeries | None:
        """A season's amendments are its own."""
        return self.season.in_series if split_key(self.key)[1] != AMENDMENTS else None

    @property
    def key_of_lists(self) -> int:
        own = self.in_series
        return partition_key(own.series_uid, split_key(self.key)[1]) if own else self.key

    def standings(self) -> dict[str, Standing]:
        decoded = map(standings.decode, self.rows.values())
        return {each.player_id: each for each in decoded if each}

    def decision(self, occasion: Occasion) -> Decision:
        decision = Decision(occasion, self.standings(), self.erased, pasts=self.pasts)
        decision.remember(self.earlier)
        return decision


async def look_up(transaction: Transaction, dossiers: Sequence[Dossier]) -> None:
    await _find_rows(
        transaction, {each: {one.player_id for one in each.requests} for each in dossiers}
    )
    await _find_erased(transaction, dossiers)
    await _find_earlier(transaction, dossiers)
    for dossier in dossiers:
        await _find_pasts(transaction, dossier)


async def _find_pasts(transaction: Transaction, dossier: Dossier) -> None:
    """The voids of one call share the limit. Those that are past it find nothing."""
    rooms = defaultdict[str, int](lambda: MAX_REPLAYED_EVENTS)
    for void in (each for each in dossier.requests if each.action == ACTION_VOID):
        if (room := rooms[void.event_id]) > 0:
            own = EventList(dossier.season, dossier.lists[void.player_id])
            past = await own.page(transaction, room + 1)
            rooms[void.event_id] -= len(past)
            if len(past) <= room:
                dossier.pasts[void.player_id] = past


async def _find_rows(transaction: Transaction, wanted: Mapping[Dossier, Collection[str]]) -> None:
    keys = {dossier: (dossier.key, dossier.key_of_lists) for dossier in wanted}
    players = [
        (key, name) for at, names in wanted.items() for key in set(keys[at]) for name in names
    ]
    found = await find_rows(transaction, players)
    for dossier, names in wanted.items():
        rows, lists = ([found[key, name] for name in names] for key in keys[dossier])
        if names and dossier.in_series:
            rows = with_held(dossier.season, rows, lists)
        dossier.rows.update(zip(names, rows, strict=True))
        dossier.lists.update(zip(names, lists, strict=True))


async def _find_earlier(transaction: Transaction, dossiers: Sequence[Dossier]) -> None:
    asked = [(each.lists[one.player_id], one) for each in dossiers for one in each.requests]
    spots = await spots_with_ids(transaction, asked)
    by_key = defaultdict[int, list[StoredEvent]](list)
    for spot, event in zip(spots, await events_at(transaction, spots), strict=True):
        by_key[spot[0]].append(event)
    for dossier in dossiers:
        dossier.earlier = by_key[dossier.key_of_lists]
        if own := dossier.in_series:
            known = taking_ids(dossier.earlier, own.place, dossier.wandering_ids)
            # One with no uid stands for all the seasons that are gone, so no event is new to it.
            sent = set(dossier.requests if known and dossier.season.uid else ())
            dossier.earlier = [one for one in known if not is_misdirected(one, own.place, sent)]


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


def _erased(season: Season, row: PlayerRow, exclusion: Exclusion, tombstone_at: int) -> Excluded:
    is_out = exclusion.is_erased if exclusion.erased_at else bool(tombstone_at and not row.exists)
    erased_at = max(exclusion.erased_at, tombstone_at)
    erased = Excluded(is_out, erased_at if erased_at > season.created_at else 0)
    if season.is_final or not (ban := exclusion.ban):
        return erased
    return replace(erased, is_banned=True, ban_note=to_json(Note(ban.reason)), ban_actor=ban.actor)


async def _find_bans(
    transaction: Transaction, dossiers: Sequence[Dossier], exclusions: Exclusions
) -> None:
    await _find_rows(
        transaction, {each: list(map(exclusions.stand_in, each.erased)) for each in dossiers}
    )
    for dossier in (each for each in dossiers if each.erased):
        for player_id, erased in dossier.erased.items():
            standing = standings.decode(dossier.rows[exclusions.stand_in(player_id)])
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
