"""The backend of a racing game. rankshard holds every board, and SQLite the two tables below."""

import sqlite3
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from html import escape
from typing import Any

from rankshard import Client, NotFound, Outcome, Revision, ScoreEvent, Season

PREFIX = "race."
LEAGUES = "race.leagues"
DIVISIONS = ["bronze", "silver", "gold"]
# An entry is in the first that it meets, within its own league.
TIERS = ["promoted:percent:20", "stays:percent:80", "relegated:percent:100"]
# By place in a race, and by rank in a league at the week's end.
POINTS = [25, 18, 15, 12, 10, 8, 6, 4, 2, 1]
PRIZES = {1: 1000, 2: 500, 3: 250}

SCHEMA = """
CREATE TABLE IF NOT EXISTS wallet (player_id, week, coins, PRIMARY KEY (player_id, week));
CREATE TABLE IF NOT EXISTS divisions (player_id PRIMARY KEY, division, week);
"""
PAY_ONCE = "INSERT OR IGNORE INTO wallet VALUES (?, ?, ?)"
# Weeks sort by their ids, so a revision of an old week undoes no later promotion.
SET_DIVISION = """
INSERT INTO divisions VALUES (?, ?, ?) ON CONFLICT (player_id)
DO UPDATE SET division = excluded.division, week = excluded.week WHERE excluded.week >= week
"""


@dataclass
class Finisher:
    player_id: str
    best_lap: str  # as in "1:29.179"
    collisions: int
    replay_url: str
    country: str
    platform: str


def next_division(league: str, tier: str) -> str:
    """From a league such as silver/17."""
    step = {"promoted": 1, "relegated": -1}.get(tier, 0)
    place = DIVISIONS.index(league.partition("/")[0]) + step
    return DIVISIONS[min(max(place, 0), len(DIVISIONS) - 1)]


class Game:
    def __init__(self, client: Client, database: sqlite3.Connection) -> None:
        self.client, self.database = client, database
        database.executescript(SCHEMA)

    def create_boards(self, tracks: list[str]) -> None:
        """Run it at every start, with the rules as they stand. The boards reset by themselves."""
        for track in tracks:
            self.client.create_series(
                PREFIX + track,
                periods=["daily", "weekly", "all-time"],
                order="asc",
                score_format="time3",
                tiebreaks=["collisions:asc"],
                details=True,
                group_by=["country", "platform"],
                public_top=10,
            )
        self.client.create_series(
            LEAGUES, periods=["weekly"], operator="sum", league_size=30, tiers=TIERS
        )

    def report_race(
        self, race_id: str, track: str, ended_at: datetime, finishers: list[Finisher]
    ) -> list[str]:
        """Takes them winner first, and returns any refusals. A race sent twice counts once."""
        laps, points, last_week = [], [], self.last_week()
        for place, each in enumerate(finishers):
            race: Any = {"event_id": race_id, "player_id": each.player_id, "completed_at": ended_at}
            laps.append(
                ScoreEvent(
                    score_text=each.best_lap,
                    tiebreaks=[each.collisions],
                    metadata=each.replay_url,
                    groups={"country": each.country, "platform": each.platform},
                    **race,
                )
            )
            earned = POINTS[place] if place < len(POINTS) else 0
            division = self.division_of(each.player_id, ended_at, last_week)
            points.append(ScoreEvent(score=earned, groups={"league": division}, **race))
        return [
            f"{event.player_id}: {result.message}"
            for series, events in ((PREFIX + track, laps), (LEAGUES, points))
            for event, result in zip(
                events, self.client.apply_scores(series, events).results, strict=True
            )
            if result.outcome not in (Outcome.OUTCOME_APPLIED, Outcome.OUTCOME_UNCHANGED)
        ]

    def last_week(self) -> Season | None:
        with suppress(NotFound):
            return self.client.get_season(f"{LEAGUES}.weekly.previous")
        return None

    def division_of(self, player_id: str, ended_at: datetime, last_week: Season | None) -> str:
        # The new week begins before the last is FINAL, so the table may not know of that one yet.
        if last_week:
            with suppress(NotFound):
                last = self.client.rank(last_week.season_id, player_id, group="league").entry
                # A race of last week, sent late or again, stays in last week's division.
                has_moved_on = ended_at >= last_week.ends_at.ToDatetime(UTC)
                return next_division(last.groups["league"], last.tier if has_moved_on else "")
        query = "SELECT division FROM divisions WHERE player_id = ?"
        return str((self.database.execute(query, [player_id]).fetchone() or DIVISIONS)[0])

    def pay_rewards(self) -> None:
        """Settles every week that is FINAL, and then each new one. It runs until it is stopped."""
        for notice in self.client.watch_revisions(prefix=f"{LEAGUES}."):
            self.settle(notice.revision)
            print(
                f"Settled {notice.revision.season_id}, revision {notice.revision.revision}",
                flush=True,
            )

    def settle(self, revision: Revision) -> None:
        """Nobody is paid twice for a week. A later revision pays those whom it lifts to a prize."""
        week = revision.season_id
        with self.database:
            for run in self.client.export(week, revision=revision.revision, group_by="league"):
                for at, player_id in enumerate(run.player_ids):
                    if run.erased and run.erased[at]:
                        continue
                    division = next_division(run.groups[at], run.tiers[at])
                    self.database.execute(SET_DIVISION, [player_id, division, week])
                    if coins := PRIZES.get(run.ranks[at]):
                        self.database.execute(PAY_ONCE, [player_id, week, coins])

    def profile_page(self, player_id: str) -> str:
        """One call reads every board, however many tracks there are."""
        profile = self.client.player(player_id, prefix=PREFIX)
        query = "SELECT total(coins) FROM wallet WHERE player_id = ?"
        [coins] = self.database.execute(query, [player_id]).fetchone()
        rows = []
        for board in profile.seasons:
            entry, standing = board.entry, f"{board.entry.rank} of {board.total}"
            if board.season_id.startswith(f"{LEAGUES}."):
                # A tier counts within the league, so that view of the same version is read too.
                version = board.leaderboard_version
                own = self.client.rank(board.season_id, player_id, group="league", version=version)
                standing = f"{own.entry.rank} of {own.total} in {own.group}: {own.entry.tier}"
            cells = board.season_id, entry.score_text or str(entry.score), standing
            rows.append("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in cells) + "</tr>")
        status = "Banned" if profile.banned else f"{coins:.0f} coins"
        return f"<h1>{escape(player_id)}</h1>\n<p>{status}</p>\n<table>\n" + "\n".join(
            [*rows, "</table>"]
        )

    def ban(self, player_id: str, reason: str) -> None:
        """On every track and in every league, this week and from now on."""
        self.client.ban_player(player_id, reason=reason)
