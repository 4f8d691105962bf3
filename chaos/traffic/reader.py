"""Puts a question to a gateway, and records what comes back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from chaos.checker.history import ALIAS_PREFIX, LEAVER, Question, Read, Record
from chaos.traffic.gateway import Gateway, describe
from chaos.traffic.questions import REQUESTS, answer_of, fields_of
from rankshard.errors import RankshardError


@dataclass
class Reader:
    season_id: str
    record: Callable[[Record], None]
    now: Callable[[], float]
    # Named in every read that names no version. 0 is the latest.
    revision: int = 0

    async def ask(self, gateway: Gateway, question: Question, token: str = "") -> Read:
        """`token` is that of the writes in `question.after`."""
        return (await self._ask(gateway, question, after=token))[0]

    async def turn_pages(
        self,
        gateways: Callable[[], Gateway],
        first: Question,
        steps: Iterable[int],
        token: str = "",
    ) -> list[Read]:
        """A step of 1 goes forward, and -1 back. Each page must go on where the last one ended."""
        read, reply = await self._ask(gateways(), first, after=token)
        reads = [read]
        for step in steps:
            if not (answer := read.answer) or not answer.entries:
                break
            low, high = answer.entries[0].position, answer.entries[-1].position
            start, size = high + 1, first.size
            if step < 0:
                start, size = max(low - size, 1), min(low - 1, size)
            if size and start <= answer.total:
                page = Question("page", first.region, answer.version, [], start, size)
                page.group, page.season_id = first.group, answer.season_id
                token = reply.next_page_token if step > 0 else reply.previous_page_token
                read, reply = await self._ask(gateways(), page, page_token=token)
                reads.append(read)
        return reads

    async def _ask(self, gateway: Gateway, question: Question, **token: str) -> tuple[Read, Any]:
        if not question.version:
            question.revision = question.revision or self.revision
        question.season_id = question.season_id or self.season_id
        request = REQUESTS[question.kind](season_id=self.season_id, **fields_of(question), **token)
        read, replies = Read(0.0, self.now(), gateway.name, question), [None]
        try:
            is_stream = question.kind == "export"
            replies = await gateway.stream(request) if is_stream else [await gateway.call(request)]
            read.answer = answer = answer_of(question, replies)
            for entries in (answer.entries, answer.top):
                for at, entry in enumerate(entries):
                    if entry.player_id.startswith(ALIAS_PREFIX):
                        entries[at] = entry._replace(player_id=LEAVER)
            for at, extras in enumerate(answer.extras):
                if extras.player_id.startswith(ALIAS_PREFIX):
                    answer.extras[at] = extras._replace(player_id=LEAVER, is_alias=True)
            for at, (player_id, groups) in enumerate(answer.groups):
                if player_id.startswith(ALIAS_PREFIX):
                    answer.groups[at] = LEAVER, groups
        except RankshardError as error:
            read.error = describe(error)
        read.at = self.now()
        self.record(read)
        return read, replies[0]
