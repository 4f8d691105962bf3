"""The steady load of a run: match services, a moderator, and players who look at the board."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from random import Random

from chaos.checker.ranking import Rules
from chaos.history import Question, ReadKind
from chaos.traffic.gateway import Gateway
from chaos.traffic.reader import Reader
from chaos.traffic.writer import Writer
from rankshard.v1 import scores_pb2 as pb

PLAYERS = 2_000
# Few enough that most scores are tied.
HIGHEST_SCORE = 999
EVENTS_A_CALL = 15
RESENT_SHARE = 0.1
_ID_STYLES = ("p{}", "{}", "ü{}", "選手{}", "🏆 {}", "a-rather-longer-player-id/{}")
_KINDS: tuple[ReadKind, ...] = (
    "top",
    "page",
    "rank",
    "ranks",
    "neighbors",
    "screens",
    "score",
    "friends",
)
_ACTIONS = (pb.ACTION_CORRECT,) * 4 + (pb.ACTION_REMOVE, pb.ACTION_BAN) + (pb.ACTION_UNBAN,) * 2


def player_id(number: int) -> str:
    return _ID_STYLES[number % len(_ID_STYLES)].format(number)


class Crowd:
    def __init__(
        self, rules: Rules, gateways: Sequence[Gateway], writer: Writer, reader: Reader, seed: int
    ) -> None:
        self.players = [player_id(number) for number in range(PLAYERS)]
        self._rules = rules
        self._gateways = gateways
        self._writer = writer
        self._reader = reader
        self._seed = seed
        self._sent: deque[list[pb.ScoreEvent]] = deque(maxlen=20)
        self._versions: deque[int] = deque(maxlen=100)
        self._banned: deque[str] = deque()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._stopping: set[str] = set()

    def event(self, random: Random, player: str = "") -> pb.ScoreEvent:
        is_sum = self._rules.operator == "sum"
        return pb.ScoreEvent(
            event_id=self._writer.new_id(),
            player_id=player or random.choice(self.players),
            score=random.randint(-50, 50) if is_sum else random.randint(0, HIGHEST_SCORE),
            region=random.choice(("", *self._rules.regions)),
        )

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
            self._sent.append(events)
        await self._writer.apply(events)

    async def _moderate(self, random: Random) -> None:
        change = pb.Adjustment(
            player_id=random.choice(self.players), action=random.choice(_ACTIONS)
        )
        if change.action == pb.ACTION_CORRECT:
            change.score = random.randint(0, HIGHEST_SCORE)
        elif change.action == pb.ACTION_BAN:
            self._banned.append(change.player_id)
        elif change.action == pb.ACTION_UNBAN and self._banned:
            change.player_id = self._banned.popleft()
        await self._writer.adjust([change])

    async def _read(self, gateway: Gateway, random: Random) -> None:
        question, token = self._question(random), ""
        if question.kind == "page":
            question.kind = "top"
            await self._reader.turn_pages(partial(random.choice, self._gateways), question, 2)
            return
        if (draw := random.random()) < 0.15 and self._versions:
            question.version = random.choice(self._versions)
        elif draw < 0.2 and self._writer.latest:
            question.after, token = self._writer.latest
        read = await self._reader.ask(gateway, question, token)
        if read.answer and not question.version:
            self._versions.append(read.answer.version)

    def _question(self, random: Random) -> Question:
        question = Question(random.choice(_KINDS))
        if question.kind != "friends":
            question.region = random.choice(("", "", *self._rules.regions))
        match question.kind:
            case "top":
                question.size = 100
            case "page":
                question.start, question.size = random.randint(1, len(self.players)), 25
            case "rank":
                question.players = [random.choice(self.players)]
            case "neighbors":
                question.players, question.size = [random.choice(self.players)], 10
                question.top = random.choice((0, 20))
            case "screens":
                question.players = [*random.sample(self.players, 4), "nobody"]
                question.size, question.top = 10, 20
            case "ranks" | "friends":
                question.players = [*random.sample(self.players, 40), "nobody"]
            case "score":
                question.score = random.randint(-100, HIGHEST_SCORE + 100)
        return question
