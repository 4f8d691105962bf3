"""The example, from its first race to its rewards."""

import runpy
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.servers import find_program, wait_until
from rankshard import State
from tests.product.support import SECONDS, run
from tests.support.clusters import ROOT

FOLDER = ROOT / "examples/racing_game"
EXAMPLE = runpy.run_path(str(FOLDER / "game.py"))
MARKUP = '<img src=x onerror="document.title=1">'
LAST_WEEK = "race.leagues.weekly.2027-w09"
LAST_MINUTE = datetime(2027, 3, 7, 23, 59, tzinfo=UTC)


@pytest.fixture
def database(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect("racing.sqlite")) as database:
        yield database


@pytest.fixture
def game(rankshard_client, database):
    return EXAMPLE["Game"](rankshard_client, database)


def race(game, race_id, drivers, ended_at=None, replay="https://replays.example.com/1"):
    """Each is a second slower than the one before. Returns the refusals."""
    finishers = [
        EXAMPLE["Finisher"](name, f"1:{20 + place}.5", place, replay, "jp", "pc")
        for place, name in enumerate(drivers)
    ]
    return game.report_race(race_id, "monza", ended_at or datetime.now(UTC), finishers)


def pay(revisions):
    """Runs the payer until it has settled so many, and kills it."""
    command = sys.executable, FOLDER / "play.py", "pay"
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as payer:
        said = [payer.stdout.readline() for _ in range(revisions)]
        payer.kill()
    assert said[-1].endswith(f"revision {revisions}\n"), said


def test_its_own_tests_pass_with_no_setting_or_server(monkeypatch):
    monkeypatch.chdir(FOLDER)
    said = run(Path(sys.executable).with_name("pytest"), "-p", "no:cacheprovider")
    assert "1 passed" in said


@pytest.mark.rankshard(now=LAST_MINUTE)
def test_a_week_is_paid_once_and_promotes_those_whom_their_league_showed(game, rankshard_cluster):
    client, then = game.client, rankshard_cluster.now()
    game.create_boards(["monza"])
    drivers = [f"driver-{number}" for number in range(30)]
    for number, start in enumerate((0, 10, 20, 0, 10, 0)):
        assert race(game, f"race-{number}", drivers[start : start + 10], then) == []
    before = client.ranks(LAST_WEEK, drivers).scores
    race(game, "race-0", drivers[:10], then)
    assert client.ranks(LAST_WEEK, drivers).scores == before and before[0] == 75

    def standings():
        return {each: client.rank(LAST_WEEK, each, group="league").entry for each in drivers}

    def wallet():
        return dict(game.database.execute("SELECT player_id, sum(coins) FROM wallet GROUP BY 1"))

    def prizes(entries):
        due = {each: EXAMPLE["PRIZES"].get(entry.rank) for each, entry in entries.items()}
        return {each: coins for each, coins in due.items() if coins}

    shown = standings()
    due = {each: "silver" if shown[each].tier == "promoted" else "bronze" for each in drivers}
    assert set(due.values()) == {"bronze", "silver"}
    # The new week's leagues do not wait for the payer.
    rankshard_cluster.advance(minutes=1)
    assert client.get_season(LAST_WEEK).state == State.STATE_OPEN
    race(game, "early", ["driver-0"], rankshard_cluster.now())
    assert client.rank("race.leagues.weekly", "driver-0").entry.groups["league"][:7] == "silver/"
    assert race(game, "race-0", drivers[:10], then) == []

    rankshard_cluster.advance(hours=1)
    for _ in range(2):
        pay(revisions=1)
        assert wallet() == prizes(shown)
        assert dict(game.database.execute("SELECT player_id, division FROM divisions")) == due

    client.ban(LAST_WEEK, [drivers.pop(0)], reason="cheat", evidence="replay", approver="support")
    pay(revisions=2)
    assert wallet() == prizes(standings()) | prizes(shown)
    assert "<p>1000 coins</p>" in game.profile_page("driver-0")


def test_a_profile_has_every_board_until_a_ban_on_real_servers(client, database):
    def play(*arguments):
        return run(sys.executable, FOLDER / "play.py", *arguments)

    game = EXAMPLE["Game"](client, database)
    assert "wins at suzuka" in play("race")
    assert race(game, "race-1", [MARKUP, "cheat"]) == []
    for series in ("race.monza", "race.leagues"):
        client.wait_until_readable(series, client.apply_scores(series, []).write_token)
    page = game.profile_page(MARKUP)
    assert "<img" not in page and "&lt;img" in page
    assert page.count("<tr>") == 4 and "<td>race.monza.all-time</td><td>1:20.500</td>" in page
    assert "in league:bronze/" in page
    wait_until(lambda: game.profile_page("jun").count("<tr>") == 7, "both tracks")
    assert client.top("race.monza.all-time", group="platform:console").total == 1

    play("ban", "cheat")
    wait_until(lambda: "<tr>" not in game.profile_page("cheat"), "the ban to show")
    assert "<p>Banned</p>" in play("profile", "cheat")
    assert [each[:6] for each in race(game, "race-2", ["cheat", "jun"])] == ["cheat:"] * 2
    client.unban_player("cheat", reason="the test is over")
    for series in list(client.list_series(prefix="race.")):
        client.delete_series(series.series_id)


def test_the_static_page_shows_ten_drivers_as_text_with_no_key(game, rankshard_cluster, tmp_path):
    game.create_boards(["monza"])
    race(game, "race-1", [MARKUP], rankshard_cluster.now(), replay="javascript:alert(1)")
    race(game, "race-2", [f"driver-{number}" for number in range(12)], rankshard_cluster.now())
    source, file = (FOLDER / "top10.html").read_text(), tmp_path / "top10.html"
    file.write_text(source.replace("http://127.0.0.1:7480", rankshard_cluster.http_url))

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=find_program("chromium")).new_page()
        page.goto(file.as_uri())
        rows = page.locator("tbody tr")
        expect(rows).to_have_count(10, timeout=1000 * SECONDS)
        expect(page.locator("#status")).to_contain_text("13 drivers")
        assert rows.first.locator("td").all_inner_texts() == ["1", MARKUP, "1:20.500", "0", ""]
        assert (page.locator("img").count(), page.get_by_role("link").count()) == (0, 9)
        page.goto(f"{file.as_uri()}?track=nowhere")
        expect(page.locator("#status")).to_contain_text("cannot be read", timeout=1000 * SECONDS)
