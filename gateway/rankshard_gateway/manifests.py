"""The gateway's copy of what is published. It never goes back, and outlasts the control store."""

from weakref import WeakValueDictionary

from cachetools import TTLCache

from rankshard.batching import Batcher
from rankshard.control.store import Changes, ControlStore, Cursor, LeaderRecord
from rankshard.failpoints import Failpoint
from rankshard.ledger.catalog.mirror import Catalog
from rankshard.model.manifest import (
    Heartbeat,
    Manifest,
    board_name,
    decode_heartbeat,
    decode_manifest,
    parse_board_name,
)
from rankshard.read.queries import Queries
from rankshard.read.reader import BoardReader
from rankshard.runtime.tasks import Signal, clock
from rankshard_gateway import tuning


class Manifests:
    def __init__(self, control: ControlStore, queries: Queries, catalog: Catalog) -> None:
        self._control = control
        self._queries = queries
        self._catalog = catalog
        self.newest: dict[str, BoardReader] = {}
        self.leader: LeaderRecord | None = None
        self.heartbeat = Heartbeat()
        # How often the store has been read. Nothing here changes in between.
        self.adoptions = 0
        self._cursor = Cursor()
        self._shards: set[int] = set()
        # Boards whose manifest here is not the store's, which has been wiped or restored. The
        # heartbeat does not speak for them.
        self._orphans: dict[str, int] = {}
        self._replaced: TTLCache[tuple[str, int], BoardReader] = TTLCache(
            tuning.REPLACED_MANIFESTS, tuning.REPLACED_SECONDS, clock
        )
        self._signals: WeakValueDictionary[str, Signal] = WeakValueDictionary()
        self._batcher = Batcher(self._read, batch_weight=10_000, queue_weight=10_000)

    def as_of(self, board: str, reader: BoardReader) -> int:
        """For the board's newest manifest."""
        beat = self._orphans.get(board, self.heartbeat.as_of_board(board))
        return max(beat, reader.manifest.as_of)

    def newest_with_time(self, board: str) -> tuple[Manifest, int] | None:
        reader = self.newest.get(board)
        return (reader.manifest, self.as_of(board, reader)) if reader else None

    def final_seasons(self) -> list[int]:
        """The uids of those that have a revision loaded."""
        manifests = (reader.manifest for reader in self.newest.values())
        return [manifest.season_uid for manifest in manifests if manifest.is_final]

    def has_lost_a_piece(self, old: Manifest) -> bool:
        """Whether the shards that held one of its pieces are gone, and the board has moved on."""
        newest = self.newest.get(board_name(old.season_uid))
        pieces = newest.manifest.pieces if newest else ()
        present = self._shards | {one.incarnation for piece in pieces for one in piece.replicas}
        return any(
            present.isdisjoint(one.incarnation for one in piece.replicas) for piece in old.pieces
        )

    async def follow(self) -> None:
        await self.refresh()
        await self._control.wait_for_change(self._cursor, tuning.MANIFESTS_SECONDS)

    async def refresh(self) -> None:
        """Returns with all that was published before the call."""
        await self._batcher.submit(None)

    async def wait(self, board: str, seconds: float) -> None:
        """Until the board has a new manifest, at most."""
        signal = self._signals.setdefault(board, Signal())
        await signal.wait(seconds)

    async def at(self, board: str, version: int) -> BoardReader | None:
        if not (reader := self._replaced.get((board, version))):
            if not (stored := await self._control.manifest_at(board, version)):
                return None
            reader = BoardReader(decode_manifest(stored.body), self._queries.ask)
            self._replaced[board, version] = reader
        return reader

    async def _read(self, callers: list[None]) -> list[None]:
        self._adopt(await self._control.changes(self._cursor))
        return callers

    def _adopt(self, changes: Changes) -> None:
        for stored in changes.manifests:
            board, old = stored.board, self.newest.get(stored.board)
            if old and stored.version < old.manifest.version:
                self._orphans[board] = self.as_of(board, old)
                continue
            self._orphans.pop(board, None)
            if old and stored.version == old.manifest.version:
                continue
            if old and not old.manifest.is_final:
                self._replaced[board, old.manifest.version] = old
            manifest = Failpoint.ADOPTED_MANIFEST.alter(decode_manifest(stored.body), old)
            self.newest[board] = BoardReader(manifest, self._queries.ask)
            if signal := self._signals.get(board):
                signal.notify()
        if changes.cursor.boards is not self._cursor.boards or self._orphans:
            for board in self.newest.keys() - changes.cursor.boards:
                self._unlisted(board)
        self.heartbeat = decode_heartbeat(changes.heartbeat)
        self._shards = {member.incarnation for member in changes.members}
        self._cursor, self.leader = changes.cursor, changes.leader
        self.adoptions += 1

    def _unlisted(self, board: str) -> None:
        """An open season's board is never unloaded, so the store has lost it: go on serving it."""
        season = self._catalog.by_uid.get(parse_board_name(board)[0])
        if season and not season.is_final:
            self._orphans[board] = self.as_of(board, self.newest[board])
        else:
            del self.newest[board]
            self._orphans.pop(board, None)
