"""Follows the shards, tells each what it holds, and starts the reshapes that placement wants."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from rankshard.control.store import ControlStore, LeadershipLost, Member
from rankshard_coordinator import tuning
from rankshard_coordinator.leader.boards import Boards
from rankshard_coordinator.placement.plan import Placement
from rankshard_coordinator.placement.shards import Shards
from rankshard_coordinator.term import Term


@dataclass(frozen=True)
class ShardWatch:
    term: Term
    control: ControlStore
    shards: Shards
    placement: Placement
    boards: Boards
    # The incarnations of those that have not answered their last assignment yet.
    _assigning: set[int] = field(default_factory=set)

    async def list_members(self) -> None:
        self.update(await self.control.members())

    def update(self, members: Sequence[Member]) -> None:
        generation = self.shards.generation
        self.shards.update(members)
        if self.shards.generation != generation:
            self.placement.survey(self.shards.reachable, self.boards.pieces())

    async def place(self) -> None:
        pieces = self.boards.pieces()
        for member, request in self.shards.assignments(pieces):
            if member.incarnation not in self._assigning:
                self._assigning.add(member.incarnation)
                call = self.term.tasks.start(self.shards.assign(member, request))
                call.add_done_callback(partial(self._assigned, member.incarnation))
        if not self.shards.are_steady:
            return
        self.placement.survey(self.shards.reachable, pieces)
        # The shards' loads are known only while nothing is on its way.
        is_quiet = not any(loaded.builder.build for loaded in self.boards)
        moves = tuning.MOVES if is_quiet and self.placement.is_uneven else 0
        for loaded in self.boards:
            moves -= loaded.builder.reshape_if_needed(may_move=moves > 0)
        await self.boards.rest()

    def _assigned(self, incarnation: int, call: asyncio.Task[None]) -> None:
        self._assigning.discard(incarnation)
        if not call.cancelled() and isinstance(error := call.exception(), LeadershipLost):
            self.term.end(str(error))
