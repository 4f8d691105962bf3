"""One coordinator's time as leader."""

import asyncio
import logging

from rankshard.control.store import Claim, LeadershipLost
from rankshard.runtime.tasks import Background
from rankshard_coordinator import tuning

_log = logging.getLogger(__name__)


class Term:
    def __init__(self, number: int, claim: Claim) -> None:
        # The shards and the ledger refuse a lower number once they have seen this one.
        self.number = number
        # The control store refuses this once the lease is gone.
        self.claim = claim
        self.ended = asyncio.Event()
        # These are cancelled when it ends.
        self.tasks = Background()
        self._versions_used = 0

    def end(self, why: str) -> LeadershipLost:
        if not self.ended.is_set():
            _log.warning("stepping down: %s", why)
        self.ended.set()
        return LeadershipLost(why)

    def next_version(self) -> int:
        """Above every version of this term and of all earlier ones."""
        self._versions_used += 1
        if self._versions_used >= tuning.VERSIONS_PER_TERM:
            raise self.end("the term has used all its versions")
        return self.number * tuning.VERSIONS_PER_TERM + self._versions_used
