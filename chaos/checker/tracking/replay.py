"""Plays the ledger's events through the model, and keeps the true board of each recent cut.

The ledger supplies only the order of the writes and their times.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

from cachetools import LRUCache

from chaos.checker.findings import require
from chaos.checker.history import LEAVER, Commit, Cut, Row, Stored
from chaos.checker.model import HIGHEST, Board, Player, Season
from chaos.checker.rules import Rules
from chaos.checker.tracking.leagues import Leagues

CACHED_BOARDS = 40

Players = dict[str, Player]


class Replay:
    def __init__(self, rules: Rules, is_of_series: bool = False) -> None:
        # It stays as it was at the close. Amendments go to a copy.
        self.season = self._amended = Season(rules)
        self.revisions: list[Players] = []
        # While a close is on its way, a score may fall on either side of it.
        self.is_closing = False
        # When the close was acknowledged, in microseconds.
        self.closed_at = HIGHEST
        self._is_of_series = is_of_series
        self._leagues = Leagues(rules.league_size)
        self._rows: dict[str, Row] = {}
        # The players at positions that no version is behind, and for each partition what follows.
        self._base: Players = {}
        self._base_positions: defaultdict[int, int] = defaultdict(int)
        self._changes: defaultdict[int, deque[tuple[int, Players]]] = defaultdict(deque)
        self._boards: LRUCache[tuple[Cut, str], Board] = LRUCache(CACHED_BOARDS)

    def apply(self, commit: Commit) -> None:
        require(not commit.problem, "reconciliation", commit.problem)
        if commit.partition is None:
            self._amend(commit)
            return
        touched = {self._play(self.season, event, commit) for event in commit.events}
        is_frozen = not self.revisions or self._look_alike(self.season.players, self.revisions[0])
        require(is_frozen, "final", f"{touched} were written after FINAL, with no revision")
        players = {name: self.season.players.get(name, Player()) for name in touched}
        self._changes[commit.partition].append((commit.position, players))
        self._rows.update((row.player_id, row) for row in commit.rows)
        touched = touched - {LEAVER} | {row.player_id for row in commit.rows}
        self._compare(self._rows.get(name, Row(name, None)) for name in touched)

    def board(self, cut: Cut, region: str = "") -> Board:
        if (cut, region) not in self._boards:
            self._boards[cut, region] = Board(self.season.rules, self._players_at(cut), region)
        return self._boards[cut, region]

    def newest_board(self) -> Board:
        return self._amended.board()

    def check_table(self, rows: list[Row]) -> None:
        """Takes the whole table of players, once nothing is being written."""
        stored = {row.player_id: row for row in rows}
        self._compare(stored.get(each, Row(each, None)) for each in {*stored, *self.season.players})

    def forget_before(self, positions: Sequence[int]) -> None:
        for partition, position in enumerate(positions):
            changes = self._changes[partition]
            while changes and changes[0][0] <= position:
                self._base_positions[partition], players = changes.popleft()
                self._base |= players

    def _play(self, season: Season, event: Stored, commit: Commit) -> str:
        """Returns the player's id."""
        write, given, now, league = event
        if write.action == "erase":
            season.erased.add(LEAVER)
            # A FINAL revision keeps the entry, under an alias.
            if not self.revisions:
                season.players.pop(LEAVER, None)
            return LEAVER
        require(write.player_id not in season.erased, "outcome", f"{write} has an erased id")
        require(not write.is_malformed(season.rules), "outcome", f"{write} is malformed, and kept")
        is_closed = bool(self.revisions) or now > self.closed_at
        is_closed |= self.is_closing and given.outcome == "OUT_OF_SEASON"
        had_league = season.players.get(write.player_id, Player()).league
        right = season.submit(write, now, is_closed, league)
        require(not right.is_duplicate, "doubled", f"the ledger holds {write} twice")
        require(given.outcome == right.outcome, "outcome", f"{event} should be {right}")
        # A series does not look up a player's score in a season that takes no more.
        is_shut = is_closed or season.rules.is_over(now) or given.outcome == "OUT_OF_SEASON"
        is_unsaid = self._is_of_series and is_shut and given.score is None and not given.is_counted
        is_right = given.score == right.score or is_unsaid
        require(is_right, "doubled", f"{event} should leave {right.score}")
        is_placing = right.is_counted and write.score is not None and not had_league
        # A closed season's leagues take nobody new.
        if season.rules.league_size and is_placing and commit.partition is not None:
            self._leagues.admit(league, write.division, commit.partition)
        else:
            require(not league, "league", f"{event} should place nobody")
        return write.player_id

    def _amend(self, commit: Commit) -> None:
        if commit.position and not self.revisions:
            self._amended = self.season.copy()
            self.revisions.append(dict(self.season.players))
        for event in commit.events:
            require(self.revisions, "final", f"{event} amends a season that is not FINAL")
            self._play(self._amended, event, commit)
        if self.revisions:
            has_changed = not self._look_alike(self._amended.players, self.revisions[-1])
            is_new = commit.position > len(self.revisions)
            require(has_changed == is_new, "final", "a revision must come with each change alone")
            self.revisions += [dict(self._amended.players)] * is_new

    def _players_at(self, cut: Cut) -> Players:
        if cut.revision:
            require(cut.revision <= len(self.revisions), "final", f"the ledger has no {cut}")
            return self.revisions[cut.revision - 1]
        players = dict(self._base)
        for partition, position in enumerate(cut.positions):
            reached = self._base_positions[partition]
            for end, changed in self._changes[partition]:
                if end <= position:
                    reached = end
                    players |= changed
            require(reached == position, "lost", f"no commit of the ledger ends at {cut}")
        return players

    def _compare(self, rows: Iterable[Row]) -> None:
        for row in rows:
            player = self.season.players.get(row.player_id, Player())
            own = player.score, player.is_banned, player.tiebreaks, player.details.metadata
            is_same = row == Row(row.player_id, *own, player.groups)
            require(is_same, "lost", f"the ledger has {row}, and its events give {player}")

    def _look_alike(self, one: Players, other: Players) -> bool:
        first, second = (
            {
                (name, each.shown(self.season.rules))
                for name, each in players.items()
                if each.values and not each.is_banned
            }
            for players in (one, other)
        )
        return first == second
