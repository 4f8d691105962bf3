"""Sends writes as a match service should: the same call again, until it is answered."""

import asyncio
import itertools
import time
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

import grpc

from chaos.checker.replay import COUNTED
from chaos.history import EventKey, Record, Result, Write
from chaos.traffic.gateway import Gateway, describe
from rankshard.v1 import scores_pb2 as pb

RETRY_SECONDS = 0.2


class Writer:
    def __init__(
        self,
        season_id: str,
        gateways: Sequence[Gateway],
        random: Random,
        record: Callable[[Record], None],
    ) -> None:
        self._season_id = season_id
        self._gateways = gateways
        self._random = random
        self._record = record
        self._numbers = itertools.count()
        # One event of the call last answered, and that call's token.
        self.latest: tuple[EventKey, str] | None = None

    def new_id(self) -> str:
        return f"e{next(self._numbers)}"

    async def apply(self, events: Sequence[pb.ScoreEvent]) -> list[Result]:
        request = pb.ApplyScoresRequest(season_id=self._season_id, events=events)
        keys = [(event.player_id, event.event_id) for event in events]
        return await self._send("ApplyScores", request, keys)

    async def adjust(self, adjustments: Sequence[pb.Adjustment]) -> list[Result]:
        request = pb.AdjustPlayersRequest(
            season_id=self._season_id,
            request_id=self.new_id(),
            adjustments=adjustments,
            reason="chaos",
        )
        keys = [(each.player_id, request.request_id) for each in adjustments]
        return await self._send("AdjustPlayers", request, keys)

    async def correct(self, scores: dict[str, int]) -> list[Result]:
        return await self.adjust(
            [
                pb.Adjustment(player_id=player_id, action=pb.ACTION_CORRECT, score=score)
                for player_id, score in scores.items()
            ]
        )

    async def _send(self, method: str, request: Any, keys: list[EventKey]) -> list[Result]:
        while True:
            gateway, sent_at = self._random.choice(self._gateways), time.time()
            try:
                response = await gateway.call(getattr(gateway.scores, method), request)
            except grpc.aio.AioRpcError as error:
                unknown = [Result(key, "unknown") for key in keys]
                self._record(Write(time.time(), sent_at, gateway.name, unknown, describe(error)))
                await asyncio.sleep(RETRY_SECONDS)
                continue
            results = [_result(*pair) for pair in zip(keys, response.results, strict=True)]
            self._record(Write(time.time(), sent_at, gateway.name, results))
            self.latest = keys[0], response.write_token
            return results


def _result(key: EventKey, result: pb.Result) -> Result:
    outcome = pb.Outcome.Name(result.outcome).removeprefix("OUTCOME_")
    score = result.score if result.HasField("score") else None
    is_counted = outcome in COUNTED
    return Result(
        key, "acknowledged" if is_counted else "refused", outcome, score, result.duplicate
    )
