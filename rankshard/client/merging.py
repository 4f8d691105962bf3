"""Merges concurrent reads of single ranks into batch reads."""

import time

from rankshard.batching import Batcher
from rankshard.client.reads import ReadOptions, Reads
from rankshard.client.retries import is_retryable
from rankshard.errors import DeadlineExceeded, PlayerNotFound, RankshardError
from rankshard.v1 import leaderboard_pb2 as pb

_BATCH_PLAYERS = 5_000
_WAITING_PLAYERS = 1_000_000
_LANES = 2


class RankMerger:
    """Serves the callers who share a season and options. A batch is formed as it is sent, so
    nobody is answered from a call that began before they asked."""

    def __init__(self, reads: Reads, season: str, options: ReadOptions) -> None:
        self.callers = 0
        self._reads = reads
        self._season = season
        self._options = options
        self._batcher = Batcher(
            self._read, batch_weight=_BATCH_PLAYERS, queue_weight=_WAITING_PLAYERS, lanes=_LANES
        )

    async def rank(self, player_id: str, seconds: float) -> pb.GetRankResponse:
        deadline = time.monotonic() + seconds
        while True:
            answer = await self._batcher.submit((player_id, deadline))
            if isinstance(answer, pb.GetRankResponse):
                return answer
            if answer is not None:
                raise answer

    async def _read(
        self, asked: list[tuple[str, float]]
    ) -> list[pb.GetRankResponse | RankshardError | None]:
        """An answer for each caller, or None for one who has time left to ask again."""
        player_ids, deadlines = zip(*asked, strict=True)
        earliest = min(deadlines)
        options: ReadOptions = {**self._options, "timeout": earliest - time.monotonic()}
        try:
            batch = await self._reads.ranks(
                self._season, player_ids, include_positions=True, **options
            )
        except RankshardError as error:
            if not (is_retryable(error) or isinstance(error, DeadlineExceeded)):
                raise
            return [error if deadline < earliest + 0.1 else None for deadline in deadlines]
        return self._separate(player_ids, batch)

    def _separate(
        self, player_ids: tuple[str, ...], batch: pb.BatchGetRanksResponse
    ) -> list[pb.GetRankResponse | RankshardError | None]:
        total = batch.total
        header = pb.GetRankResponse(
            leaderboard_version=batch.leaderboard_version,
            state=batch.state,
            revision=batch.revision,
            total=total,
            as_of=batch.as_of if batch.HasField("as_of") else None,
            stale=batch.stale,
        )
        answers: list[pb.GetRankResponse | RankshardError | None] = []
        columns = zip(player_ids, batch.ranks, batch.scores, batch.positions, strict=True)
        for player_id, rank, score, position in columns:
            if not rank:
                answers.append(PlayerNotFound(f"player {player_id!r} is not on the board"))
                continue
            answer = pb.GetRankResponse()
            answer.CopyFrom(header)
            entry = answer.entry
            entry.player_id, entry.score, entry.rank = player_id, score, rank
            entry.position, entry.top_percent = position, 100 * rank / total
            answers.append(answer)
        return answers
