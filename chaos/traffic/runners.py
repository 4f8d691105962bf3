"""Players of a series whose every event adds 1, so that the boards say how often each counted."""

import asyncio
from collections import Counter, defaultdict
from contextlib import suppress
from random import Random
from typing import Any

from chaos.checker.findings import Broken, require
from chaos.checker.history import Answer, Question
from chaos.checker.model import Result, Write
from chaos.checker.series.checker import SeriesChecker
from chaos.checker.series.schedule import SECOND, Slot
from chaos.traffic.reader import Reader
from chaos.traffic.writer import Writer
from chaos.witness import outcome_name
from rankshard.errors import DeadlineExceeded, Unavailable
from rankshard.runtime.tasks import all_of
from rankshard.v1.scores_pb2 import GetHistoryRequest

RULES: dict[str, Any] = {"operator": "sum", "min_total": None, "max_total": None}
PLAYERS = [f"runner {number}" for number in range(8)]
CALLS_ACROSS = 16
POLL_SECONDS = 0.2
WAIT_SECONDS = 40.0


class Runners:
    """The series has `RULES`, and its first period is the shortest."""

    def __init__(self, random: Random, writer: Writer, series: SeriesChecker) -> None:
        self._random = random
        self._writer = writer
        self._series = series
        self._now = writer.now
        # By season: each event that went there, and its first answer.
        self._told: defaultdict[str, dict[Write, Result]] = defaultdict(dict)

    def season_in(self, seconds: float) -> Slot:
        """Of the first period."""
        schedule = self._series.schedule
        return schedule.slot(schedule.periods[0], int((self._now() + seconds) * SECOND))

    async def sleep_until(self, microseconds: float) -> None:
        await asyncio.sleep(max(microseconds / SECOND - self._now(), 0))

    async def run_across(self, resets_at: int) -> None:
        """From a second before the reset to a second after. Second copies all come after it."""

        async def send_twice(number: int) -> None:
            await self.sleep_until(resets_at + (2 * number / CALLS_ACROSS - 1) * SECOND)
            now = int(self._now() * SECOND)
            times = None, None, now, now - SECOND // 2, resets_at - 1, resets_at
            await self.send_twice([self._random.choice(times) for _ in PLAYERS], resets_at)

        await all_of(*map(send_twice, range(CALLS_ACROSS)))

    async def send_twice(self, times: list[int | None], again_after: int) -> None:
        """An event of each of the first players, with these times of completion."""
        each = Write("", self._writer.new_id(), score=1)
        each = each._replace(tiebreaks=(0,) * len(self._series.rules.tiebreaks))
        pairs = zip(PLAYERS, times, strict=False)
        events = [each._replace(player_id=name, completed_at=time) for name, time in pairs]
        first = await self._writer.see_through(events)
        await self.sleep_until(again_after + self._random.uniform(0.1, 1) * SECOND)
        second = await self._writer.see_through(events)
        for event, told, again in zip(events, first.seasons, second.seasons, strict=True):
            right = [one._replace(result=one.result._replace(is_duplicate=True)) for one in told]
            require(again == right, "doubled", f"{event} was told {told}, and then {again}")
            for season_id, result, _ in told:
                # Only a result that comes after its season's grace may be refused.
                is_late = event.completed_at and result.outcome == "OUT_OF_SEASON"
                require(result.is_counted or is_late, "outcome", f"{event} was told {told}")
                self._told[season_id][event] = result

    async def count(self, since: int) -> dict[str, int]:
        """Holds each season from then on to the answers, and returns their numbers of players.

        Those that have ended are read once they are FINAL.
        """
        schedule, now = self._series.schedule, int(self._now() * SECOND)
        slots = [
            one for each in schedule.periods for one in schedule.slots_between(each, since, now)
        ]
        totals = await all_of(*(self._count(slot, now) for slot in slots))
        return {slot.season_id: total for slot, total in zip(slots, totals, strict=True)}

    async def _count(self, slot: Slot, now: int) -> int:
        reader, problem = Reader(slot.season_id, self._writer.record, self._now), "it is not made"
        has_ended = slot.ends_at is not None and slot.ends_at <= now
        while self._now() < now / SECOND + WAIT_SECONDS:
            if self._series.is_made(slot.season_id):
                read = await reader.ask(self._writer.any_gateway(), Question("export"))
                answer, problem = read.answer, read.error or "it is behind, or is not FINAL"
                if answer and (answer.is_final or (answer.as_of > now / SECOND and not has_ended)):
                    self._check_board(slot.season_id, answer)
                    with suppress(Unavailable, DeadlineExceeded):
                        await self._check_history(slot.season_id, self._random.choice(PLAYERS))
                        return answer.total
            await asyncio.sleep(POLL_SECONDS)
        raise Broken("recovery", f"waited {WAIT_SECONDS:g} s for {slot.season_id}: {problem}")

    def _check_board(self, season_id: str, answer: Answer) -> None:
        shown = {name: score for name, score, *_ in answer.entries if name in PLAYERS}
        told = self._told[season_id].items()
        right = Counter(event.player_id for event, result in told if result.is_counted)
        require(shown == right, "doubled", f"{season_id} has {shown}, and the answers give {right}")

    async def _check_history(self, season_id: str, player_id: str) -> None:
        request = GetHistoryRequest(season_id=season_id, player_id=player_id, limit=5)
        listed: list[tuple[str, str, int]] = []
        while True:
            page = await self._writer.any_gateway().call(request)
            listed += [
                (one.event_id, outcome_name(one.outcome), one.score_after) for one in page.items
            ]
            request.page_token = page.next_page_token
            if not request.page_token:
                break
        told = [each for each in self._told[season_id].items() if each[0].player_id == player_id]
        right = [(event.write_id, result.outcome, result.score or 0) for event, result in told]
        detail = f"the history of {player_id} in {season_id} is {listed}, and not {right}"
        require(sorted(listed) == sorted(right), "season", detail)
