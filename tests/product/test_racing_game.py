"""The example, from its first race to its rewards."""

import runpy
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.servers import find_program, wait_until
from tests.product.support import SECONDS, run
from tests.support.clusters import ROOT, after_the_reset

FOLDER = ROOT / "examples/racing_game"
EXAMPLE = runpy.run_path(str(FOLDER / "game.py"))
MARKUP = '<img src=x onerror="document.title=1">'
LAST_WEEK = "race.leagues.1h.1"


@pytest.fixture
def game(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect("racing.sqlite")) as database:
        yield EXAMPLE["Game"](client, database)
    delete_boards(client)


def delete_boards(client):
    for series in list(client.list_series(prefix="race.")):
        client.delete_series(series.series_id)


def race(game, race_id, drivers, ended_at=None, replay="https://replays.example.com/1"):
    """Each is a second slower than the one before. Returns the refusals, once reads show it all."""
    finishers = [
        EXAMPLE["Finisher"](name, f"1:{20 + place}.5", place, replay, "jp", "pc")
        for place, name in enumerate(drivers)
    ]
    refusals = game.report_race(race_id, "monza", ended_at or datetime.now(UTC), finishers)
    for series in ("race.monza", "race.leagues"):
        game.client.wait_until_readable(series, game.client.apply_scores(series, []).write_token)
    return refusals


def pay(revisions):
    """Runs the payer until it has settled so many, and kills it."""
    command = sys.executable, FOLDER / "play.py", "pay"
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as payer:
        said = [payer.stdout.readline() for _ in range(revisions)]
        payer.kill()
    assert said[-1].endswith(f"revision {revisions}\n"), said


def test_a_week_is_paid_once_and_promotes_those_whom_their_league_showed(game, client):
    # The first "week" ends in a moment, and its long grace lets its races in whenever they come.
    def made_in_time():
        delete_boards(client)
        game.league_period, then = "1h", datetime.now(UTC) - timedelta(hours=1, seconds=-5)
        game.create_boards(["monza"], starts_at=then, grace=timedelta(hours=1))
        return list(client.list_seasons(prefix=LAST_WEEK)) and then

    then = wait_until(made_in_time, "leagues in their first week")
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
    after_the_reset(client, "race.leagues", LAST_WEEK)
    race(game, "early", ["driver-0"])
    assert client.rank("race.leagues.1h", "driver-0").entry.groups["league"][:7] == "silver/"
    assert race(game, "race-0", drivers[:10], then) == []

    client.close_season(LAST_WEEK)
    for _ in range(2):
        pay(revisions=1)
        assert wallet() == prizes(shown)
        assert dict(game.database.execute("SELECT player_id, division FROM divisions")) == due

    audit = {"reason": "cheat", "evidence": "replay", "approver": "support"}
    client.wait_until_readable(
        LAST_WEEK, client.ban(LAST_WEEK, [drivers.pop(0)], **audit).write_token
    )
    pay(revisions=2)
    assert wallet() == prizes(standings()) | prizes(shown)
    assert "<p>1000 coins</p>" in game.profile_page("driver-0")


def test_a_profile_has_every_board_until_a_ban(game, client):
    def play(*arguments):
        return run(sys.executable, FOLDER / "play.py", *arguments)

    assert "wins at suzuka" in play("race")
    assert race(game, "race-1", [MARKUP, "cheat"]) == []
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


def test_the_static_page_shows_ten_drivers_as_text_with_no_key(game, cluster, tmp_path):
    # A zone in which no day ends during the test.
    zone = "UTC" if 1 <= datetime.now(UTC).hour < 23 else "Asia/Tokyo"
    game.create_boards(["monza"], time_zone=zone)
    race(game, "race-1", [MARKUP], replay="javascript:alert(1)")
    race(game, "race-2", [f"driver-{number}" for number in range(12)])
    source, file = (FOLDER / "top10.html").read_text(), tmp_path / "top10.html"
    file.write_text(source.replace("http://127.0.0.1:7480", cluster.variables["RANKSHARD_HTTP"]))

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
