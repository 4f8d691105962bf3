"""Calls the gateways as a user does, and checks what is common to all answers."""

from collections import Counter
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass
from random import Random
from typing import Any

from google.protobuf.message_factory import GetMessageClass

from chaos.simulator.checker import outcome_name
from chaos.simulator.history import Cut, History
from chaos.simulator.ledger import ledger_time
from chaos.simulator.model import Write
from chaos.simulator.network import SimulatedNetwork, Wires
from chaos.simulator.record import Trace, require
from rankshard.errors import DeadlineExceeded, RankshardError, Unavailable
from rankshard.v1 import scores_pb2
from rankshard.v1.seasons_pb2 import STATE_FINAL
from rankshard_gateway.api import METHODS

CALL_SECONDS = 2.0
STALE_AFTER = 5_000_000
# What a fault may turn any call into.
OUTAGES = (Unavailable, DeadlineExceeded)
_REPLIES = {one.input_type.name: GetMessageClass(one.output_type) for one in METHODS.values()}


@dataclass(frozen=True)
class Acknowledged:
    token: str
    writes: Sequence[Write]


class Client:
    def __init__(self, random: Random, gateways: list[str], wires: Wires, trace: Trace) -> None:
        self.gateways = gateways
        self.trace = trace
        self.acknowledged: dict[History, Acknowledged] = {}
        # The newest version that each gateway has shown of each season.
        self.shown: Counter[tuple[str, History]] = Counter()
        self._random = random
        self._loop = wires.loop
        self._network = SimulatedNetwork(wires, wires.loop.world)

    def now(self) -> int:
        return ledger_time(self._loop)

    async def call(self, request: Any, gateway: str = "") -> Any:
        reply = _REPLIES[type(request).__name__]
        try:
            return await self._network.call(gateway or self._any(), request, reply, CALL_SECONDS)
        except RankshardError as error:
            self.trace.count("call failed", type(request).__name__, error.reason, error)
            raise

    async def stream(self, request: Any, gateway: str = "") -> list[Any]:
        reply = _REPLIES[type(request).__name__]
        replies = self._network.stream(gateway or self._any(), request, reply)
        async with aclosing(replies):
            return [each async for each in replies]

    async def write(self, history: History, writes: Sequence[Write]) -> None:
        """Score events, or the actions of one admin request. Sending them again is a retry."""
        history.send(writes)
        were_stored = [write in history.decided for write in writes]
        to_request = _score_request if writes[0].action == "score" else _admin_request
        response = await self.call(to_request(history.season_id, writes))
        for write, was_stored, result in zip(writes, were_stored, response.results, strict=True):
            require(write in history.decided, "write", f"{write} is acknowledged and not stored")
            decided = history.decided[write]
            told = outcome_name(result.outcome), result.score if result.HasField("score") else None
            is_right = told == (decided.outcome, decided.score) and result.duplicate >= was_stored
            require(is_right, "write", f"{write} was answered {told}, and is {decided}")
            decided.acknowledged_at = decided.acknowledged_at or self.now()
        self.acknowledged[history] = Acknowledged(response.write_token, writes)
        self.trace.count("write", history.season_id, writes)

    def check_version(
        self, history: History, request: Any, response: Any, sent_at: int, after: Sequence[Write]
    ) -> Cut:
        """Checks what a response says of its version, and returns what that version holds."""
        version, as_of = response.leaderboard_version, response.as_of.ToMicroseconds()
        self.trace.count("read", type(request).__name__, history.season_id, version, as_of)
        require(version in history.versions, "version", f"{version} was never published")
        cut = history.versions[version]
        said = response.revision, response.state == STATE_FINAL
        require(said == (cut.revision, bool(cut.revision)), "version", f"{said} is said of {cut}")
        is_asked = request.version in (0, version) and request.revision in (0, cut.revision)
        require(is_asked, "version", f"{version} is not the one that was asked for")
        for write in after:
            require(history.decided[write].is_in(cut), "after", f"{version} lacks {write}")
        require(as_of <= self.now(), "as_of", f"{as_of} has not come yet")
        for write, decided in history.decided.items():
            if (decided.acknowledged_at or as_of) < as_of and not decided.is_in(cut):
                require(False, "as_of", f"{version}, as of {as_of}, lacks {write}: {decided}")
        is_pinned = request.version or getattr(request, "page_token", "")
        if cut.revision:
            require(not response.stale, "stale", "a FINAL board is marked stale")
        elif not is_pinned and sent_at - as_of > STALE_AFTER:
            require(response.stale, "stale", f"{version} is over 5 s behind, and not marked")
        return cut

    def _any(self) -> str:
        return self._random.choice(self.gateways)


def _score_request(season_id: str, writes: Sequence[Write]) -> scores_pb2.ApplyScoresRequest:
    request = scores_pb2.ApplyScoresRequest(season_id=season_id)
    for write in writes:
        event = request.events.add(
            event_id=write.write_id,
            player_id=write.player_id,
            score=write.score,
            score_version=write.version,
            region=write.region,
        )
        if write.completed_at:
            event.completed_at.FromMicroseconds(write.completed_at)
        if write.assumed_at:
            event.assumed_at.FromMicroseconds(write.assumed_at)
    return request


def _admin_request(season_id: str, writes: Sequence[Write]) -> scores_pb2.AdjustPlayersRequest:
    request = scores_pb2.AdjustPlayersRequest(
        season_id=season_id,
        request_id=writes[0].write_id,
        reason="simulated",
        evidence="the seed",
        approver="the simulator",
    )
    for write in writes:
        request.adjustments.add(
            player_id=write.player_id,
            action=f"ACTION_{write.action.upper()}",
            score=write.score,
            region=write.region,
            profile_version=write.version,
        )
    return request
