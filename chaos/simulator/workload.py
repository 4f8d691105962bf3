"""What the users do: create seasons, write, retry, read, moderate, close and rebuild."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import replace
from itertools import count
from random import Random
from typing import Any

from chaos.checker.findings import require
from chaos.checker.history import LEAVER
from chaos.checker.model import Write
from chaos.checker.rules import Rules
from chaos.checker.series.schedule import SECOND, Schedule
from chaos.simulator.users import Game, Series, Users
from chaos.traffic import drawing, questions
from chaos.traffic.gateway import creation, describe, series_creation
from chaos.traffic.writer import Writer
from rankshard.errors import DeadlineExceeded, FailedPrecondition, Unavailable
from rankshard.runtime.tasks import all_of
from rankshard.v1 import operations_pb2, scores_pb2, seasons_pb2

# Ids of several widths and scripts, some of which begin with others.
PLAYERS = (*(f"p{number}" for number in range(1, 17)), "é", "玩家", "Z", "x" * 40)
# The one player who may be banned everywhere.
CHEAT = "cheat"
SERIES_SHARE = 0.15
# Of the calls with a series' events: those that are sent to one of its seasons alone.
ONE_SEASON_SHARE = 0.1
# A run begins three seconds before a day, a week and a month do.
PERIODS = (("2s",), ("3s", "all-time"), ("daily", "all-time"), ("weekly", "4s"), ("monthly",))
REGIONS = ("east", "west")
HIGHEST_SCORE = 25
MALFORMED_SHARE = 0.05
WRITES_PER_SECOND = 3
ACTIONS_PER_SECOND = 1
READS_PER_SECOND = 5
# What a fault may turn any call into.
OUTAGES = (Unavailable, DeadlineExceeded)

# Returns the error that it met, if any.
Action = Callable[[Game], Coroutine[Any, Any, str | None]]


class Workload:
    def __init__(self, random: Random, users: Users, seconds: float, is_calm: bool) -> None:
        self._random = random
        self._users = users
        self._seconds = seconds
        self._is_calm = is_calm
        self._ids = count()
        self.will_erase = self._chance(0.15)
        self._will_ban = self._chance(0.2)
        self._batches: list[tuple[Writer, list[Write]]] = []
        self.series: Series | None = None
        names = ["first", "second"][: random.choice([1, 1, 1, 2])]
        if self._chance(SERIES_SHARE):
            starts_at = users.now_microseconds() - random.choice([0, SECOND // 3])
            schedule = Schedule(names.pop(), random.choice(PERIODS), starts_at)
            self.series = users.add_series(
                schedule, replace(self._draw_rules(), ends_at=None), is_calm
            )
        self._plain = [users.add_game(name, self._draw_rules()) for name in names]

    @property
    def games(self) -> list[Game]:
        """Of a series, those that have begun and have been made."""
        if not (series := self.series):
            return self._plain
        begun = series.checker.schedule.begun_by(self._users.now_microseconds())
        made = [each.season_id for each in begun if series.checker.is_made(each.season_id)]
        return self._plain + list(map(series.game, made))

    async def create_seasons(self) -> None:
        gateway = self._users.any_gateway()
        for game in self._plain:
            await gateway.call(creation(game.season_id, game.checker.rules))
        if series := self.series:
            await gateway.call(series_creation(series.checker.schedule, series.checker.rules))
        for number, game in enumerate(self.games):
            if self.will_erase and (not number or self._chance(0.5)):
                await game.scorer.apply([self._of_leaver(game, "farewell")])
            await self.score(game, self._random.choice([1, 8, 20]))

    async def run(self) -> None:
        """Calls start on time, whether or not earlier ones have ended."""
        random, seconds = self._random, self._seconds
        rates: list[tuple[Action, float]] = [
            (self._write, WRITES_PER_SECOND),
            (self._moderate, ACTIONS_PER_SECOND),
            (self._read, READS_PER_SECOND),
            (self._set_tiers, random.choice([0, 0, 1, 3]) / seconds),
            (self._close, random.choice([0, 1]) / seconds),
            (self._examine, random.choice([0, 0, 1]) / seconds),
            (self.erase, self.will_erase / seconds),
            (self.report_leaver, 3 * self.will_erase / seconds),
            (self._ban_everywhere, self._will_ban / seconds),
        ]
        plan = [
            self._at(random.uniform(0, seconds), action)
            for action, rate in rates
            for _ in range(round(rate * seconds))
        ]
        await all_of(*plan)

    async def score(self, game: Game, events: int = 1) -> str:
        writer = game.writer if self._chance(ONE_SEASON_SHARE) else game.scorer
        return await self._send(writer, [self._draw_event(game) for _ in range(events)])

    async def erase(self, _: Game | None = None) -> None:
        request = scores_pb2.ErasePlayerRequest(player_id=LEAVER, request_id="one", reason="asked")
        await self._users.any_gateway().call(request)
        self._users.trace.count("erasure")

    async def report_leaver(self, game: Game) -> str:
        """A result that may arrive before the erasure, during it, or after."""
        return await self._send(game.scorer, [self._of_leaver(game, f"late{next(self._ids)}")])

    async def _ban_everywhere(self, game: Game) -> None:
        for action in ("ban", "unban", "ban")[: self._random.randint(1, 3)]:
            await game.scorer.everywhere(CHEAT, action)
            self._users.trace.count(f"{action} everywhere")
            await asyncio.sleep(self._random.uniform(0, 1.5))

    async def _examine(self, game: Game) -> None:
        trace, is_rebuild = self._users.trace, self._chance(2 / 3)
        kind = operations_pb2.RebuildRequest if is_rebuild else operations_pb2.VerifyRequest
        may_close = game.checker.replay.is_closing or game.checker.rules.ends_at
        request = kind(season_id=game.season_id, replay=not may_close and self._chance(0.3))
        try:
            progress = (await self._users.any_gateway().stream(request))[-1].progress
        except FailedPrecondition as error:
            # A close may overtake a replay, and a deposed leader may find the outbox trimmed.
            trace.count("examination refused", error)
            return
        failed = [f"{check.name}: {check.detail}" for check in progress.checks if not check.passed]
        if trace.counts["message repeated"] and "a new replica is wrong" in str(failed):
            # A shard refuses keys that it was sent twice, and the live board stays.
            trace.count("examination refused", failed)
            return
        require(progress.finished and progress.passed, "reconciliation", f"{request}: {failed}")
        trace.count("rebuild" if is_rebuild else "verify")

    async def _at(self, seconds: float, action: Action) -> None:
        await asyncio.sleep(seconds)
        try:
            error = await action(self._random.choice(self.games[-6:]))
        except OUTAGES as outage:
            error = describe(outage)
        # An erasure may outlast its call, and ends old versions.
        if error and self._is_calm and not self.will_erase:
            # The checker sees to it that each of these has a cause.
            is_answer = error.startswith(("PLAYER_NOT_FOUND", "SEASON_NOT_", "INVALID_ARG"))
            require(is_answer, "promise", f"with no fault, a call failed: {error}")

    async def _send(self, writer: Writer, writes: list[Write]) -> str:
        self._batches.append((writer, writes))
        attempt = await writer.attempt(writes)
        if writes[0].action == "void" and any(each.is_counted for each in attempt.results):
            self._users.trace.count("void")
        return attempt.error

    async def _write(self, game: Game) -> str:
        if (draw := self._random.random()) < 0.75:
            return await self.score(game, self._random.randint(1, 4))
        writer, writes = self._random.choice(self._batches[-4:])
        if draw > 0.93 and writes[0].action == "score" and writes[0].player_id != LEAVER:
            writes = [self._with_other_content(writer.rules, writes[0])]
        return await self._send(writer, writes)

    async def _moderate(self, game: Game) -> str:
        random, rules = self._random, game.checker.rules
        actions = ["correct", "correct", "correct", "remove", "ban", "unban", "void", "void"]
        actions += ["move"] * 2 * bool(rules.regions or rules.group_by)
        actions += ["set_metadata"] * (2 if rules.details else self._chance(0.2))
        write = Write("", game.writer.new_id(), random.choice(actions))
        write = drawing.filled(random, rules, write)
        # Many at once empty a bucket, or crowd one with a tie.
        players = random.sample(PLAYERS, random.choice([1, 2, 12]))
        if write.action == "correct":
            completed_at = self._a_moment_ago() if self._chance(0.3) else None
            write = write._replace(score=random.randint(-5, 30), completed_at=completed_at)
            own = game.checker.replay.season.players.get(players[0])
            if own and own.values and self._chance(0.4):
                # A correction that keeps the score has rules of its own.
                write = write._replace(
                    score=own.score,
                    tiebreaks=own.tiebreaks,
                    metadata=random.choice(["", write.metadata]),
                    completed_at=random.choice([None, self._a_moment_ago()]),
                )
        elif write.action == "move":
            write = drawing.move(random, rules, write)
        writes = [write._replace(player_id=each) for each in players]
        if write.action == "void":
            sent = [
                one
                for to, batch in self._batches
                if to in (game.scorer, game.writer)
                for one in batch
            ]
            writes = drawing.voids(
                random, write, [one for one in sent if one.player_id != LEAVER]
            ) or [write._replace(player_id=players[0], voided="none")]
        if write.action == "correct" and self._chance(MALFORMED_SHARE):
            writes[-1] = drawing.spoiled(random, rules, writes[-1])
        writer = random.choice([game.writer, game.scorer])
        return await self._send(game.writer if write.action == "correct" else writer, writes)

    async def _set_tiers(self, game: Game) -> str:
        tiers = () if self._chance(0.2) else drawing.tiers(self._random, HIGHEST_SCORE)
        call = await game.scorer.set_tiers(tiers)
        if not call.error:
            self._users.trace.count("change of tiers")
        return call.error

    async def _read(self, game: Game) -> str:
        """Of the newest version, an older one, a revision, or after a write."""
        random, checker, token = self._random, game.checker, ""
        kind, score = random.choice(list(questions.REQUESTS)), random.randint(-5, 30)
        question = questions.draw_for(random, kind, PLAYERS, checker.rules, score)
        reader = game.reader
        if (draw := random.random()) < 0.2:
            question.after, token = random.choice([game.writer, game.scorer]).latest
        elif draw < 0.4 and checker.versions.proposed:
            question.version = random.choice(list(checker.versions.proposed)[-5:])
        elif draw < 0.6 and checker.replay.revisions:
            question.revision = random.randint(1, len(checker.replay.revisions))
        elif draw < 0.8 and game.series_writer and self.series:
            reader = self.series.reader(drawing.alias(random, self.series.checker.schedule))
        if kind != "page":
            return (await reader.ask(self._users.any_gateway(), question, token)).error
        question.kind, steps = "top", [random.choice([1, 1, -1])]
        reads = await reader.turn_pages(self._users.any_gateway, question, steps, token)
        return reads[-1].error

    async def _close(self, game: Game) -> None:
        replay, request = game.checker.replay, seasons_pb2.CloseSeasonRequest
        replay.is_closing = True
        await self._users.any_gateway().call(request(season_id=game.season_id))
        replay.closed_at = min(replay.closed_at, self._users.now_microseconds())

    def _draw_rules(self) -> Rules:
        choose, lasts = self._random.choice, self._random.uniform(1, self._seconds + 1)
        ends_at = self._users.now_microseconds() + int(lasts * SECOND)
        rules = replace(
            drawing.rules(self._random, REGIONS, HIGHEST_SCORE),
            ends_at=ends_at if self._chance(0.15) else None,
            grace=choose([0, SECOND // 2]),
        )
        bounds: dict[str, Any] = {"min_score": choose([None, None, None, -2])}
        if rules.operator == "sum":
            bounds["min_total"] = choose([None, 0, -4])
        # The leaver's score is far above the rest.
        if not self.will_erase:
            bounds["max_score"] = choose([None, None, None, 20])
            bounds["max_total"] = choose([None, 15, 28]) if rules.operator == "sum" else None
        return replace(rules, **bounds)

    def _draw_event(self, game: Game) -> Write:
        random, rules = self._random, game.checker.rules
        has_version = rules.operator != "sum" and self._chance(0.2)
        completed_at, timing = self._a_moment_ago(), random.random()
        event = Write(
            CHEAT if self._will_ban and self._chance(0.15) else random.choice(PLAYERS),
            f"event{next(self._ids)}",
            score=random.randint(-3, random.choice([3, HIGHEST_SCORE])),
            version=random.randint(1, 5) if has_version else None,
            completed_at=completed_at if timing < 0.3 else None,
            assumed_at=completed_at if timing > 0.85 else None,
            region=random.choice(["", *rules.regions]),
        )
        event = drawing.filled(random, rules, event)
        own = game.checker.replay.season.players.get(event.player_id)
        if own and own.values and self._chance(0.2):
            # One that leaves the player's score as it is may still change their details.
            score, *rest = (0 if rules.operator == "sum" else each for each in own.values)
            event = event._replace(score=score, tiebreaks=tuple(rest))
            if timing < 0.5:
                event = event._replace(completed_at=own.reached_at + random.randint(-1, 1))
        return drawing.spoiled(random, rules, event) if self._chance(MALFORMED_SHARE) else event

    def _of_leaver(self, game: Game, write_id: str) -> Write:
        event = Write(LEAVER, write_id, score=10**9)
        return drawing.filled(self._random, game.checker.rules, event)

    def _with_other_content(self, rules: Rules, event: Write) -> Write:
        """Under the same id, and different in one field."""
        fresh = 100 + next(self._ids)
        others = [event._replace(score=fresh)]
        if event.tiebreaks:
            others.append(event._replace(tiebreaks=(*event.tiebreaks[:-1], fresh)))
        if rules.group_by:
            others.append(event._replace(groups=((rules.group_by[0], str(fresh)),)))
        if rules.details:
            others.append(event._replace(metadata=str(fresh)))
        return self._random.choice(others)

    def _a_moment_ago(self) -> int:
        """On a coarse clock, so that two results may have one time."""
        time = self._users.now_microseconds() - self._random.randrange(SECOND)
        return time - time % self._random.choice([1, SECOND // 2])

    def _chance(self, share: float) -> bool:
        return self._random.random() < share
