"""Chooses the one version that a read is answered from, and says how fresh it is."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from google.protobuf.timestamp_pb2 import Timestamp

from rankshard.columns import Keys
from rankshard.errors import (
    DeadlineExceeded,
    FailedPrecondition,
    InvalidArgument,
    LedgerUnavailable,
    RevisionNotFound,
    SeasonNotFinal,
    TooStale,
    Unavailable,
    VersionExpired,
)
from rankshard.limits import STALE_AFTER_SECONDS
from rankshard.manifest import Manifest, board_name
from rankshard.queries import NotHeld
from rankshard.reader import BoardReader
from rankshard.season import SECOND, Season
from rankshard.v1.leaderboard_pb2 import GetRankResponse
from rankshard_gateway import tokens
from rankshard_gateway.call import Call
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.messages import microseconds
from rankshard_gateway.own_writes import OwnWrites
from rankshard_gateway.recent import Once
from rankshard_gateway.tokens import WriteToken

Reply = TypeVar("Reply")

# How long a read waits for a board that is being loaded, before the caller is told to try again.
LOAD_WAIT_SECONDS = 10.0
# How long a waiting read lets the ledger take to say whether it still has a write.
LEDGER_PATIENCE_SECONDS = 0.5
_STALE_AFTER = STALE_AFTER_SECONDS * SECOND
# A choice is made again this often, since that also tells the leader which boards are read.
_USUAL_FOR = SECOND // 10


@dataclass(slots=True)
class Choice:
    """Fields 1 to 6 of a read request."""

    season: Season
    view: int = 0
    version: int = 0
    revision: int = 0
    after: WriteToken | None = None
    max_staleness: int | None = None
    # For a read that goes on from an earlier one.
    rewrites: int | None = None


@dataclass(slots=True)
class Reading:
    season: Season
    reader: BoardReader
    view: int
    as_of: int
    is_stale: bool
    is_newest: bool
    # Fields 1 to 6 of a response.
    header: bytes = field(init=False)
    # Names the version and the view.
    key: tuple[int, int, int] = field(init=False)

    def __post_init__(self) -> None:
        manifest = self.reader.manifest
        self.key = manifest.season_uid, manifest.version, self.view
        self.header = GetRankResponse(
            leaderboard_version=manifest.leaderboard_version,
            state=manifest.state,
            revision=manifest.revision,
            total=self.total,
            as_of=Timestamp(seconds=self.as_of // SECOND, nanos=self.as_of % SECOND * 1_000),
            stale=self.is_stale,
        ).SerializeToString()

    @property
    def total(self) -> int:
        return self.reader.manifest.totals[self.view]

    def describe(self, response: Any) -> None:
        response.MergeFromString(self.header)


class _Newest(NamedTuple):
    # As it is once the wait is over.
    season: Season
    # The earlier revision that the board is, or 0.
    earlier: int
    reader: BoardReader
    as_of: int


class UsualReadings:
    """The newest version of each view that is being read, until anything that it rests on moves."""

    def __init__(self, cluster: Cluster) -> None:
        self._catalog = cluster.catalog
        self._manifests = cluster.manifests
        self._adoptions = 0
        # By season id and region, with the ledger's time at which each must be chosen again.
        self._kept: dict[tuple[str, str], tuple[Reading, int]] = {}

    def get(self, season_id: str, region: str) -> Reading | None:
        kept = self._kept.get((season_id, region))
        if not kept or self._adoptions != self._manifests.adoptions:
            return None
        reading, until = kept
        is_same_season = self._catalog.by_id.get(season_id) is reading.season
        return reading if is_same_season and self._catalog.now() <= until else None

    def keep(self, region: str, reading: Reading) -> None:
        if self._adoptions != self._manifests.adoptions:
            self._adoptions, self._kept = self._manifests.adoptions, {}
        until = self._catalog.now() + _USUAL_FOR
        if not (reading.is_stale or reading.reader.manifest.revision):
            until = min(until, reading.as_of + _STALE_AFTER)
        self._kept[reading.season.season_id, region] = reading, until


class Readings:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._manifests = cluster.manifests
        self._usual = UsualReadings(cluster)
        self._aliases: Once[Keys] = Once(cluster.background)
        self._own_writes = OwnWrites(cluster.ledger.lineage)

    async def choice(self, request: Any, region: str = "") -> Choice:
        choice = Choice(
            await self._cluster.season(request.season_id), 0, request.version, request.revision
        )
        if choice.version < 0 or choice.revision < 0:
            raise InvalidArgument("version and revision cannot be negative")
        if request.HasField("max_staleness"):
            choice.max_staleness = microseconds(request.max_staleness, "max_staleness")
            if choice.max_staleness < 0:
                raise InvalidArgument("max_staleness cannot be negative")
        if request.after:
            choice.after = tokens.decode(WriteToken, request.after, "after")
            await self.check_season(choice, choice.after.season_uid, "after")
        if region:
            if region not in choice.season.rules.regions:
                raise InvalidArgument(f"season {request.season_id} has no region {region[:128]!r}")
            choice.view = choice.season.rules.regions.index(region) + 1
        return choice

    async def check_season(self, choice: Choice, season_uid: int, what: str) -> None:
        if choice.season.uid != season_uid:
            choice.season = await self._cluster.season(choice.season.season_id, fresh=True)
        if choice.season.uid != season_uid:
            raise InvalidArgument(f"{what} is from another season, or one that has been deleted")

    async def pin(
        self, choice: Choice, token: tokens.PageToken | tokens.ExportToken, what: str
    ) -> None:
        """A token's version and view take the place of the request's."""
        await self.check_season(choice, token.season_uid, what)
        if token.view > len(choice.season.rules.regions) or choice.view not in (0, token.view):
            raise InvalidArgument(f"{what} is for another region")
        if token.version and choice.version not in (0, token.version):
            raise InvalidArgument(f"{what} is for another version")
        choice.view, choice.version = token.view, token.version
        choice.rewrites = token.rewrites if token.version else None

    async def answer(
        self, request: Any, region: str, call: Call, answer: Callable[[Reading], Awaitable[Reply]]
    ) -> Reply:
        """A request that names no version gets what the last such request got, if that holds."""
        is_usual = not (
            request.version
            or request.revision
            or request.after
            or request.HasField("max_staleness")
        )
        if is_usual and (reading := self._usual.get(request.season_id, region)):
            return await self._answer(Choice(reading.season, reading.view), reading, call, answer)
        choice = await self.choice(request, region)
        adoptions = self._manifests.adoptions
        reading = await self.open(choice, call)
        if is_usual and adoptions == self._manifests.adoptions:
            self._usual.keep(region, reading)
        return await self._answer(choice, reading, call, answer)

    async def read(
        self, choice: Choice, call: Call, answer: Callable[[Reading], Awaitable[Reply]]
    ) -> Reply:
        return await self._answer(choice, await self.open(choice, call), call, answer)

    async def _answer(
        self,
        choice: Choice,
        reading: Reading,
        call: Call,
        answer: Callable[[Reading], Awaitable[Reply]],
    ) -> Reply:
        try:
            return await answer(reading)
        except Unavailable as error:
            manifest = reading.reader.manifest
            if not reading.is_newest and isinstance(error, NotHeld):
                raise _expired(manifest.version) from None
            if manifest.revision:
                earlier = manifest.revision if manifest.revision < reading.season.revision else 0
                self._cluster.keep_loaded(manifest.season_uid, earlier, is_missing=True)
            # The pieces may have moved while this read was on its way.
            again = await self.open(choice, call)
            if again.reader is not reading.reader:
                return await answer(again)
            if reading.is_newest or not self._manifests.has_lost_a_piece(manifest):
                raise
            raise _expired(manifest.version) from None

    async def open(self, choice: Choice, call: Call) -> Reading:
        cluster = self._cluster
        season = cluster.catalog.by_uid.get(choice.season.uid, choice.season)
        newest = self._manifests.newest.get(board_name(season.uid))
        known = newest.manifest.leaderboard_version if newest else 0
        if season.revision:
            known = season.version_of(season.revision)
        is_final_here = bool(newest and newest.manifest.revision > season.revision)
        if choice.revision > season.revision or (choice.version and is_final_here):
            season = await cluster.season(season.season_id, fresh=True)
        elif choice.version > known:
            # Another gateway may be ahead of this one.
            await self._manifests.refresh()
            newest = self._manifests.newest.get(board_name(season.uid))
            if not newest or newest.manifest.revision or choice.version > newest.manifest.version:
                season = await cluster.season(season.season_id, fresh=True)

        season, earlier, newest, as_of = await self._newest(season, choice, call)
        reader, board = newest, board_name(season.uid, earlier)
        lag = 0 if newest.manifest.revision else cluster.catalog.now() - as_of
        if choice.max_staleness is not None and lag > choice.max_staleness:
            raise TooStale(f"season {season.season_id} is {lag / SECOND:.1f} s behind")
        if choice.version and choice.version != newest.manifest.leaderboard_version:
            reader = await self._older(board, newest.manifest, choice.version)
            as_of = reader.manifest.as_of
        elif earlier:
            as_of = newest.manifest.as_of
        if choice.rewrites not in (None, reader.manifest.rewrites):
            raise VersionExpired("a player has been erased since the last page; start again")
        is_waited_for = reader is newest and not earlier
        if not is_waited_for and not await self._has_write(season, reader, choice):
            await self._check_write_kept(season, choice)
            raise FailedPrecondition("the version asked for is older than the write in `after`")
        if reader.manifest.rewrites and not len(reader.aliases):
            load, key = cluster.ledger.revisions.aliases, (season.uid, reader.manifest.rewrites)
            reader.aliases = await self._aliases.get(key, 0, load, season.uid)
        return Reading(season, reader, choice.view, as_of, lag > _STALE_AFTER, reader is newest)

    async def _newest(self, season: Season, choice: Choice, call: Call) -> _Newest:
        """Waits for the board to be loaded, and to have the write or the revision asked for."""
        cluster, rounds = self._cluster, 0
        give_up_at_seconds_left = max(0.0, call.seconds_left - LOAD_WAIT_SECONDS)
        while True:
            revision = _revision_of(season, choice)
            earlier = revision if revision < season.revision else 0
            board = board_name(season.uid, earlier)
            reader, problem = self._manifests.newest.get(board), ""
            if season.revision or not reader:
                problem = cluster.keep_loaded(season.uid, earlier, is_missing=not reader)
            # Taken now, since a later heartbeat may speak of a later manifest.
            as_of = self._manifests.as_of(board, reader) if reader else 0
            lacks_write = (
                reader and not earlier and not await self._has_write(season, reader, choice)
            )
            if reader and not lacks_write and self._will_do(season, reader.manifest, choice):
                return _Newest(season, earlier, reader, as_of)
            if reader and 0 < revision < reader.manifest.revision:
                # A later revision has just been made, or else a restore has undone it.
                await cluster.catalog.refresh()
            left = call.seconds_left - (0.0 if lacks_write else give_up_at_seconds_left)
            # A write is most often in the next version, so the ledger is spared until then.
            is_safe = (rounds or left <= 0) and await self._check_write_kept(season, choice)
            if left <= 0 and lacks_write:
                safe = "is safe, but " if is_safe else ""
                raise DeadlineExceeded(f"the write in `after` {safe}is not yet published")
            if left <= 0:
                raise Unavailable(f"season {season.season_id} is not loaded yet. {problem}".strip())
            is_same = self._manifests.newest.get(board) is reader
            if is_same and cluster.catalog.by_uid.get(season.uid, season) == season:
                await self._manifests.wait(board, min(left, 0.5))
            if season.uid not in cluster.catalog.by_uid:
                await cluster.season(season.season_id)
                raise Unavailable(f"season {season.season_id} has been replaced")
            season, rounds = cluster.catalog.by_uid[season.uid], rounds + 1

    def _will_do(self, season: Season, manifest: Manifest, choice: Choice) -> bool:
        if revision := _revision_of(season, choice):
            return manifest.revision == revision
        # The ledger has a revision that the leader, if there is one, is about to publish.
        is_due = manifest.revision < season.revision and not choice.version
        has_leader = self._cluster.catalog.now() - self._manifests.heartbeat.as_of < _STALE_AFTER
        return not (is_due and has_leader)

    def _has_write(self, season: Season, reader: BoardReader, choice: Choice) -> Awaitable[bool]:
        return self._own_writes.is_in(season, reader.manifest, choice.after)

    async def _check_write_kept(self, season: Season, choice: Choice) -> bool:
        """Raises if the write in `after` is gone. False if that cannot be known."""
        with suppress(LedgerUnavailable, TimeoutError):
            if choice.after:
                async with asyncio.timeout(LEDGER_PATIENCE_SECONDS):
                    await self._own_writes.check_kept(season, choice.after)
                return True
        return False

    async def _older(self, board: str, newest: Manifest, version: int) -> BoardReader:
        is_served = newest.oldest_version <= version < newest.version
        reader = await self._manifests.at(board, version) if is_served else None
        if not reader or reader.manifest.revision or reader.manifest.rewrites != newest.rewrites:
            raise _expired(version)
        return reader


def _revision_of(season: Season, choice: Choice) -> int:
    """The revision that the choice names by number or by version, or 0."""
    by_version = choice.version - season.final_version + 1
    if not season.revision or not 1 <= by_version <= season.revision:
        by_version = 0
    if not choice.revision:
        return by_version
    if not season.revision:
        raise SeasonNotFinal(f"season {season.season_id} is not FINAL, so it has no revision yet")
    if choice.revision > season.revision:
        raise RevisionNotFound(f"season {season.season_id} has revisions 1 to {season.revision}")
    if choice.version and by_version != choice.revision:
        raise InvalidArgument("version and revision name different boards")
    return choice.revision


def _expired(version: int) -> VersionExpired:
    return VersionExpired(f"version {version} is no longer kept, or was never published")
