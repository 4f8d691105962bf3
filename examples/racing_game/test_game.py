"""The game's own tests. Run `pytest` here: no server needs to be started."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from game import Finisher, Game

MONDAY = datetime(2027, 3, 1, 18, tzinfo=UTC)
DRIVERS = ["ana", "jun", "ren", "zoe", "kit"]


@pytest.fixture
def game(rankshard_client):
    with closing(sqlite3.connect(":memory:")) as database:
        game = Game(rankshard_client, database)
        game.create_boards(["monza"])
        yield game


def race(game, race_id, ended_at):
    finishers = [
        Finisher(name, f"1:2{place}.000", 0, "", "jp", "pc") for place, name in enumerate(DRIVERS)
    ]
    assert game.report_race(race_id, "monza", ended_at, finishers) == []


@pytest.mark.rankshard(now=MONDAY)
def test_the_winner_of_a_week_is_paid_and_promoted(game, rankshard_cluster, rankshard_client):
    for day in range(7):
        assert rankshard_client.top("race.monza.daily").total == 0
        race(game, f"race-{day}", rankshard_cluster.now())
        assert rankshard_client.rank("race.leagues.weekly", "ana").entry.score == 25 * (day + 1)
        rankshard_cluster.advance(days=1)

    [revision] = rankshard_client.list_revisions("race.leagues.weekly.previous")
    game.settle(revision)
    assert "1000 coins" in game.profile_page("ana")
    race(game, "race-7", rankshard_cluster.now())
    assert "in league:silver/" in game.profile_page("ana")
    assert "in league:bronze/" in game.profile_page("jun")
