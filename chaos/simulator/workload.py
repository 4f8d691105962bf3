"""What the users do: create seasons, write, retry, read, moderate, close and rebuild."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from itertools import count
from random import Random
from typing import Any

from chaos.simulator import reads
from chaos.simulator.client import OUTAGES, Client
from chaos.simulator.history import LEAVER, History
from chaos.simulator.model import Rules, Write
from chaos.simulator.record import require
from rankshard.errors import FailedPrecondition, PlayerNotFound, SeasonNotOpen, VersionExpired
from rankshard.tasks import all_of
from rankshard.v1 import operations_pb2, scores_pb2, seasons_pb2

SECOND = 1_000_000
# Ids of several widths and scripts, some of which begin with others.
PLAYERS = (*(f"p{number}" for number in range(1, 17)), "é", "玩家", "Z", "x" * 40)
REGIONS = ("east", "west")
WRITES_PER_SECOND = 3
ACTIONS_PER_SECOND = 1
READS_PER_SECOND = 5

Action = Callable[[History], Coroutine[Any, Any, None]]


class Workload:
    def __init__(self, random: Random, client: Client, seconds: float, is_calm: bool) -> None:
        self._random = random
        self._client = client
        self._seconds = seconds
        self._is_calm = is_calm
        self._ids = count()
        self.will_erase = self._chance(0.15)
        self._batches: list[tuple[History, list[Write]]] = []
        names = ["first", "second"][: random.choice([1, 1, 1, 2])]
        self.histories = [History(name, self._draw_rules()) for name in names]

    async def create_seasons(self) -> None:
        for history in self.histories:
            rules = history.rules
            season = seasons_pb2.Season(
                season_id=history.season_id,
                order=seasons_pb2.Order.Value(f"ORDER_{rules.order.upper()}"),
                operator=seasons_pb2.Operator.Value(f"OPERATOR_{rules.operator.upper()}"),
                ties=seasons_pb2.Ties.Value(f"TIES_{rules.ties.upper()}"),
                regions=rules.regions,
            )
            if rules.ends_at:
                season.ends_at.FromMicroseconds(rules.ends_at)
                season.grace.FromMicroseconds(rules.grace)
            await self._client.call(seasons_pb2.CreateSeasonRequest(season=season))
            if self.will_erase:
                await self._client.write(history, [Write(LEAVER, "farewell", score=10**9)])
            await self.score(history, self._random.choice([1, 8, 20]))

    async def run(self) -> None:
        """Calls start on time, whether or not earlier ones have ended."""
        random, seconds = self._random, self._seconds
        rates: list[tuple[Action, float]] = [
            (self._write, WRITES_PER_SECOND),
            (self._moderate, ACTIONS_PER_SECOND),
            (self._read, READS_PER_SECOND),
            (self._close, random.choice([0, 1]) / seconds),
            (self.examine, random.choice([0, 0, 1]) / seconds),
            (self.erase, self.will_erase / seconds),
        ]
        plan = [
            self._at(random.uniform(0, seconds), action, random.choice(self.histories))
            for action, rate in rates
            for _ in range(round(rate * seconds))
        ]
        await all_of(*plan)

    async def score(self, history: History, events: int = 1) -> None:
        await self._send(history, [self._draw_event(history.rules) for _ in range(events)])

    async def erase(self, _: History | None = None) -> None:
        request = scores_pb2.ErasePlayerRequest(player_id=LEAVER, request_id="one", reason="asked")
        await self._client.call(request)
        self._client.trace.count("erasure")

    async def examine(self, history: History) -> None:
        kind = self._random.choice(
            [operations_pb2.VerifyRequest, *[operations_pb2.RebuildRequest] * 2]
        )
        replay = not history.may_be_closed(self._client.now() + 60 * SECOND) and self._chance(0.3)
        request = kind(season_id=history.season_id, replay=replay)
        try:
            progress = (await self._client.stream(request))[-1].progress
        except FailedPrecondition as error:
            # A close may overtake a replay, and a deposed leader may find the outbox trimmed.
            self._client.trace.count("examination refused", error)
            return
        failed = [f"{check.name}: {check.detail}" for check in progress.checks if not check.passed]
        if self._client.trace.counts["message repeated"] and "a new replica is wrong" in str(
            failed
        ):
            # A shard refuses keys that it was sent twice, and the live board stays.
            self._client.trace.count("examination refused", failed)
            return
        require(
            progress.finished and progress.passed, "reconciliation", f"{kind.__name__}: {failed}"
        )
        self._client.trace.count("rebuild" if kind is operations_pb2.RebuildRequest else "verify")

    async def _at(self, seconds: float, action: Action, history: History) -> None:
        await asyncio.sleep(seconds)
        try:
            await action(history)
        except (*OUTAGES, VersionExpired) as error:
            # An erasure may outlast its call, and ends old versions.
            is_excused = not self._is_calm or self.will_erase
            require(is_excused, "availability", f"with no fault, a call failed: {error}")

    async def _send(self, history: History, writes: list[Write]) -> None:
        self._batches.append((history, writes))
        try:
            await self._client.write(history, writes)
        except SeasonNotOpen:
            is_closing = writes[0].action != "score" and history.may_be_closed(self._client.now())
            require(is_closing, "write", f"{writes} was refused by an open season")

    async def _write(self, history: History) -> None:
        draw = self._random.random()
        if draw < 0.75:
            await self.score(history, self._random.randint(1, 4))
            return
        history, writes = self._random.choice(self._batches[-4:])
        if draw > 0.95 and writes[0].action == "score":
            # The same id with other content.
            writes = [replace(writes[0], score=100 + next(self._ids))]
        await self._send(history, writes)

    async def _moderate(self, history: History) -> None:
        random, request_id = self._random, f"request{next(self._ids)}"
        actions = ["correct", "correct", "remove", "ban", "unban"]
        action = random.choice(actions + ["move"] * len(history.rules.regions))
        write = Write("", request_id, action)
        if action == "correct":
            write = replace(write, score=random.randint(-5, 30))
        elif action == "move":
            write = replace(write, version=random.randint(1, 3), region=random.choice(REGIONS))
        # Many at once empty a bucket, or crowd one with a tie.
        players = random.sample(PLAYERS, random.choice([1, 2, 12]))
        await self._send(history, [replace(write, player_id=each) for each in players])

    async def _read(self, history: History) -> None:
        gateway = self._random.choice(self._client.gateways)
        read = reads.Read(self._client, self._random, history, gateway)
        read.choose_version()
        with suppress(PlayerNotFound):
            await self._random.choice(reads.KINDS)(read, self._random.sample(PLAYERS, 8))

    async def _close(self, history: History) -> None:
        history.close_was_sent = True
        await self._client.call(seasons_pb2.CloseSeasonRequest(season_id=history.season_id))
        history.close_was_acknowledged = True

    def _draw_rules(self) -> Rules:
        choose = self._random.choice
        ends_at = self._client.now() + int(self._random.uniform(1, self._seconds + 1) * SECOND)
        return Rules(
            order=choose(["desc", "asc"]),
            operator=choose(["best", "latest", "sum"]),
            ties=choose(["shared", "shared", "first"]),
            regions=choose([(), (), REGIONS]),
            ends_at=ends_at if self._chance(0.15) else None,
            grace=choose([0, SECOND // 2]),
        )

    def _draw_event(self, rules: Rules) -> Write:
        random = self._random
        has_version = rules.operator != "sum" and self._chance(0.2)
        completed_at = self._client.now() - random.randrange(SECOND)
        timing = random.random()
        return Write(
            random.choice(PLAYERS),
            f"event{next(self._ids)}",
            score=random.randint(-3, random.choice([3, 25])),
            version=random.randint(1, 5) if has_version else None,
            completed_at=completed_at if timing < 0.3 else None,
            assumed_at=completed_at if timing > 0.85 else None,
            region=random.choice(["", *rules.regions]),
        )

    def _chance(self, share: float) -> bool:
        return self._random.random() < share
