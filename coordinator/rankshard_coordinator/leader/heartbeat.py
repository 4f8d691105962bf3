"""The heartbeat: how fresh the boards are, and how steady the lead has been."""

import asyncio

from msgspec.structs import replace

from rankshard.control.store import Claim, ControlStore
from rankshard.model.manifest import Heartbeat, bounded, encode
from rankshard.model.season import SECOND
from rankshard_coordinator import tuning

UNSTEADY = "the lead keeps changing hands"


class Heart:
    """Each leader hands the count of short terms on to the next."""

    def __init__(self, control: ControlStore, claim: Claim, last: Heartbeat, now: int) -> None:
        self._control = control
        self._claim = claim
        short_terms = 0 if _has_lasted(last, now) else last.short_terms + 1
        self.latest = Heartbeat(0, {}, now, short_terms)
        self._is_due = asyncio.Event()

    def announce(self, as_of: int, behind: dict[str, int]) -> None:
        """Does not wait for the control store. Only the latest is sent."""
        self.latest = bounded(replace(self.latest, as_of=as_of, behind=behind))
        self._is_due.set()

    async def beat(self) -> None:
        await self._is_due.wait()
        self._is_due.clear()
        await self._control.beat(self._claim, encode(self.latest))

    def problems(self, now: int) -> list[str]:
        short_terms = self.latest.short_terms
        if _has_lasted(self.latest, now) or short_terms < tuning.TOO_MANY_SHORT_TERMS:
            return []
        return [
            f"{UNSTEADY}: the last {short_terms} leaders each lost their lease or stopped within "
            f"{tuning.SHORT_TERM_SECONDS} s; their logs say why"
        ]


def _has_lasted(heartbeat: Heartbeat, now: int) -> bool:
    return now - heartbeat.leading_since >= tuning.SHORT_TERM_SECONDS * SECOND
