"""Each kind of read, and the answer that the model expects of it."""

from collections.abc import Iterable, Sequence
from itertools import islice
from random import Random
from typing import Any

from chaos.simulator import model
from chaos.simulator.client import Client
from chaos.simulator.history import ALIAS_PREFIX, LEAVER, Cut, History
from chaos.simulator.model import Entry, Write
from chaos.simulator.record import require
from rankshard.errors import PlayerNotFound
from rankshard.v1 import leaderboard_pb2 as pb


class Read:
    """One read of a season: the newest version, an older one, a revision, or after a write."""

    def __init__(self, client: Client, random: Random, history: History, gateway: str) -> None:
        self._client = client
        self._random = random
        self._history = history
        self._choice: dict[str, Any] = {"season_id": history.season_id}
        self._after: Sequence[Write] = ()
        self._gateway = gateway
        self._shown_before = client.shown[gateway, history]
        self._region = ""

    def after_last_write(self) -> None:
        if last := self._client.acknowledged.get(self._history):
            self._choice["after"], self._after = last.token, last.writes

    def choose_version(self) -> None:
        history, draw = self._history, self._random.random()
        self._region = self._random.choice(["", "", *history.rules.regions])
        if draw < 0.2:
            self.after_last_write()
        elif draw < 0.4 and history.versions:
            self._choice["version"] = self._random.choice(list(history.versions)[-5:])
        elif draw < 0.6 and history.revisions:
            self._choice["revision"] = self._random.randint(1, len(history.revisions))

    async def whole(self) -> Any:
        response, board = await self._ask(pb.GetTopRequest, limit=1_000)
        self._expect(_entries(response.entries), board)
        return response

    async def pages(self, _: Sequence[str]) -> None:
        limit, start = self._random.randint(2, 8), self._random.randint(0, 12)
        page, board = await self._ask(pb.GetTopRequest, limit=limit, start=start + 1)
        self._expect(_entries(page.entries), board[start : start + limit])
        self._expect(bool(page.next_page_token), start + limit < len(board))
        token, window = page.next_page_token, board[start + limit : start + 2 * limit]
        if not token or self._random.random() < 0.3:
            token, window = page.previous_page_token, board[max(start - limit, 0) : start]
        if token:
            turned, _board = await self._ask(pb.GetTopRequest, page_token=token)
            self._expect(turned.leaderboard_version, page.leaderboard_version)
            self._expect(_entries(turned.entries), window)

    async def by_rank(self, _: Sequence[str]) -> None:
        low = self._random.randint(1, 10)
        high = low + self._random.randint(0, 8)
        page, board = await self._ask(pb.GetTopRequest, from_rank=low, to_rank=high)
        self._expect(_entries(page.entries), [one for one in board if low <= one.rank <= high])

    async def rank(self, player_ids: Sequence[str]) -> None:
        response, board = await self._ask(pb.GetRankRequest, player_id=player_ids[0])
        own = [entry for entry in board if entry.player_id == player_ids[0]]
        self._expect(_entries([response.entry]), own)
        self._expect(response.entry.top_percent, 100 * own[0].rank / len(board))

    async def ranks(self, player_ids: Sequence[str]) -> None:
        response, board = await self._ask(
            pb.BatchGetRanksRequest, player_ids=player_ids, include_positions=True
        )
        found = {entry.player_id: entry[1:] for entry in board}
        self._expect(
            list(zip(response.scores, response.ranks, response.positions, strict=True)),
            [found.get(player_id, (0, 0, 0)) for player_id in player_ids],
        )

    async def neighbors(self, player_ids: Sequence[str]) -> None:
        sizes = self._screen_sizes()
        response, board = await self._ask(pb.GetNeighborsRequest, player_id=player_ids[0], **sizes)
        self._expect(_entries(response.entries), _near(board, player_ids[0], sizes["radius"]))
        self._expect(_entries(response.top_entries), board[: sizes["top"]])

    async def screens(self, player_ids: Sequence[str]) -> None:
        sizes, as_windows = self._screen_sizes(), self._random.random() < 0.5
        response, board = await self._ask(
            pb.BatchGetNeighborsRequest, player_ids=player_ids, as_windows=as_windows, **sizes
        )
        windows = [_entries(window.entries) for window in response.windows]
        if not as_windows:
            names = map(_named, response.player_ids)
            rows = map(Entry, names, response.scores, response.ranks, response.positions)
            windows = [list(islice(rows, count)) for count in response.counts]
            self._expect(list(rows), [])
        self._expect(windows, [_near(board, each, sizes["radius"]) for each in player_ids])
        self._expect(_entries(response.top_entries), board[: sizes["top"]])

    def _screen_sizes(self) -> dict[str, int]:
        return {"radius": self._random.randint(0, 6), "top": self._random.choice([0, 3, 100])}

    async def score_rank(self, _: Sequence[str]) -> None:
        rules, score = self._history.rules, self._random.randint(-5, 30)
        response, board = await self._ask(pb.GetScoreRankRequest, score=score)
        # Under `first`, all who have the score already are ahead.
        bar = rules.badness(score) + (rules.ties == "first")
        self._expect(response.rank, 1 + sum(rules.badness(one.score) < bar for one in board))

    async def friends(self, player_ids: Sequence[str]) -> None:
        self._region = ""
        response, board = await self._ask(pb.GetFriendsRequest, player_ids=player_ids)
        players = self._history.players(self._history.versions[response.leaderboard_version])
        among = model.ranking(
            self._history.rules, {id: players[id] for id in players if id in player_ids}
        )
        self._expect(_entries(response.entries), among)
        self._expect(
            [entry.global_rank for entry in response.entries],
            [entry.rank for entry in board if entry.player_id in player_ids],
        )

    async def export(self, _: Sequence[str]) -> None:
        request = pb.ExportRequest(**self._choice, region=self._region, live=True)
        sent_at, entries = self._client.now(), list[Entry]()
        responses = await self._client.stream(request, self._gateway)
        board = self._board(request, responses[0], sent_at)
        for each in responses:
            self._expect(each.leaderboard_version, responses[0].leaderboard_version)
            rows = zip(map(_named, each.player_ids), each.scores, each.ranks, strict=True)
            entries += [Entry(*row, at) for at, row in enumerate(rows, each.first_position)]
        self._expect(entries, board)

    async def _ask(self, kind: Any, **fields: Any) -> tuple[Any, list[Entry]]:
        if self._region:
            fields["region"] = self._region
        request, sent_at = kind(**self._choice, **fields), self._client.now()
        try:
            response = await self._client.call(request, self._gateway)
        except PlayerNotFound:
            self._check_absent(request)
            raise
        return response, self._board(request, response, sent_at)

    def _board(self, request: Any, response: Any, sent_at: int) -> list[Entry]:
        cut = self._client.check_version(self._history, request, response, sent_at, self._after)
        if not request.version and not request.revision:
            version, where = response.leaderboard_version, (self._gateway, self._history)
            require(version >= self._shown_before, "order", f"{where[0]} went back to {version}")
            self._client.shown[where] = max(self._client.shown[where], version)
        board = self._history.ranking(cut, self._region)
        self._expect(response.total, len(board))
        return board

    def _check_absent(self, request: Any) -> None:
        """The error names no version, so some version that the read could use must explain it."""
        history = self._history

        def explains(version: int, cut: Cut) -> bool:
            return (
                request.version in (0, version)
                and (bool(request.version or request.revision) or version >= self._shown_before)
                and request.revision in (0, cut.revision)
                and all(history.decided[write].is_in(cut) for write in self._after)
                and all(request.player_id != one[0] for one in history.ranking(cut, self._region))
            )

        is_explained = any(explains(*each) for each in reversed(history.versions.items()))
        require(is_explained, "answer", f"{request.player_id} is on the board, and was not found")

    def _expect(self, got: object, expected: object) -> None:
        if got != expected:
            require(False, "answer", f"{self._choice} gave {got}, and should give {expected}")


KINDS = (
    *(Read.pages, Read.by_rank, Read.rank, Read.ranks, Read.ranks),
    *(Read.neighbors, Read.screens, Read.score_rank, Read.friends, Read.export),
)


def _near(board: Sequence[Entry], player_id: str, radius: int) -> list[Entry]:
    centres = [entry.position for entry in board if entry.player_id == player_id]
    return [one for one in board for at in centres if abs(one.position - at) <= radius]


def _entries(entries: Iterable[pb.Entry]) -> list[Entry]:
    return [Entry(_named(one.player_id), one.score, one.rank, one.position) for one in entries]


def _named(player_id: str) -> str:
    return LEAVER if player_id.startswith(ALIAS_PREFIX) else player_id
