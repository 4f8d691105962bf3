"""The console in a real browser."""

import re
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.servers import find_program
from rankshard.limits import MAX_SCORE
from tests.product.support import SECONDS

MARKUP = [
    '<img src=x onerror="document.title=1">',
    "</td></table><script>alert(1)</script>",
    "a/b?c=%41&key=x#d+  'e'",
]

expect.set_options(timeout=1000 * SECONDS)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_program("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def page(browser, cluster):
    """Fails the test on a script error, a breach of the page's policy or an outside request."""
    origin, faults = cluster.variables["RANKSHARD_HTTP"], []
    with browser.new_context(base_url=origin, viewport={"width": 1400, "height": 900}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda note: "Content Security" in note.text and faults.append(note))
        page.on("request", lambda sent: sent.url.startswith(origin) or faults.append(sent))
        yield page
    assert faults == []


@pytest.fixture
def show(page, cluster):
    def show(season, key=cluster.variables["RANKSHARD_KEY"]):
        page.goto(f"/console#season={season}")
        sign_in(page, key)
        expect(page.locator("#season-name")).to_have_text(season)
        expect(page.locator("#freshness")).to_have_text(re.compile("Fresh|Revision"))

    return show


def sign_in(page, key):
    page.get_by_label("Admin key").fill(key)
    page.get_by_role("button", name="Sign in").click()


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def find(page, player):
    page.get_by_label("Player id").fill(player)
    click(page, "Find")
    expect(page.locator("#player-name")).to_have_text(player)


def adjust(page, verb, **fields):
    click(page, verb)
    for name, value in fields.items():
        page.locator(f"dialog input[name={name}]").fill(value)
    click(page, "Confirm")


def column(page, table, number):
    return page.locator(f"#{table} td:nth-child({number})")


def test_only_an_admin_key_opens_it(page, cluster, client, new_key):
    page.goto("/console")
    for key, why in {"wrong": "unknown", cluster.variables["RANKSHARD_WRITE_KEY"]: "admin"}.items():
        sign_in(page, key)
        expect(page.locator("#sign-in-error")).to_contain_text(why)
        expect(page.locator("#console")).to_be_hidden()

    made = new_key("admin")
    page.goto(f"/console#key={made.secret}")
    expect(page.locator("#health")).to_have_text("Healthy")
    expect(column(page, "cluster", 1)).to_have_text(["shard-0", "shard-1"])
    assert made.secret not in page.url
    click(page, "Sign out")
    expect(page.locator("#sign-in")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0
    sign_in(page, made.secret)
    expect(page.locator("#health")).to_have_text("Healthy")
    client.revoke_key(made.key.name)
    expect(page.locator("#sign-in-error")).to_contain_text("revoked")
    expect(page.locator("#console")).to_be_hidden()


def test_the_top_is_live_and_paging_is_not(page, show, new_season, write):
    season = new_season({f"p{rank}": 100 - rank for rank in range(1, 46)}, regions=["north"])
    show(season)
    players = column(page, "board", 2)
    expect(players.first).to_have_text("p1")
    write(season, {"first": MAX_SCORE}, region="north")
    expect(column(page, "board", 3).first).to_have_text(f"{MAX_SCORE:,}")

    click(page, "Next")
    expect(players.first).to_have_text("p20")
    write(season, {"second": 500})
    click(page, "Next")
    expect(players).to_have_text([f"p{rank}" for rank in range(40, 46)])
    click(page, "Previous")
    expect(players.first).to_have_text("p20")
    click(page, "Live top")
    expect(players.nth(1)).to_have_text("second")
    page.get_by_label("Region").select_option("north")
    expect(players).to_have_text(["first"])


def test_markup_in_an_id_or_a_reason_stays_text(page, show, new_season):
    show(new_season({player: -number for number, player in enumerate([*MARKUP, "x\u202ey"])}))
    expect(column(page, "board", 2)).to_have_text([*MARKUP, r"x\u202ey"])
    for rank, player in enumerate(MARKUP, 1):
        page.locator("#board a").nth(rank - 1).click()
        expect(page.locator("#standing")).to_contain_text(f"Rank {rank} of 4")
        assert page.locator("#player-name").text_content() == player
    adjust(page, "Ban", reason=MARKUP[0])
    expect(column(page, "history", 5).last).to_contain_text(MARKUP[0])
    assert page.locator("body img, body script").count() == 1, "only the logo"


def test_an_operator_corrects_bans_and_unbans(page, show, client, new_season):
    season = new_season(max_score=100)
    show(season)
    find(page, "d")
    expect(page.locator("#standing")).to_have_text("Rank 4 of 5, top 80%")
    expect(column(page, "neighbors", 1)).to_have_text(["1", "2", "2", "4", "5"])
    adjust(page, "Correct", score="101", reason="lost match")
    expect(page.locator("#adjust-error")).to_contain_text("INVALID: score is outside")
    page.get_by_label("New score").fill("99")
    click(page, "Confirm")
    expect(column(page, "board", 2)).to_have_text(list("dabce"))
    adjust(page, "Ban", reason="cheat")
    expect(page.locator("#standing")).to_have_text("Not on this board.")
    expect(column(page, "history", 2)).to_have_text(["score", "correct", "correct", "ban"])

    client.close_season(season)
    expect(page.locator("#state")).to_have_text("FINAL")
    adjust(page, "Unban", reason="appeal", evidence="replay", approver="support")
    expect(page.locator("#freshness")).to_have_text("Revision 2")
    assert client.rank(season, "d").entry.score == 99
    page.get_by_label("Filter seasons").fill(season)
    expect(page.locator("#seasons li")).to_have_text([f"{season}FINAL"])


def test_scores_are_shown_and_corrected_as_they_are_written(page, show, client, new_season):
    name, tier, metadata = "<b>q2</b>", "<i>pole</i>", MARKUP[0]
    rules = {"tiebreaks": [f"{name}:asc:time3", "laps:desc"], "tiers": [f"{tier}:rank:1"]}
    season = new_season({}, order="asc", score_format="time3", details=True, **rules)
    client.submit(season, "a", "1:29.179", tiebreaks=["90", 3], metadata=metadata, event_id="e1")
    client.submit(season, "b", "1:29.179", tiebreaks=["91", 3], event_id="e2")
    show(season)
    expect(page.locator("#rules")).to_contain_text(f"time3 · tie-breaks {name} asc, laps desc")
    headers = [
        "Rank",
        "Player",
        "Score",
        name,
        "laps",
        "Tier",
        "Achieved, UTC",
        "Event",
        "Metadata",
    ]
    expect(page.locator("#board th")).to_have_text(headers)
    first, time = page.locator("#board tbody tr").first.locator("td"), re.compile(r"^2\d")
    expect(first).to_have_text(["1", "a", "1:29.179", "1:30.000", "3", tier, time, "e1", metadata])
    expect(page.locator(".bar").first).to_contain_text("1:29.179 to 1:29.179: 2 players")

    find(page, "b")
    click(page, "Correct")
    given = {"New score": "59.9999", name: "1:00", "laps": "4", "Metadata": "new", "Reason": "r"}
    for label, value in given.items():
        page.get_by_label(label).fill(value)
    click(page, "Confirm")
    expect(page.locator("#adjust-error")).to_contain_text("more decimals")
    page.get_by_label("New score").fill("59.9")
    click(page, "Confirm")
    expect(first).to_have_text(["1", "b", "0:59.900", "1:00.000", "4", tier, time, "", "new"])
    expect(column(page, "history", 3)).to_have_text(["1:29.179", "0:59.900"])
    expect(column(page, "history", 5).last).to_contain_text(f"{name} 1:00.000, laps 4 · new")
    assert page.locator("body img, body b, body i").count() == 1, "only the logo"


@pytest.mark.parametrize("order", ["desc", "asc"])
def test_each_bucket_is_drawn_over_its_scores(page, show, client, new_season, order):
    season = new_season({f"p{score}": score for score in range(800)}, order=order)
    while len(client.layout(season).buckets) < 2:
        time.sleep(0.05)
    show(season)
    buckets, boxes = client.layout(season).buckets, page.locator(".bucket")
    expect(boxes).to_have_count(len(buckets))
    whole, ahead = page.locator("#distribution svg").bounding_box(), 0
    for bucket, box in zip(buckets, boxes.all(), strict=True):
        expect(box).to_contain_text(re.compile(rf"shard-\d: {bucket.members} keys"))
        lowest = ahead if order == "asc" else 800 - ahead - bucket.members
        drawn_at = (box.bounding_box()["x"] - whole["x"]) / whole["width"]
        assert drawn_at == pytest.approx(lowest / 800, abs=0.01)
        ahead += bucket.members


def test_trouble_shows_and_the_board_recovers(page, show, cluster, new_season, write):
    season = new_season()
    show(season)
    cluster.servers["coordinator-0"].stop()
    try:
        expect(page.locator("#freshness")).to_contain_text("Stale")
        expect(page.locator("#health")).to_contain_text("problem")
        cluster.servers["gateway-0"].stop()
        expect(page.locator("#board-error")).to_contain_text("gateway")
    finally:
        for name in ("gateway-0", "coordinator-0"):
            cluster.servers[name].start()
        cluster.wait_until_ready()
    write(season, {"f": 60})
    expect(column(page, "board", 2).first).to_have_text("f")
    expect(page.locator("#health")).to_have_text("Healthy")


def test_a_top_percent_is_never_rounded_in_the_players_favour(page, show, new_season):
    show(new_season({"a": 3, "b": 2, "c": 1}))
    page.locator("#search input").fill("a")
    page.locator("#search input").press("Enter")
    expect(page.locator("#player")).to_contain_text("Rank 1 of 3, top 33.4%")
