"""How hard each replica has been worked lately."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from rankshard.model.manifest import Piece
from rankshard.runtime.tasks import clock
from rankshard.settings import CoordinatorSettings
from rankshard_coordinator import tuning
from rankshard_coordinator.placement.plan import Heat


@dataclass(slots=True)
class _Meter:
    born_at: float
    read_at: float
    changes_per_second: float = 0.0
    busy_share: float = 0.0


class ReplicaUsage:
    def __init__(self, settings: CoordinatorSettings) -> None:
        self._settings = settings
        self._meters: dict[int, _Meter] = {}

    def record(self, replica: int, changes: int = 0, busy_seconds: float = 0.0) -> None:
        meter = self._meter(replica)
        meter.changes_per_second += changes / tuning.USAGE_SECONDS
        meter.busy_share += busy_seconds / tuning.USAGE_SECONDS

    def changes_per_second(self, piece: Piece) -> float:
        return max(self._meter(replica.replica_id).changes_per_second for replica in piece.replicas)

    def heat(self, piece: Piece) -> Heat:
        meters = [self._meter(replica.replica_id) for replica in piece.replicas]
        level = max(
            self.changes_per_second(piece) / self._settings.hot_changes_per_second,
            max(meter.busy_share for meter in meters) / self._settings.hot_busy_share,
        )
        return Heat(level, clock() - min(meter.born_at for meter in meters))

    def keep_only(self, replicas: Collection[int]) -> None:
        for replica in [replica for replica in self._meters if replica not in replicas]:
            del self._meters[replica]

    def _meter(self, replica: int) -> _Meter:
        now = clock()
        meter = self._meters.get(replica) or self._meters.setdefault(replica, _Meter(now, now))
        decay = math.exp((meter.read_at - now) / tuning.USAGE_SECONDS)
        meter.changes_per_second *= decay
        meter.busy_share *= decay
        meter.read_at = now
        return meter
