"""Sends score events, or the actions of one admin's request, and records what comes back."""

import asyncio
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from chaos.checker.history import Attempt, Record, Sent
from chaos.checker.model import Result, Write
from chaos.traffic.gateway import Gateway, describe
from chaos.witness import outcome_name
from rankshard.errors import RankshardError
from rankshard.v1 import scores_pb2 as pb

RETRY_SECONDS = 0.2
# How many of a call's writes a read with its token is held to.
TOKEN_WRITES = 20


@dataclass
class Writer:
    season_id: str
    record: Callable[[Record], None]
    now: Callable[[], float]
    any_gateway: Callable[[], Gateway]
    # Writes of the call last answered, and that call's token.
    latest: tuple[list[Write], str] = field(default_factory=lambda: ([], ""))
    _numbers: "itertools.count[int]" = field(default_factory=itertools.count)

    def new_id(self) -> str:
        return f"e{next(self._numbers)}"

    async def attempt(self, writes: Sequence[Write]) -> Attempt:
        gateway, request = self.any_gateway(), request_for(self.season_id, writes)
        attempt = Attempt(0.0, self.now(), gateway.name, list(writes))
        self.record(Sent(attempt.sent_at, attempt.writes))
        try:
            response = await gateway.call(request)
            attempt.results = results_of(response)
            self.latest = attempt.writes[:TOKEN_WRITES], response.write_token
        except RankshardError as error:
            attempt.error = describe(error)
        attempt.at = self.now()
        self.record(attempt)
        return attempt

    async def apply(self, writes: Sequence[Write]) -> list[Result]:
        """As a match service should: the same call again, until it is answered."""
        while (attempt := await self.attempt(writes)).error:
            await asyncio.sleep(RETRY_SECONDS)
        return attempt.results

    async def correct(self, scores: Mapping[str, int]) -> list[Result]:
        write_id = self.new_id()
        return await self.apply([Write(name, write_id, "correct", scores[name]) for name in scores])


def request_for(season_id: str, writes: Sequence[Write]) -> Any:
    request: Any = pb.ApplyScoresRequest(season_id=season_id)
    if writes[0].action != "score":
        request = pb.AdjustPlayersRequest(
            season_id=season_id,
            request_id=writes[0].write_id,
            reason="a",
            evidence="b",
            approver="c",
        )
    for write in writes:
        shared = {"player_id": write.player_id, "score": write.score, "region": write.region}
        if write.action == "score":
            sent = request.events.add(
                event_id=write.write_id, score_version=write.version, **shared
            )
        else:
            action = f"ACTION_{write.action.upper()}"
            sent = request.adjustments.add(action=action, profile_version=write.version, **shared)
        if write.completed_at:
            sent.completed_at.FromMicroseconds(write.completed_at)
        if write.assumed_at:
            sent.assumed_at.FromMicroseconds(write.assumed_at)
    return request


def results_of(response: Any) -> list[Result]:
    return [
        Result(
            outcome_name(one.outcome), one.score if one.HasField("score") else None, one.duplicate
        )
        for one in response.results
    ]
