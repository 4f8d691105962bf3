"""The steady load of a run: match services, a moderator, and players who look at the board."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from random import Random

from chaos.checker.model import Write
from chaos.checker.rules import Rules
from chaos.checker.series.schedule import Schedule
from chaos.traffic import drawing, questions
from chaos.traffic.gateway import Gateway
from chaos.traffic.reader import Reader
from chaos.traffic.writer import Writer

PLAYERS = 2_000
# Few enough that most scores are tied.
HIGHEST_SCORE = 999
# Of an event under `sum`, either way.
LARGEST_STEP = 50
EVENTS_A_CALL = 15
RESENT_SHARE = 0.1
MALFORMED_SHARE = 0.02
NEW_TIERS_SHARE = 0.1
# Of the reads in a series.
ALIAS_SHARE = 0.6
_ID_STYLES = ("p{}", "{}", "ü{}", "選手{}", "🏆 {}", "a-rather-longer-player-id/{}")
_KINDS = [kind for kind in questions.REQUESTS if kind != "export"]
_ACTIONS = ("correct",) * 4 + ("remove", "ban", "unban", "unban", "void", "void")


def player_id(number: int) -> str:
    return _ID_STYLES[number % len(_ID_STYLES)].format(number)


class Crowd:
    def __init__(
        self,
        rules: Rules,
        gateways: Sequence[Gateway],
        writer: Writer,
        reader: Reader,
        seed: int,
        schedule: Schedule | None = None,
    ) -> None:
        self.players = [player_id(number) for number in range(PLAYERS)]
        self._rules = rules
        self._gateways = gateways
        self._writer = writer
        self._reader = reader
        self._seed = seed
        self._schedule = schedule
        self._sent: deque[list[Write]] = deque(maxlen=20)
        self._versions: deque[int] = deque(maxlen=100)
        self._banned: deque[str] = deque()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._stopping: set[str] = set()

    def event(self, random: Random, player: str = "") -> Write:
        is_sum = self._rules.operator == "sum"
        low, high = (-LARGEST_STEP, LARGEST_STEP) if is_sum else (0, HIGHEST_SCORE)
        event = Write(
            write_id=self._writer.new_id(),
            player_id=player or random.choice(self.players),
            score=random.randint(low, high),
            region=random.choice(("", *self._rules.regions)),
        )
        return drawing.filled(random, self._rules, event)

    async def populate(self) -> None:
        """A tenth of the players arrive only later."""
        random = Random(f"{self._seed} population")
        await self._writer.apply(
            [self.event(random, each) for each in self.players[PLAYERS // 10 :]]
        )

    def start(self, group: asyncio.TaskGroup) -> None:
        steps: dict[str, tuple[Callable[[Random], Awaitable[None]], float]] = {
            "moderator": (self._moderate, 0.3)
        }
        for number, gateway in enumerate(self._gateways):
            steps[f"writer {number}"] = self._write, 0.15
            for each in range(2):
                steps[f"reader {number}.{each}"] = partial(self._read, gateway), 0.08
        for name, (step, pause_seconds) in steps.items():
            self._tasks[name] = group.create_task(self._repeat(name, step, pause_seconds))

    async def stop(self, *names: str) -> None:
        """All by default. A write that is under way is first seen through."""
        self._stopping.update(names or self._tasks)
        await asyncio.wait([self._tasks[name] for name in self._stopping])

    async def _repeat(
        self, name: str, step: Callable[[Random], Awaitable[None]], pause_seconds: float
    ) -> None:
        random = Random(f"{self._seed} {name}")
        while name not in self._stopping:
            await step(random)
            await asyncio.sleep(random.uniform(0, 2 * pause_seconds))

    async def _write(self, random: Random) -> None:
        if self._sent and random.random() < RESENT_SHARE:
            events = random.choice(self._sent)
        else:
            events = [self.event(random) for _ in range(EVENTS_A_CALL)]
            for at, event in enumerate(events):
                if random.random() < MALFORMED_SHARE:
                    events[at] = drawing.spoiled(random, self._rules, event)
            self._sent.append(events)
        await self._writer.apply(events)

    async def _moderate(self, random: Random) -> None:
        if self._rules.tiers and random.random() < NEW_TIERS_SHARE:
            await self._writer.set_tiers(drawing.tiers(random, HIGHEST_SCORE))
            return
        actions = _ACTIONS + ("set_metadata",) * 3 * self._rules.details
        actions += ("move",) * 2 * bool(self._rules.regions or self._rules.group_by)
        if self._writer.is_to_series:
            actions = tuple(each for each in actions if each != "correct")
        action, player = random.choice(actions), random.choice(self.players)
        if action == "ban":
            self._banned.append(player)
        elif action == "unban" and self._banned:
            player = self._banned.popleft()
        score = random.randint(0, HIGHEST_SCORE) if action == "correct" else None
        write = drawing.filled(
            random, self._rules, Write(player, self._writer.new_id(), action, score)
        )
        writes = [drawing.move(random, self._rules, write) if action == "move" else write]
        if action == "void":
            writes = drawing.voids(random, write, self._sent[-1] if self._sent else [])
        if writes:
            await self._writer.apply(writes)

    async def _read(self, gateway: Gateway, random: Random) -> None:
        kind, score, token = random.choice(_KINDS), random.randint(-100, HIGHEST_SCORE + 100), ""
        question = questions.draw_for(random, kind, self.players, self._rules, score)
        reader = self._reader
        if self._schedule and random.random() < ALIAS_SHARE:
            reader = replace(reader, season_id=drawing.alias(random, self._schedule))
        if kind == "page":
            question.kind, any_gateway = "top", partial(random.choice, self._gateways)
            await reader.turn_pages(any_gateway, question, (1, 1, -1))
            return
        if (draw := random.random()) < 0.15 and self._versions and reader is self._reader:
            question.version = random.choice(self._versions)
        elif draw < 0.2:
            question.after, token = self._writer.latest
        read = await reader.ask(gateway, question, token)
        if read.answer and not question.version and reader is self._reader:
            self._versions.append(read.answer.version)
