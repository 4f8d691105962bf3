"""Sends score events, an admin's actions or new tiers, and records what comes back."""

import asyncio
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

from chaos.checker.history import (
    Attempt,
    BanSent,
    BanSet,
    Record,
    SeasonResult,
    Sent,
    TiersSent,
    TiersSet,
)
from chaos.checker.model import Result, Write
from chaos.checker.rules import Rules, Tiers
from chaos.traffic import drawing
from chaos.traffic.gateway import Gateway, describe, tier_messages, value_fields
from chaos.witness import outcome_name
from rankshard.errors import RankshardError
from rankshard.v1 import scores_pb2 as pb
from rankshard.v1.players_pb2 import BanPlayerRequest, UnbanPlayerRequest
from rankshard.v1.seasons_pb2 import UpdateSeasonRequest
from rankshard.v1.series_pb2 import UpdateSeriesRequest

RETRY_SECONDS = 0.2
# How many of a call's writes a read with its token is held to.
TOKEN_WRITES = 20


@dataclass(eq=False)
class Writer:
    season_id: str
    rules: Rules
    # Chooses between numbers and texts at each attempt, so a retry may come in the other form.
    random: Random
    record: Callable[[Record], None]
    now: Callable[[], float]
    any_gateway: Callable[[], Gateway]
    is_to_series: bool = False
    # Writes of the call last answered, and that call's token.
    latest: tuple[list[Write], str] = field(default_factory=lambda: ([], ""))
    _numbers: "itertools.count[int]" = field(default_factory=itertools.count)

    def new_id(self) -> str:
        return f"e{next(self._numbers)}"

    async def attempt(self, writes: Sequence[Write]) -> Attempt:
        gateway, request = self.any_gateway(), request_for(self.season_id, writes, self._forms)
        attempt = Attempt(0.0, self.now(), gateway.name, list(writes), season_id=self.season_id)
        self.record(Sent(attempt.sent_at, attempt.writes, self.season_id))
        try:
            response = await gateway.call(request)
            attempt.results = results_of(response)
            texts = [result.score_text for result in response.results]
            attempt.score_texts = texts * any(texts)
            attempt.seasons = [list(map(_in_season, each.seasons)) for each in response.results]
            self.latest = attempt.writes[:TOKEN_WRITES], response.write_token
        except RankshardError as error:
            attempt.error = describe(error)
        attempt.at = self.now()
        self.record(attempt)
        return attempt

    async def see_through(self, writes: Sequence[Write]) -> Attempt:
        """As a match service should: the same call again, until it is answered."""
        while (attempt := await self.attempt(writes)).error:
            await asyncio.sleep(RETRY_SECONDS)
        return attempt

    async def apply(self, writes: Sequence[Write]) -> list[Result]:
        return (await self.see_through(writes)).results

    async def correct(self, scores: Mapping[str, int]) -> list[Result]:
        """All tie-breaks become 0, so those with one score tie."""
        each = Write("", self.new_id(), "correct", tiebreaks=(0,) * len(self.rules.tiebreaks))
        writes = [
            each._replace(
                player_id=name, score=score, metadata=drawing.metadata(self.random, self.rules)
            )
            for name, score in scores.items()
        ]
        return await self.apply(writes)

    async def set_tiers(self, tiers: Tiers) -> TiersSet:
        gateway = self.any_gateway()
        call = TiersSet(0.0, self.now(), gateway.name, tiers)
        self.record(TiersSent(call.sent_at, tiers))
        change: dict[str, Any] = {"tiers": tier_messages(tiers), "clear_tiers": not tiers}
        request: Any = UpdateSeasonRequest(season_id=self.season_id, **change)
        if self.is_to_series:
            request = UpdateSeriesRequest(series_id=self.season_id, **change)
        try:
            await gateway.call(request)
        except RankshardError as error:
            call.error = describe(error)
        call.at = self.now()
        self.record(call)
        return call

    async def everywhere(self, player_id: str, action: str) -> None:
        """Bans or unbans a player in every season. It is sent until it is answered."""
        write = Write(player_id, f"{self.season_id}/{self.new_id()}", action)
        kind = BanPlayerRequest if action == "ban" else UnbanPlayerRequest
        self.record(BanSent(self.now(), write))
        while True:
            try:
                request = kind(player_id=player_id, request_id=write.write_id, reason="a")
                await self.any_gateway().call(request)
                self.record(BanSet(self.now(), write))
                return
            except RankshardError as error:
                self.record(BanSet(self.now(), write, describe(error)))
                await asyncio.sleep(RETRY_SECONDS)

    def _forms(self, write: Write) -> list[str]:
        if write.bad_text or len(write.tiebreaks) != len(self.rules.tiebreaks):
            return []
        return drawing.forms(self.random, self.rules, write.values)


def request_for(
    season_id: str, writes: Sequence[Write], forms: Callable[[Write], list[str]] = lambda _: []
) -> Any:
    """`forms` gives the texts to send in place of a write's numbers."""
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
        shared: dict[str, Any] = {
            "player_id": write.player_id,
            "region": write.region,
            "metadata": write.metadata,
            "score_text": write.bad_text,
            "groups": dict(write.groups),
        }
        if write.score is None:
            shared["tiebreaks"] = write.tiebreaks
        else:
            shared |= value_fields(write.values, forms(write))
        if write.action == "score":
            sent = request.events.add(
                event_id=write.write_id,
                score_version=write.version,
                profile_version=write.profile_version,
                **shared,
            )
        else:
            action = f"ACTION_{write.action.upper()}"
            sent = request.adjustments.add(
                action=action, profile_version=write.version, event_id=write.voided, **shared
            )
        if write.completed_at:
            sent.completed_at.FromMicroseconds(write.completed_at)
        if write.assumed_at:
            sent.assumed_at.FromMicroseconds(write.assumed_at)
    return request


def results_of(response: Any) -> list[Result]:
    return list(map(_result, response.results))


def _result(told: pb.Result | pb.SeasonResult) -> Result:
    score = told.score if told.HasField("score") else None
    return Result(outcome_name(told.outcome), score, told.duplicate)


def _in_season(told: pb.SeasonResult) -> SeasonResult:
    return SeasonResult(told.season_id, _result(told), told.score_text)
