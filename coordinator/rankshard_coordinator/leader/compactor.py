"""Has the control store forget the manifests that were replaced long ago."""

from collections import deque
from dataclasses import dataclass, field

from rankshard.control.store import Claim, ControlStore, Cursor
from rankshard.runtime.tasks import clock


@dataclass
class Compactor:
    control: ControlStore
    claim: Claim
    cursor: Cursor
    history_seconds: float
    # Times, and the store's serial at each.
    _seen: deque[tuple[float, int]] = field(default_factory=deque)

    async def compact(self) -> None:
        self.cursor = (await self.control.changes(self.cursor)).cursor
        self._seen.append((clock(), self.cursor.serial))
        while self._seen and clock() - self._seen[0][0] > self.history_seconds:
            await self.control.compact(self.claim, self._seen.popleft()[1])
