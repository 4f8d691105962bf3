"""Puts a question to a gateway, and records what comes back."""

import itertools
import time
from collections.abc import Callable
from typing import Any

import grpc

from chaos.history import Answer, Entry, Question, Read, Record
from chaos.traffic.gateway import Gateway, describe
from rankshard.v1 import leaderboard_pb2 as pb

EXPORT_SECONDS = 15.0


class Reader:
    def __init__(self, season_id: str, record: Callable[[Record], None]) -> None:
        self._season_id = season_id
        self._record = record
        # Named in every read. 0 is the latest.
        self.revision = 0

    async def ask(self, gateway: Gateway, question: Question, token: str = "") -> Read:
        """`token` is that of the write in `question.after`."""
        return (await self._ask(gateway, question, token))[0]

    async def turn_pages(
        self, gateways: Callable[[], Gateway], first: Question, pages: int
    ) -> list[Read]:
        """Goes forward, and then one page back. Each page must go on where the last one ended."""
        read, response = await self._ask(gateways(), first)
        reads = [read]
        for step in [1] * pages + [-1]:
            if not read.answer or (step < 0 and len(reads) == 1):
                break
            start = read.question.start + step * first.size
            if start > read.answer.total:
                continue
            token = response.next_page_token if step > 0 else response.previous_page_token
            page = Question("page", first.region, read.answer.version, [], start, first.size)
            read, response = await self._ask(gateways(), page, token)
            reads.append(read)
        return reads

    async def _ask(self, gateway: Gateway, question: Question, token: str = "") -> tuple[Read, Any]:
        read, response = Read(0.0, time.time(), gateway.name, question), None
        try:
            response, entries = await self._call(gateway, question, token)
        except grpc.aio.AioRpcError as error:
            read.error = describe(error)
        else:
            read.answer = Answer(
                response.leaderboard_version,
                response.total,
                response.as_of.ToMicroseconds() / 1e6,
                entries,
                response.revision,
                response.stale,
            )
            if question.kind == "friends":
                read.answer.global_ranks = [entry.global_rank for entry in response.entries]
            if question.kind in ("neighbors", "screens"):
                read.answer.top = list(map(_entry, response.top_entries))
            if question.kind == "screens":
                read.answer.counts = list(response.counts)
        read.at = time.time()
        self._record(read)
        return read, response

    async def _call(
        self, gateway: Gateway, question: Question, token: str
    ) -> tuple[Any, list[Entry]]:
        board, players, size = gateway.board, question.players, question.size
        choice: dict[str, Any] = {"season_id": self._season_id}
        if question.kind != "page":
            choice |= {"version": question.version, "after": token}
            choice |= {"revision": 0 if question.version else self.revision}
        if question.region:
            choice["region"] = question.region
        match question.kind:
            case "top":
                request: Any = pb.GetTopRequest(start=question.start, limit=size, **choice)
                reply = await gateway.call(board.GetTop, request)
            case "page":
                request = pb.GetTopRequest(page_token=token, limit=size, **choice)
                reply = await gateway.call(board.GetTop, request)
            case "neighbors":
                request = pb.GetNeighborsRequest(
                    player_id=players[0], radius=size, top=question.top, **choice
                )
                reply = await gateway.call(board.GetNeighbors, request)
            case "screens":
                request = pb.BatchGetNeighborsRequest(
                    player_ids=players, radius=size, top=question.top, **choice
                )
                reply = await gateway.call(board.BatchGetNeighbors, request)
                columns = reply.player_ids, reply.scores, reply.ranks, reply.positions
                return reply, list(map(Entry, *columns))
            case "friends":
                request = pb.GetFriendsRequest(player_ids=players, **choice)
                reply = await gateway.call(board.GetFriends, request)
            case "rank":
                request = pb.GetRankRequest(player_id=players[0], **choice)
                reply = await gateway.call(board.GetRank, request)
                return reply, [_entry(reply.entry)]
            case "ranks":
                request = pb.BatchGetRanksRequest(
                    player_ids=players, include_positions=True, **choice
                )
                reply = await gateway.call(board.BatchGetRanks, request)
                return reply, list(map(Entry, players, reply.scores, reply.ranks, reply.positions))
            case "score":
                request = pb.GetScoreRankRequest(score=question.score, **choice)
                reply = await gateway.call(board.GetScoreRank, request)
                return reply, [Entry("", question.score, reply.rank, 0)]
            case "export":
                request, entries = pb.ExportRequest(live=True, **choice), list[Entry]()
                async for reply in gateway.call(board.Export, request, EXPORT_SECONDS):
                    positions = itertools.count(reply.first_position)
                    entries += map(Entry, reply.player_ids, reply.scores, reply.ranks, positions)
                return reply, entries
        return reply, list(map(_entry, reply.entries))


def _entry(entry: pb.Entry) -> Entry:
    return Entry(entry.player_id, entry.score, entry.rank, entry.position)
