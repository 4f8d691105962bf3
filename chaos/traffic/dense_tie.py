"""One huge tie in a dense season, from its start to its end, on a real or a simulated cluster."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random

from chaos.checker.findings import require
from chaos.checker.history import Question, Read
from chaos.checker.model import Write
from chaos.traffic import questions
from chaos.traffic.reader import Reader
from chaos.traffic.writer import Writer
from rankshard.errors import DeadlineExceeded, Unavailable
from rankshard.v1.operations_pb2 import GetLayoutRequest

POLL_SECONDS = 0.2
WAIT_SECONDS = 60.0
# Of the players, one in this many is outside the tie, and as many stay in it to the end.
FEW = 10


@dataclass
class DenseTie:
    """The players must be enough to fill six buckets."""

    random: Random
    writer: Writer
    reader: Reader
    players: Sequence[str]
    # Those that got neither an answer nor word that their player is absent.
    failed_reads: list[Read] = field(default_factory=list)
    # Reads that were answered from the version of an earlier step.
    old_reads: int = 0
    _versions: list[int] = field(default_factory=list)

    async def play(self) -> None:
        """The tie is split, shrinks, is merged and ends. Each step reads all earlier ones again."""
        players = self.random.sample(self.players, len(self.players))
        score, few = self.random.randint(10_000, 20_000), len(players) // FEW
        others, last, most = players[:few], players[few : 2 * few], players[2 * few :]
        # The ranks behind the tie depend on its counting once, however many buckets hold it.
        around = {each: score + (-1) ** at * (1 + at % 7) for at, each in enumerate(others)}
        await self.writer.correct(dict.fromkeys(last + most, score) | around)
        cuts = await self._cuts(score, "the tie to be split", lambda cuts: cuts >= 3)
        await self._read_every_version(score)

        write_id = self.writer.new_id()
        await self.writer.apply([Write(each, write_id, "remove") for each in most])
        await self._read_every_version(score)
        await self._cuts(score, "the tie's buckets to merge", lambda left: left <= cuts - 2)
        await self._read_every_version(score)

        await self.writer.correct(dict.fromkeys(last, score + 1))
        await self._read_every_version(score)

    async def _cuts(self, score: int, what: str, is_due: Callable[[int], bool]) -> int:
        """Waits on how many of the global board's buckets begin with the score."""
        cuts, request = 0, GetLayoutRequest(season_id=self.writer.season_id)

        async def look() -> bool:
            nonlocal cuts
            buckets = (await self.writer.any_gateway().call(request)).buckets
            whole = [each for each in buckets if not (each.first_region or each.first_grouping)]
            cuts = sum(each.first_score == score for each in whole)
            return bool(buckets) and is_due(cuts)

        await self._until(look, what)
        return cuts

    async def _read_every_version(self, score: int) -> None:
        began_at, any_gateway = self.writer.now(), self.writer.any_gateway

        async def is_current() -> bool:
            answer = (await self.reader.ask(any_gateway(), Question("top", size=1))).answer
            if not answer or answer.as_of <= began_at:
                return False
            self._versions.append(answer.version)
            return True

        await self._until(is_current, "a new version")
        for version in self._versions:
            for question in questions.sweep(self.random, self.players, self.writer.rules, score):
                question.version = version
                read = await self.reader.ask(any_gateway(), question)
                self.old_reads += bool(read.answer) and version != self._versions[-1]
                if read.error and not read.error.startswith("PLAYER_NOT_FOUND"):
                    self.failed_reads.append(read)

    async def _until(self, condition: Callable[[], Awaitable[bool]], what: str) -> None:
        deadline = self.writer.now() + WAIT_SECONDS
        while True:
            with suppress(Unavailable, DeadlineExceeded):
                if await condition():
                    return
            require(self.writer.now() < deadline, "fault", f"waited {WAIT_SECONDS:g} s for {what}")
            await asyncio.sleep(POLL_SECONDS)
