"""The leader's loops: they watch the ledger and the shards, and set each board to work."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from rankshard.control.store import Cursor, LeadershipLost, Member
from rankshard.errors import LedgerUnavailable, Unavailable
from rankshard.ledger.outbox import Marks
from rankshard.manifest import (
    Heartbeat,
    Piece,
    board_name,
    bounded,
    decode_heartbeat,
    decode_manifest,
    encode,
    parse_board_name,
)
from rankshard.process import until_stopped
from rankshard.season import Season
from rankshard.tasks import clock, repeat
from rankshard_coordinator.board import Board
from rankshard_coordinator.builder import Builder
from rankshard_coordinator.close import close, is_due_to_close
from rankshard_coordinator.erase import erase
from rankshard_coordinator.jobs import Jobs, Step, attempt
from rankshard_coordinator.placement import Placement
from rankshard_coordinator.succession import Succession
from rankshard_coordinator.term import Term

# How often every head is compared, which shows a restored ledger even for idle seasons.
ALL_HEADS_SECONDS = 4.0
# A database that is slower than this does not hold up the seasons in the others.
HEADS_PATIENCE_SECONDS = 2.0
MEMBERS_SECONDS = 0.25
SETTLE_SECONDS = 1.0
COMPACT_SECONDS = 15.0
REST_SECONDS_PER_BOARD = 0.0004
LONGEST_REST_SECONDS = 4.0
# How many of each may be under way at once.
MOVES = 200
CLOSES = 16
ERASURES = 8
UPDATES = 4
_EVERYTHING = 2**62


@dataclass
class Loaded:
    board: Board
    builder: Builder
    # These two matter once the season is FINAL.
    read_at: float
    is_wanted: bool = False


class Leader:
    def __init__(self, term: Term) -> None:
        self.term = term
        self.loaded: dict[str, Loaded] = {}
        self.as_of = 0
        self._loop_troubles: dict[str, str] = {}
        self._closes = Jobs(term, CLOSES)
        self._erasures = Jobs(term, ERASURES)
        self._updates = Jobs(term, UPDATES)
        self._succession = Succession()
        self._newest: dict[int, Loaded] = {}
        self._to_withdraw: set[str] = set()
        self._settling: set[int] = set()
        self._to_trim: dict[int, Marks] = {}
        self._all_heads_due: defaultdict[int, float] = defaultdict(float)
        self._revisions: deque[tuple[float, int]] = deque()
        self._cursor = Cursor()
        self._heartbeats: asyncio.Queue[Heartbeat] = asyncio.Queue(1)

    @property
    def troubles(self) -> dict[str, str]:
        """What is failing, by the name of the loop or the job."""
        jobs = self._closes.troubles | self._erasures.troubles | self._updates.troubles
        return self._succession.troubles(self.term.catalog.now()) | self._loop_troubles | jobs

    async def adopt(self) -> None:
        """Takes over what earlier leaders published."""
        term = self.term
        await term.catalog.refresh()
        changes = await term.control.changes(self._cursor)
        self._cursor = changes.cursor
        self._update_members(changes.members)
        heartbeat = decode_heartbeat(changes.heartbeat)
        self._succession = Succession.after(heartbeat, term.catalog.read_at)
        for stored in changes.manifests:
            uid, revision = parse_board_name(stored.board)
            if season := term.catalog.by_uid.get(uid):
                board = self._add(Board(term, season, revision, decode_manifest(stored.body))).board
                board.as_of = max(board.as_of, heartbeat.as_of_board(board.name))
            else:
                self._to_withdraw.add(stored.board)

    async def run(self) -> None:
        epoch_seconds = self.term.settings.epoch_seconds
        loops = {
            "reading the ledger": (self._tick, epoch_seconds),
            "the heartbeat": (self._beat, 0.0),
            "trimming the outbox": (self._trim, 2 * epoch_seconds),
            "listing the shards": (self._list_members, MEMBERS_SECONDS),
            "placing pieces": (self._place, min(SETTLE_SECONDS, 2 * epoch_seconds)),
            "unloading boards": (self._unload, epoch_seconds),
            "erasing and deleting": (self._remove, epoch_seconds),
            "compacting the control store": (self._compact, COMPACT_SECONDS),
        }
        try:
            await until_stopped(
                self.term.ended,
                *(
                    repeat(
                        name, partial(attempt, self.term, self._loop_troubles, name, step), seconds
                    )
                    for name, (step, seconds) in loops.items()
                ),
            )
        finally:
            self.term.ended.set()
            await self.term.background.stop()

    def want(self, season: Season, earlier_revision: int = 0) -> Loaded:
        """Loads a board, or keeps it loaded."""
        name = board_name(season.uid, earlier_revision)
        if name in self._to_withdraw:
            raise Unavailable(f"season {season.season_id} is being unloaded; ask again")
        loaded = self.loaded.get(name) or self._add(
            Board(self.term, season, earlier_revision, None)
        )
        loaded.read_at, loaded.is_wanted = clock(), True
        loaded.builder.load_if_needed()
        return loaded

    def pieces(self) -> Iterator[Piece]:
        for loaded in self.loaded.values():
            if loaded.board.manifest:
                yield from loaded.board.manifest.pieces

    def _add(self, board: Board) -> Loaded:
        self.loaded[board.name] = loaded = Loaded(board, Builder(board), clock())
        if not board.earlier_revision:
            self._newest[board.season.uid] = loaded
        return loaded

    async def _tick(self) -> None:
        catalog = self.term.catalog
        await catalog.refresh()
        read_at, started = catalog.read_at, clock()
        numbers = range(len(self.term.ledger.databases))
        found = await asyncio.gather(*map(self._read_heads, numbers), return_exceptions=True)
        by_database = {n: marks for n, marks in enumerate(found) if isinstance(marks, dict)}
        readable = set(by_database)
        heads: Marks = defaultdict(dict)
        for marks in by_database.values():
            for uid, own in marks.items():
                heads[uid] |= own

        for uid in catalog.by_uid.keys() - self._newest.keys():
            if not catalog.by_uid[uid].revision and board_name(uid) not in self._to_withdraw:
                self._add(Board(self.term, catalog.by_uid[uid], 0, None))
        behind, closes, updates = {}, dict[str, Step](), dict[str, Step]()
        for name, loaded in self.loaded.items():
            board = loaded.board
            if not (season := catalog.by_uid.get(board.season_uid)):
                continue
            if len(readable) < len(numbers) and not season.revision:
                board.is_behind |= not readable.issuperset(season.databases)
            board.observe(season, heads.get(season.uid), read_at)
            # One that is being built too: its first manifest may be older than this heartbeat.
            if board.as_of < read_at:
                behind[name] = board.as_of
            if not season.revision:
                loaded.read_at = started
            if is_due_to_close(season, read_at):
                closes[f"closing {board.label}"] = partial(close, board)
            if season.has_unspread_window:
                spread = partial(self.term.ledger.seasons.spread_window, season.uid)
                updates[f"updating {board.label}"] = spread
            if loaded.is_wanted or not season.revision:
                loaded.builder.load_if_needed()
        self._closes.keep_up(closes)
        self._updates.keep_up(updates)
        self.as_of = read_at
        if self._heartbeats.full():
            self._heartbeats.get_nowait()
        self._heartbeats.put_nowait(bounded(Heartbeat(read_at, behind, *self._succession)))
        for error in found:
            if isinstance(error, BaseException):
                raise error

    async def _read_heads(self, number: int) -> Marks:
        everything = clock() >= self._all_heads_due[number]
        due, self._all_heads_due[number] = self._all_heads_due[number], 0.0
        try:
            async with asyncio.timeout(HEADS_PATIENCE_SECONDS if number else None):
                marks = await self.term.ledger.outbox.marks(number, everything=everything)
        except TimeoutError:
            raise LedgerUnavailable(f"ledger database {number + 1} is slow") from None
        self._all_heads_due[number] = clock() + ALL_HEADS_SECONDS if everything else due
        if not everything:
            self._to_trim[number] = marks
        return marks

    async def _beat(self) -> None:
        heartbeat = await self._heartbeats.get()
        await self.term.control.beat(self.term.claim, encode(heartbeat))

    async def _trim(self) -> None:
        while self._to_trim:
            number, marks = self._to_trim.popitem()
            positions = []
            for uid, heads in marks.items():
                season, loaded = self.term.catalog.by_uid.get(uid), self._newest.get(uid)
                for partition, head in heads.items():
                    if season and season.revision:
                        positions.append((uid, partition, _EVERYTHING))
                    elif loaded and (position := loaded.board.trim_position(partition, head)):
                        positions.append((uid, partition, position))
            if positions:
                await self.term.ledger.outbox.trim(number, positions)

    async def _list_members(self) -> None:
        self._update_members(await self.term.control.members())

    def _update_members(self, members: list[Member]) -> None:
        generation = self.term.shards.generation
        self.term.shards.update(members)
        if self.term.shards.generation != generation:
            self._survey()

    def _survey(self) -> None:
        self.term.placement = Placement(
            self.term.settings, self.term.shards.reachable, self.pieces()
        )

    async def _place(self) -> None:
        shards = self.term.shards
        for member, request in shards.settlements(list(self.pieces())):
            if member.incarnation not in self._settling:
                self._settling.add(member.incarnation)
                settling = self.term.background.start(shards.settle(member, request))
                settling.add_done_callback(partial(self._settled, member.incarnation))
        if not shards.are_steady:
            return
        self._survey()
        # Loads are known only while nothing is on its way.
        is_quiet = not any(loaded.builder.doing for loaded in self.loaded.values())
        moves = MOVES if is_quiet and self.term.placement.is_uneven else 0
        for loaded in self.loaded.values():
            moves -= loaded.builder.reshape_if_needed(may_move=moves > 0)
        await self._rest()

    async def _rest(self) -> None:
        """A loop that visits every board comes round less often when there are thousands."""
        await asyncio.sleep(min(len(self.loaded) * REST_SECONDS_PER_BOARD, LONGEST_REST_SECONDS))

    def _settled(self, incarnation: int, task: asyncio.Task[None]) -> None:
        self._settling.discard(incarnation)
        if not task.cancelled() and isinstance(error := task.exception(), LeadershipLost):
            self.term.end(str(error))

    async def _unload(self) -> None:
        catalog, now = self.term.catalog, clock()
        for name, loaded in list(self.loaded.items()):
            board = loaded.board
            season = catalog.by_uid.get(board.season.uid)
            if season and not season.revision and not board.earlier_revision:
                continue
            is_idle = now - loaded.read_at > self.term.settings.idle_seconds and not board.is_pinned
            is_unwanted = board.why_rebuild() and not loaded.is_wanted
            if (
                season
                and board.earlier_revision <= season.revision
                and not is_idle
                and not is_unwanted
            ):
                continue
            self._to_withdraw.add(name)
            del self.loaded[name]
            if not board.earlier_revision:
                del self._newest[board.season.uid]
            await loaded.builder.cancel()
            await board.retire()
        if names := sorted(self._to_withdraw):
            await self.term.control.withdraw(self.term.claim, names)
            self._to_withdraw.difference_update(names)
        await self._rest()

    async def _remove(self) -> None:
        ledger, catalog = self.term.ledger, self.term.catalog
        if erasures := await ledger.erasures.to_do():
            await catalog.refresh()
        # First, since a deleted season may hold a player who is to be erased.
        for season in list(catalog.unpurged.values()):
            await ledger.seasons.purge(season)
        self._erasures.keep_up(
            {
                f"erasure {each.request[:12]}": partial(erase, self.term, each, self._boards_of)
                for each in erasures
            }
        )

    def _boards_of(self, season_uid: int) -> list[Board]:
        return [each.board for each in self.loaded.values() if each.board.season.uid == season_uid]

    async def _compact(self) -> None:
        term = self.term
        self._cursor = (await term.control.changes(self._cursor)).cursor
        self._revisions.append((clock(), self._cursor.revision))
        while self._revisions and clock() - self._revisions[0][0] > term.settings.history_seconds:
            await term.control.compact(term.claim, self._revisions.popleft()[1])
