"""A shard's replicas, and the upkeep that bounds their runs and their memory."""

import asyncio
import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from rankshard.index.filling import Filling
from rankshard.index.replica import Replica
from rankshard.index.run import Damaged, Run, merge
from rankshard.runtime.tasks import Signal, clock, offload
from rankshard.settings import ShardSettings
from rankshard.shard import tuning

_log = logging.getLogger(__name__)


class Store:
    def __init__(self, settings: ShardSettings) -> None:
        self._settings = settings
        self.replicas: dict[int, Replica] = {}
        self.fillings: dict[int, Filling] = {}
        self._season_uids: dict[int, int] = {}
        # Since when the leader has not listed these.
        self._retired_at: dict[int, float] = {}
        # When each replica that may have runs to merge last changed.
        self._changed_at: dict[int, float] = {}
        self._with_history: set[int] = set()
        # Those whose largest run may hold an erased id.
        self._to_rewrite: set[int] = set()
        self._history_seconds = settings.history_seconds
        self._old_bytes = 0
        self._bytes, self._weighed_at = 0, -math.inf
        self._changed = Signal()
        self.busy_seconds: defaultdict[int, float] = defaultdict(float)

    def recent_bytes(self) -> int:
        """Reads wait while it is added up, so with thousands of replicas that is seldom done."""
        if clock() - self._weighed_at >= len(self.replicas) * tuning.WEIGH_SECONDS_PER_REPLICA:
            self._bytes = sum(each.nbytes + each.history.nbytes for each in self.replicas.values())
            self._weighed_at = clock()
        return self._bytes

    def add(self, replica_id: int, replica: Replica, season_uid: int) -> None:
        self.replicas[replica_id] = replica
        self._season_uids[replica_id] = season_uid

    def commit(self, replica_id: int, version: int) -> None:
        if self.replicas[replica_id].commit(version, clock()):
            self._changed_at[replica_id] = clock()
            self._with_history.add(replica_id)
            self._changed.notify()

    def retire_all_but(self, listed: set[int]) -> None:
        """A retired replica stays as long as an old version does, and can be listed again."""
        now = clock()
        unlisted = (self.replicas.keys() | self.fillings.keys()) - listed
        self._retired_at = {each: self._retired_at.get(each, now) for each in unlisted}
        for replica_id, retired_at in list(self._retired_at.items()):
            replica = self.replicas.get(replica_id)
            is_held = replica and replica.is_held(now) and self._may_hold
            if now - retired_at > self._history_seconds and not is_held:
                self._drop(replica_id)

    def forget_past_of(self, season_uids: set[int]) -> set[int]:
        """Drops the keys that they once had, unless a long read holds them. Returns replicas."""
        if not season_uids:
            return set()
        now, theirs = clock(), {id for id, uid in self._season_uids.items() if uid in season_uids}
        for replica_id in sorted(theirs):
            replica = self.replicas[replica_id]
            if replica_id in self._retired_at and not replica.is_held(now):
                self._drop(replica_id)
                continue
            replica.forget(math.inf, now)
            self._changed_at[replica_id] = now
            self._to_rewrite.add(replica_id)
        self._changed.notify()
        return theirs

    async def forget(self) -> None:
        """Shortens the history while it is over its budget, and lets it grow back after."""
        settings, now = self._settings, clock()
        is_over = self._old_bytes > settings.history_megabytes * 2**20
        seconds = self._history_seconds / 2 if is_over else self._history_seconds + 1
        seconds = min(max(seconds, settings.min_history_seconds), settings.history_seconds)
        self._history_seconds = seconds
        old_bytes = sum(self.replicas[id].nbytes for id in self._retired_at if id in self.replicas)
        for number, replica_id in enumerate(list(self._with_history), 1):
            if number % tuning.REPLICAS_A_TURN == 0:
                await asyncio.sleep(0)
            if (replica := self.replicas.get(replica_id)) is None:
                continue
            replica.forget(now - seconds, now, self._may_hold)
            old_bytes += replica.history.nbytes
            if not replica.history:
                self._with_history.discard(replica_id)
        self._old_bytes = old_bytes

    @property
    def _may_hold(self) -> bool:
        return (
            self._old_bytes < tuning.HOLD_MEMORY_FACTOR * self._settings.history_megabytes * 2**20
        )

    async def compact_forever(self) -> None:
        looked_at = 0.0
        while True:
            since, looked_at = looked_at, clock()
            batch: list[tuple[int, list[Run], bool]] = []
            size = 0
            for replica_id, changed_at in list(self._changed_at.items()):
                is_idle = looked_at - changed_at > tuning.IDLE_SECONDS
                is_idle |= replica_id in self._to_rewrite
                self._to_rewrite.discard(replica_id)
                if replica_id not in self.replicas or (changed_at < since and not is_idle):
                    continue
                if is_idle and self._changed_at[replica_id] == changed_at:
                    del self._changed_at[replica_id]
                replica = self.replicas[replica_id]
                for group, into_base in replica.compactions(is_idle):
                    batch.append((replica_id, group, into_base))
                    size += sum(map(len, group))
                if size >= tuning.MERGE_BATCH_KEYS:
                    await self._merge(batch, size)
                    batch, size = [], 0
            await self._merge(batch, size)
            if max(self._changed_at.values(), default=0) <= looked_at:
                await self._changed.wait(1.0)
            # Lets the rest of an epoch's commits arrive.
            await asyncio.sleep(0.01)

    async def _merge(self, batch: Sequence[tuple[int, list[Run], bool]], size: int) -> None:
        merges = [partial(_merged, group, into_base) for _, group, into_base in batch]
        results = await offload(size + 200 * len(batch), lambda: [each() for each in merges])
        for (replica_id, group, _), merged in zip(batch, results, strict=True):
            if merged is None:
                # The leader hears that it is missing, and makes another.
                self._drop(replica_id)
            elif replica := self.replicas.get(replica_id):
                replica.replace(group, merged)

    def _drop(self, replica_id: int) -> None:
        for kept in (
            self.replicas,
            self.fillings,
            self._season_uids,
            self._changed_at,
            self._retired_at,
        ):
            kept.pop(replica_id, None)
        self._with_history.discard(replica_id)


def _merged(group: list[Run], into_base: bool) -> list[Run] | None:
    try:
        return [run.with_tables() for run in merge(group, into_base)]
    except Damaged as error:
        _log.error("dropping a damaged replica: %s", error)
        return None
