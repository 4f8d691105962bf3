"""The boards that the leader has: every live season, and the revisions that are being read."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from rankshard.control.store import ControlStore, Stored
from rankshard.errors import Unavailable
from rankshard.ledger.catalog.mirror import Catalog
from rankshard.model.manifest import Heartbeat, Piece, board_name, decode_manifest, parse_board_name
from rankshard.model.season import Season
from rankshard.runtime.tasks import clock
from rankshard_coordinator import tuning
from rankshard_coordinator.builds.builder import Builder
from rankshard_coordinator.epochs.board import Board
from rankshard_coordinator.term import Term


@dataclass
class Loaded:
    board: Board
    builder: Builder
    # When it was last live or asked for. A revision is unloaded once that is long ago.
    needed_at: float
    # A revision that an earlier leader left is not worth loading again until a reader asks.
    was_asked_for: bool = False


@dataclass(eq=False)
class Boards:
    _term: Term
    _control: ControlStore
    _catalog: Catalog
    _idle_seconds: float
    _new_builder: Callable[[Season, int], Builder]

    def __post_init__(self) -> None:
        # By season uid and earlier revision.
        self._loaded: dict[tuple[int, int], Loaded] = {}
        # The `as_of` of each board that is unloaded, but whose manifest is still published.
        self.to_withdraw: dict[str, int] = {}
        self._catalog.in_use = lambda: (uid for uid, _ in self._loaded)

    def __iter__(self) -> Iterator[Loaded]:
        return iter(self._loaded.values())

    def newest(self, season_uid: int) -> Board | None:
        loaded = self._loaded.get((season_uid, 0))
        return loaded.board if loaded else None

    def builders_of(self, season_uids: Collection[int]) -> list[Builder]:
        return [each.builder for each in self if each.board.season_uid in season_uids]

    def pieces(self) -> list[Piece]:
        manifests = filter(None, (each.board.manifest for each in self))
        return [piece for manifest in manifests for piece in manifest.pieces]

    def take_over(self, published: Iterable[Stored], heartbeat: Heartbeat) -> None:
        for stored in published:
            uid, revision = parse_board_name(stored.board)
            if season := self._catalog.by_uid.get(uid):
                board = self._add(season, revision).board
                board.take_over(decode_manifest(stored.body), heartbeat.as_of_board(board.name))
            else:
                self.to_withdraw[stored.board] = heartbeat.as_of_board(stored.board)

    def load_live_seasons(self) -> None:
        """Also any revision that has lost a piece while it is being read."""
        now = clock()
        for uid, season in self._catalog.unsettled.items():
            is_missing = not season.is_final and (uid, 0) not in self._loaded
            if is_missing and board_name(uid) not in self.to_withdraw:
                self._add(season, 0)
        for (uid, _), loaded in self._loaded.items():
            if known := self._catalog.by_uid.get(uid):
                loaded.needed_at = loaded.needed_at if known.is_final else now
                if loaded.was_asked_for or not known.is_final:
                    loaded.builder.load_if_needed()

    def want(self, season: Season, earlier_revision: int = 0) -> Builder:
        """Loads a board, or keeps it loaded."""
        if board_name(season.uid, earlier_revision) in self.to_withdraw:
            raise Unavailable(f"season {season.season_id} is being unloaded; ask again")
        key = season.uid, earlier_revision
        loaded = self._loaded.get(key) or self._add(season, earlier_revision)
        loaded.needed_at, loaded.was_asked_for = clock(), True
        loaded.builder.load_if_needed()
        return loaded.builder

    async def unload(self) -> None:
        for key, loaded in list(self._loaded.items()):
            if not self._is_needed(loaded):
                self.to_withdraw[loaded.board.name] = loaded.board.as_of
                del self._loaded[key]
                await loaded.builder.cancel()
                await loaded.board.retire()
        if names := sorted(self.to_withdraw):
            await self._control.withdraw(self._term.claim, names)
            for name in names:
                del self.to_withdraw[name]
        await self.rest()

    async def rest(self) -> None:
        """For a loop that has visited every board."""
        seconds = len(self._loaded) * tuning.REST_SECONDS_PER_BOARD
        await asyncio.sleep(min(seconds, tuning.LONGEST_REST_SECONDS))

    def _is_needed(self, loaded: Loaded) -> bool:
        board, season = loaded.board, self._catalog.by_uid.get(loaded.board.season_uid)
        if not season or board.earlier_revision > season.revision:
            return False
        if not season.is_final:
            return True
        is_in_use = board.is_pinned or clock() - loaded.needed_at <= self._idle_seconds
        return is_in_use and (loaded.was_asked_for or not board.why_load())

    def _add(self, season: Season, earlier_revision: int) -> Loaded:
        builder = self._new_builder(season, earlier_revision)
        self._loaded[season.uid, earlier_revision] = Loaded(builder.board, builder, clock())
        return self._loaded[season.uid, earlier_revision]
