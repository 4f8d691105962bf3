"""Reads a sorted set and a season side by side."""

from collections.abc import Iterator, Sequence

from rich.progress import Progress

from rankshard.cli.transfer.checking.bad_rows import BadRows
from rankshard.cli.transfer.checking.reader import RowReader
from rankshard.cli.transfer.moving.watching import Look
from rankshard.cli.transfer.rows import BadRow
from rankshard.cli.transfer.sources.redis_source import SortedSet, read_member, without_range
from rankshard.client.blocking import Client
from rankshard.errors import InvalidArgument


class Boards:
    def __init__(self, client: Client, season: str, members: SortedSet, reader: RowReader) -> None:
        self._client, self._season, self._members = client, season, members
        self._reader = without_range(reader)
        self.players_seen = 0

    def suspects(self, bad_rows: BadRows, bar: Progress) -> Iterator[str]:
        """The members whose scores differ at a glance. Those that make no row go to `bad_rows`."""
        self._client.wait_until_readable(self._season, self._now()[1])
        task = bar.add_task("Comparing", total=len(self._members))
        for members in self._members.scan():
            scores = {}
            for member in members:
                self.players_seen += 1
                row = read_member(member.name, member.score, self._reader)
                if isinstance(row, BadRow):
                    bad_rows.add(self.players_seen, row)
                else:
                    scores[row.player_id] = row.score, member
            in_season = self._in_season(list(scores))
            # A busy player's scores, read at different times, may be equal by chance.
            again = self._members.look_up([member.name for _, member in scores.values()])
            for player_id, ours, later in zip(scores, in_season, again, strict=True):
                if (ours, later) != scores[player_id]:
                    yield player_id
            bar.advance(task, len(members))

    def only_in_season(self) -> Iterator[str]:
        for run in self._client.export(self._season, live=True):
            for member in self._members.look_up([each.encode() for each in run.player_ids]):
                if member.score is None:
                    self.players_seen += 1
                    yield member.name.decode()

    def look(self, player_ids: Sequence[str]) -> tuple[int, list[Look]]:
        """With the ledger's time. The season is read with every write acknowledged by then."""
        names = [each.encode() for each in player_ids]
        before = self._members.look_up(names)
        now, token = self._now()
        in_season = self._in_season(player_ids, token)
        looks = []
        for first, ours, last in zip(before, in_season, self._members.look_up(names), strict=True):
            theirs, sent = self._count(last.name, last.score), self._count(last.name, last.sent)
            unsent = (theirs or 0) - (sent or 0)
            looks.append(Look(self._count(first.name, first.score), ours, theirs, unsent))
        return now, looks

    def _now(self) -> tuple[int, str]:
        reply = self._client.apply_scores(self._season, [])
        return reply.now.ToMicroseconds(), reply.write_token

    def _in_season(self, player_ids: Sequence[str], token: str = "") -> list[int | None]:
        if not player_ids:
            return []
        found = self._client.ranks(self._season, player_ids, after=token)
        pairs = zip(found.ranks, found.scores, strict=True)
        return [score if rank else None for rank, score in pairs]

    def _count(self, name: bytes, score: float | None) -> int | None:
        if score is None:
            return None
        row = read_member(name, score, self._reader)
        if isinstance(row, BadRow):
            raise InvalidArgument(f"{row.cause}; for the errors of ZINCRBY's doubles, give --round")
        return row.score
