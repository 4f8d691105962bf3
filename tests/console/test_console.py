"""The console in a real browser. It is one file, so that one cluster and one browser serve it."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import product

import pytest
from playwright.sync_api import expect

from harness.servers import wait_until
from rankshard import InvalidArgument, ScoreEvent, VersionExpired
from rankshard.limits import MAX_SCORE, MIN_SCORE
from rankshard.score_formats import FORMATS
from rankshard.v1.scores_pb2 import ACTION_BAN, ACTION_SCORE, OUTCOME_APPLIED
from tests.console.support import PHONE
from tests.support.clusters import after_the_reset, readable

MARKUP = [
    '<img src=x onerror="document.title=1">',
    "</td></table><script>alert(1)</script>",
    "a/b?c=%41&key=x#d+  'e'",
]
AUDIT = {"reason": "speed hack", "evidence": "replay-7", "approver": "fair-play"}
LADDER = {f"p{rank}": 100 - rank for rank in range(1, 46)}


def ladder(first, last):
    return [f"p{rank}" for rank in range(first, last + 1)]


def actions(client, season, player):
    return [item.action for item in client.history(season, player)]


def lose_the_answer(route):
    route.fetch()
    route.abort()


# Signing in


def test_only_an_admin_key_opens_it_and_a_refusal_says_why(new_tab, cluster, client, unique):
    tab, made = new_tab(), client.create_key(unique, "admin")
    tab.page.goto("/console")
    refusals = {
        "wrong": "unknown",
        f"“{made.secret}”": "curly quotes",
        f"{made.secret}\u200b": "U+200B",
        cluster.variables["RANKSHARD_WRITE_KEY"]: "needs an admin key",
    }
    for key, why in refusals.items():
        tab.sign_in(key)
        expect(tab("#sign-in [role=alert]")).to_contain_text(why)

    tab.open(key=made.secret, page="cluster")
    expect(tab("#shards td.main")).to_have_text(["shard-0", "shard-1"])
    assert made.secret not in tab.page.url
    tab.click("Sign out")
    expect(tab("#sign-in")).to_be_visible()
    assert tab.page.evaluate("sessionStorage.length") == 0
    tab.sign_in(made.secret)
    expect(tab("#shards")).to_be_visible()
    client.revoke_key(unique)
    tab.hurry()
    expect(tab("#sign-in [role=alert]")).to_contain_text("revoked")


# Boards


def test_the_next_page_continues_the_version_on_screen(tab, new_season, write):
    season = new_season(LADDER)
    tab.open(season=season)
    expect(tab("#mode")).to_have_text("Live")
    write(season, {"first": MAX_SCORE})
    tab.hurry()
    expect(tab("#board td.score").first).to_have_text(f"{MAX_SCORE:,}")

    # The polls are held back, so that the click surely falls between a write and its showing.
    polls, held = re.compile(r"top\?limit=20$"), []
    tab.page.route(polls, lambda route: held.append(route))
    tab.hurry()
    tab.wait_until(lambda: held, "a poll")
    write(season, {"second": 500, "third": 400})
    tab.click("Next")
    expect(tab.players()).to_have_text(ladder(20, 39))
    expect(tab("#mode")).to_contain_text("Held")
    tab.page.unroute(polls)
    write(season, {"p45": 300})
    tab.click("Next")
    expect(tab.players()).to_have_text(ladder(40, 45))
    tab.click("Previous")
    expect(tab.players()).to_have_text(ladder(20, 39))
    tab.hurry()
    tab.click("Live top")
    expect(tab.players().nth(3)).to_have_text("p45")
    tab.fill({"Position": "47"})
    tab.click("Go")
    expect(tab.players()).to_have_text(["p43", "p44"])


def test_a_held_page_does_not_change_version_in_silence(tab, client, new_season, unique):
    season = new_season(LADDER | {unique: 1000})
    version = client.top(season).leaderboard_version
    tab.open(season=season)
    tab.click("Next")
    expect(tab.players()).to_have_text(ladder(20, 39))

    def has_expired():
        try:
            return not client.top(season, 20, start=41, version=version)
        except VersionExpired:
            return True

    client.erase(unique, reason="ends the old versions at once")
    wait_until(has_expired, "the version to expire")
    tab.click("Next")
    expect(tab.players()).to_have_text(ladder(40, 45))
    expect(tab("#board")).to_contain_text("has expired")
    tab.find(unique)
    expect(tab("#status")).to_contain_text("Erased.")


def test_ids_and_reasons_are_shown_as_they_are_and_only_as_text(tab, new_season):
    joined = ["👨\u200d👩\u200d👧", "🏳️\u200d🌈", "👩🏽\u200d🚀", "می\u200cروم"]
    deceiving = {"x\u202ey": r"x\u202ey", "a\u200db": r"a\u200db", "pad ": r"pad\u0020"}
    deceiving |= {"a\ufe0f": r"a\ufe0f", "a\xa0b": r"a\u00a0b", r"a\u0020": r"a\u005cu0020"}
    ids = [*MARKUP, *joined, *deceiving]
    tab.open(season=new_season({player: -number for number, player in enumerate(ids)}))
    expect(tab.players()).to_have_count(len(ids))
    assert tab.players().all_text_contents() == [*MARKUP, *joined, *deceiving.values()]
    for rank, player in enumerate(MARKUP, 1):
        tab.players().nth(rank - 1).click()
        expect(tab("#standing")).to_contain_text(f"Rank {rank} of {len(ids)}")
        assert tab("#player h2").text_content() == player
    tab.act("Ban", Reason=MARKUP[0])
    expect(tab("#status")).to_contain_text(MARKUP[0])
    assert tab("body img, body script").count() == 1, "only the logo"


def test_scores_are_shown_and_corrected_as_they_are_written(tab, client, new_season):
    name, tier, metadata = "<b>q2</b>", "<i>pole</i>", MARKUP[0]
    rules = {"tiebreaks": [f"{name}:asc:time3", "laps:desc"], "tiers": [f"{tier}:rank:1"]}
    season = new_season({}, order="asc", score_format="time3", details=True, **rules)
    client.submit(season, "a", "1:29.179", tiebreaks=["90", 3], metadata=metadata, event_id="e1")
    client.submit(season, "c", "1:29.179", tiebreaks=["92", 3])
    readable(client, season, client.submit(season, "b", "1:29.179", tiebreaks=["91", 3]))
    tab.open(season=season, player="a")
    expect(tab("#rules")).to_contain_text(f"{name} (lower is better), laps (higher is better)")
    expect(tab("#board th")).to_have_text(["Rank", "Player", "Score", name, "laps"])
    first = tab("#board tbody tr").first.locator("td")
    expect(first).to_have_text(["1", f"a {tier}{metadata}", "1:29.179", "1:30.000", "3"])
    expect(tab("#player .facts")).to_contain_text(re.compile(r"Event e1 Achieved 2\d{3}-"))
    expect(tab("#standing")).to_contain_text("top 33.4%")
    expect(tab(".bar").first).to_contain_text("1:29.179 to 1:29.179: 3 players")

    tab.click("Correct")
    expect(tab("dialog textarea")).to_have_value(metadata)
    tab.click("Cancel")
    tab.find("b")
    tab.begin("Correct", **{name: "1:00", "Metadata, if any": "new"})
    causes = {
        "59.9999": "can have at most 3 decimals",
        "soon": "must be a time, such as 1:29.179",
        "9" * 20: "is too large: the most is 2562047788015:12:55.807",
    }
    for score, cause in causes.items():
        tab.fill({"New score": score})
        tab.confirm()
        expect(tab("dialog [role=alert]")).to_have_text(f"The score {cause}.")
    tab.fill({"New score": "59.9"})
    tab.confirm()
    expect(first).to_have_text(["1", f"b {tier}new", "0:59.900", "1:00.000", "3"])
    expect(tab("#history .score")).to_have_text(["0:59.900", "1:29.179"])
    expect(tab("#history li").first).to_contain_text(f"{name} 1:00.000 laps 3")
    tab.click("Edit metadata")
    tab("dialog textarea").fill("moved")
    tab.fill({"Reason": "the replay has moved"})
    tab.confirm()
    expect(first.nth(1)).to_contain_text("moved")
    assert tab("body img, body b, body i").count() == 1, "only the logo"


def test_the_console_reads_and_writes_every_format_as_the_gateway_does(tab):
    def parsed(text, name):
        try:
            return str(FORMATS[name].parse(text))
        except InvalidArgument:
            return "refused"

    def written(count, name):
        return f"{int(count):,}" if name == "whole" else FORMATS[name].write(int(count))

    tab.open(page="players")
    counts = [0, 7, -7, 59_999, 3_600_000, 2**53 + 1, MAX_SCORE, MIN_SCORE]
    calls = list(product(map(str, counts), FORMATS))
    assert tab.compute("logic/scores.js", "writeScore", calls) == [written(*c) for c in calls]
    texts = ["", ".", "-.5", "+1.", "1e3", "0x1", "1,5", "1:60", ":30", "1:2", "1:02:03:04", "1.50"]
    texts += [str(MAX_SCORE + 1), str(MIN_SCORE - 1)]
    calls = [(FORMATS[name].write(int(count)), name) for count, name in calls]
    calls += product(texts, FORMATS)
    assert tab.compute("logic/scores.js", "readScore", calls) == [parsed(*c) for c in calls]


@pytest.mark.parametrize("order", ["desc", "asc"])
def test_each_bucket_is_drawn_over_its_scores_as_they_are_written(tab, client, new_season, order):
    scores = {f"p{score}": score for score in range(800)}
    season = new_season(scores, order=order, score_format="decimal2")
    wait_until(lambda: len(client.layout(season).buckets) > 1, "a split")
    tab.open(season=season)

    def same_layout():
        """There may be another split."""
        buckets, drawn = client.layout(season).buckets, tab.buckets()
        return len(buckets) == len(drawn) and list(zip(buckets, drawn, strict=True))

    ahead = 0
    for bucket, (tip, left) in wait_until(same_layout, "the buckets to be drawn"):
        start = f", from {FORMATS['decimal2'].write(bucket.first_score)}" if ahead else ""
        assert re.fullmatch(rf"shard-\d: {bucket.members} keys{start}", tip)
        lowest = ahead if order == "asc" else 800 - ahead - bucket.members
        assert left == pytest.approx(lowest / 800, abs=0.02)
        ahead += bucket.members


def test_each_region_group_and_league_is_a_board(tab, new_season, write):
    rules = {"group_by": ["country"], "league_size": 2, "tiers": ["up:rank:1"]}
    season = new_season({}, regions=["north"], **rules)
    write(season, {"a": 50, "b": 40}, groups={"country": "br"}, region="north")
    write(season, {"c": 30, "d": 20}, groups={"country": "j:p", "league": "gold"})
    tab.open(season=season, player="c")
    expect(tab("#player .facts dd")).to_have_text(
        ["j:p · rank 1 of 2 up", "gold/1 · rank 1 of 2 up"]
    )
    tab.follow("gold/1")
    expect(tab("#board h2")).to_have_text("league:gold/1")
    expect(tab("#board td.main")).to_have_text(["c up", "d"])
    tab.field("View").select_option("north")
    expect(tab.players()).to_have_text(["a", "b"])
    expect(tab("#neighbors")).to_contain_text("They are not in this view")
    tab.field("View").select_option("By country")
    for value, shown in {"j:p": "2 players", "J:P": "Nobody is in this group"}.items():
        tab.fill({"Group": value})
        tab.click("Show")
        expect(tab("#board h2")).to_have_text(f"country:{value}")
        expect(tab("#board")).to_contain_text(shown)
    tab.field("View").select_option("Whole board")
    expect(tab.players()).to_have_text(list("abcd"))


def test_a_series_leads_to_its_seasons_and_a_void_covers_them_all(tab, client, unique):
    # Far from a reset, whenever this runs.
    start = datetime.now(UTC) - timedelta(minutes=1)
    client.create_series(unique, periods=["6h", "all-time"], starts_at=start, keep=3)
    client.submit(unique, "a", 10, event_id="fair")
    client.submit(unique, "a", 99, event_id="forged")
    tab.open(find=unique)
    tab.follow(unique, "#series")
    expect(tab("#current a")).to_have_text([f"{unique}.6h.1", f"{unique}.all-time"])
    expect(tab.players("seasons")).to_have_text([f"{unique}.6h.1"])
    expect(tab("#calendar")).to_contain_text("3 past seasons of each period")
    tab.follow("all-time", "#seasons")
    expect(tab.players("seasons")).to_have_text([f"{unique}.all-time"])

    tab.open(season=f"{unique}.6h", player="a")
    expect(tab("h1")).to_have_text(f"{unique}.6h.1")
    tab.begin("Void forged")
    tab.page.get_by_label("In every open season").check()
    tab.confirm()
    expect(tab("#report")).to_contain_text(f"in 2 seasons of {unique}")
    tab.follow("all-time")
    expect(tab("h1")).to_have_text(f"{unique}.all-time")
    expect(tab("#board td.score")).to_have_text(["10"])
    expect(tab("#history li").nth(1)).to_contain_text("Voided")
    expect(tab.button("Void forged")).to_have_count(0)


def test_a_reset_is_announced_and_does_not_swap_the_board(tab, client, unique):
    client.create_series(unique, periods=["1s"], starts_at=datetime.now(UTC), grace=0)
    try:
        tab.open(season=f"{unique}.1s")
        expect(tab("h1")).to_have_text(re.compile(r"\.1s\.\d+$"))
        shown = tab("h1").text_content()
        after_the_reset(client, unique, shown)
        tab.hurry()
        expect(tab("main")).to_contain_text("The current 1s season is")
        expect(tab("h1")).to_have_text(shown)
    finally:
        client.delete_series(unique)
    tab.open(series=unique)
    expect(tab(".empty")).to_contain_text(re.compile("No series has|has been deleted"))


def test_every_revision_can_be_read_with_what_it_changed(tab, client, new_season):
    season = new_season()
    client.close_season(season)
    tab.open(season=season, player="e")
    tab.act("Correct", **{"New score": "1,000", "Evidence": "replay-7", "Approver": "fair-play"})
    expect(tab("#report")).to_contain_text("revision 2")
    expect(tab("#freshness")).to_have_text("Revision 2")
    expect(tab("#revisions li").first).to_contain_text("Evidence replay-7 Approver fair-play")
    tab.follow("Revision 2")
    expect(tab("#changes td")).to_have_text(["e", "10, rank 5", "1,000, rank 1"])
    tab.follow("Revision 1")
    expect(tab.players()).to_have_text(list("abcde"))
    expect(tab("#standing")).to_contain_text("Rank 5 of 5")
    expect(tab("main")).to_contain_text("an earlier revision")
    expect(tab("#actions button")).to_have_count(0)
    tab.follow("Revision 2", "#revisions")
    tab.act("Ban", Evidence="replay-8", Approver="fair-play")
    expect(tab.players()).to_have_text(list("abcd"))
    tab.open(season="No Such")
    expect(tab(".empty")).to_contain_text("No season has this id")


# Players


def test_an_operator_corrects_bans_unbans_and_removes(tab, new_season):
    tab.open(season=new_season(max_score=100))
    tab.find("d")
    expect(tab("#standing")).to_have_text("Rank 4 of 5, top 80%")
    expect(tab("#neighbors td.rank")).to_have_text(["2", "2", "4", "5"])
    tab.begin("Correct", **{"New score": "101"})
    tab.confirm()
    expect(tab("dialog [role=alert]")).to_have_text("The score is too large: the most is 100.")
    tab.fill({"New score": "99"})
    tab.confirm()
    expect(tab.players()).to_have_text(list("dabce"))
    tab.act("Ban")
    expect(tab.players()).to_have_text(list("abce"))
    tab.act("Unban")
    expect(tab.players()).to_have_text(list("dabce"))
    tab.act("Remove", Reason="asked to")
    expect(tab("#status")).to_contain_text(re.compile("Removed.*asked to"))
    expect(tab("#history strong")).to_have_text(["Remove", "Unban", "Ban", "Correct", "Score"])


def test_an_id_that_nobody_has_is_not_changed_without_asking(tab, client, new_season):
    season = new_season({"p0040": 5})
    tab.open(season=season)
    for typo, verb, values in [("p0040 ", "Ban", {}), ("P0040", "Correct", {"New score": "7"})]:
        tab.find(typo)
        expect(tab("#status")).to_contain_text(re.compile("Nobody .* Did you mean p0040"))
        tab.begin(verb, **values)
        expect(tab("dialog")).to_contain_text("Nobody in this season has this id")
        tab.confirm()
        expect(tab.field("I mean this exact id")).to_be_focused()
        tab.click("Cancel")
    assert not tab.calls("players:adjust")

    tab.begin("Ban")
    tab.field("I mean this exact id").check()
    tab.confirm()
    expect(tab("#status")).to_contain_text("Banned in this season")
    assert actions(client, season, "P0040") == [ACTION_BAN]
    tab.act("Unban")
    expect(tab("#status")).to_contain_text("Nobody in this season has this id")
    tab.click("Correct")
    expect(tab.field("I mean this exact id")).to_be_visible()


def test_a_ban_is_stated_and_a_long_history_begins_with_the_newest(tab, client, new_season):
    season = new_season()
    runs = [ScoreEvent(player_id="a", score=score) for score in range(450)]
    client.apply_scores(season, runs)
    client.ban(season, ["b"], reason="wall hack")
    client.apply_scores(season, [ScoreEvent(player_id="b", score=1)] * 450)
    client.close_season(season)
    client.ban(season, ["a"], **AUDIT)
    tab.open(season=season, player="a")
    expect(tab("#status")).to_contain_text(re.compile("Banned in this season.*speed hack"))
    newest = tab("#history li").first
    expect(newest).to_contain_text("Evidence replay-7 Approver fair-play Revision 2")
    expect(newest.locator("time")).to_have_text(re.compile(r"^2\d{3}-\d\d-\d\d .* UTC"))
    tab.click("Show older")
    expect(tab("#history .score")).to_have_text([str(449 - number) for number in range(109)])

    tab.find("b")
    expect(tab("#status")).to_contain_text(re.compile("Banned in this season.*wall hack"))


def test_a_player_is_seen_and_banned_on_all_boards(tab, client, new_season, unique):
    new_season({unique: 2**53 + 1, "other": 1}, tiers=["gold:rank:1"])
    seasons = [each.season_id for each in client.player(unique).seasons]
    seasons = sorted([*seasons, new_season({unique: 7}, score_format="decimal2")])
    tab.open(page="players")
    tab.find(unique.upper())
    expect(tab("#profile")).to_contain_text("No open board has this id")
    tab.click("Ban everywhere")
    expect(tab.field("I mean this exact id")).to_be_visible()
    tab.page.keyboard.press("Escape")
    tab.follow(unique)
    expect(tab.players("profile")).to_have_text(seasons)
    for text in ("9,007,199,254,740,993", "0.07", "1 of 2, top 50%", "gold"):
        expect(tab("#profile")).to_contain_text(text)

    tab.act("Ban everywhere", Reason="bot")
    expect(tab("#status")).to_contain_text(re.compile("Banned everywhere.*bot"))
    assert client.player(unique).banned
    tab.act("Unban everywhere")
    tab.follow(seasons[0])
    expect(tab("#history strong")).to_have_text(["Unban", "Ban", "Score"])


def test_a_lost_answer_is_admitted_and_its_retry_counts_once(tab, client, new_season):
    season = new_season()
    tab.open(season=season, player="a")
    tab.page.route("**/players:adjust", lose_the_answer, times=1)
    tab.begin("Ban")
    tab.confirm()
    expect(tab("dialog [role=alert]")).to_contain_text("may have been made")
    tab.confirm()
    expect(tab("#report")).to_contain_text("Banned a")
    assert actions(client, season, "a") == [ACTION_SCORE, ACTION_BAN]

    tab.page.route("**/players:adjust", lose_the_answer, times=1)
    tab.begin("Unban")
    tab.confirm()
    expect(tab("dialog [role=alert]")).to_be_visible()
    tab.click("Cancel")
    expect(tab("#report")).to_contain_text("had been sent already")


def test_a_lost_correction_does_not_land_again_in_another_dialog_or_after_the_close(
    tab, client, new_season, write
):
    season = new_season()
    tab.open(season=season, player="a")
    tab.page.route("**/players:adjust", lose_the_answer, times=1)
    tab.begin("Correct", **{"New score": "5"})
    tab.confirm()
    expect(tab("dialog [role=alert]")).to_contain_text("may have been made")
    tab.click("Cancel")
    write(season, {"a": 77})
    client.close_season(season)
    tab.hurry()
    expect(tab("#state")).to_have_text("Final")
    tab.act("Correct", **{"New score": "5", "Evidence": "replay-7", "Approver": "fair-play"})
    expect(tab("#report")).to_contain_text("at the earlier attempt")
    assert (client.rank(season, "a").entry.score, client.get_season(season).revision) == (77, 1)


def test_a_ban_for_the_series_stays_one_when_its_season_closes(tab, client, unique):
    client.create_series(unique, periods=["52w", "all-time"], starts_at=datetime.now(UTC))
    readable(client, f"{unique}.52w", client.submit(unique, "a", 10))
    tab.open(season=f"{unique}.52w", player="a")
    tab.begin("Ban")
    tab.page.get_by_label("In every open season").check()
    client.close_season(f"{unique}.52w")
    tab.hurry()
    tab.fill({"Evidence": "replay-7", "Approver": "fair-play"})
    expect(tab.page.get_by_label("no longer in this one")).to_be_checked()
    tab.confirm()
    expect(tab("#report")).to_contain_text(f"in 1 season of {unique}")
    assert actions(client, f"{unique}.all-time", "a") == [ACTION_SCORE, ACTION_BAN]


def test_a_season_says_whether_a_ban_everywhere_reaches_it(tab, client, new_season, unique):
    client.close_season(earlier := new_season({unique: 1}))
    client.ban_player(unique, reason="bot")
    tab.open(season=earlier, player=unique)
    expect(tab("#status")).to_contain_text("does not reach this season")
    tab.open(season=(later := new_season()), player=unique)
    tab.act("Unban")
    assert client.submit(later, unique, 5).results[0].outcome == OUTCOME_APPLIED


def test_a_ban_can_be_lifted_while_the_board_cannot_be_read(tab, client, new_season):
    client.ban(season := new_season(), ["a"], reason="wall hack")
    tab.page.route("**/neighbors?*", lambda route: route.abort())
    tab.open(season=season, player="a")
    expect(tab("#status")).to_contain_text("Banned in this season")
    tab.act("Unban")
    expect(tab("#history strong")).to_have_text(["Unban", "Ban", "Score"])


def test_a_dialog_outlasts_a_close_whose_progress_is_shown(tab, cluster, client, new_season):
    season = new_season()
    tab.open(season=season, player="a")
    tab.begin("Ban", Reason="typed before")
    with cluster.closes_held():
        client.close_season(season, wait=False)
        wait_until(lambda: f"{season}: stored" in str(client.status().jobs), "the close to be held")
        tab.hurry()
        expect(tab("dialog")).to_contain_text("The season is closing")
        expect(tab("dialog .primary")).to_be_disabled()
        expect(tab("#state")).to_have_text("Closing")
        expect(tab("#work")).to_contain_text(f"Closing season {season}stored 1 of about 1 chunks")
        expect(tab("#work progress").first).to_have_attribute("value", "1")
        expect(tab("#job-count")).to_be_visible()
    client.close_season(season)
    tab.hurry()
    expect(tab("dialog")).to_contain_text("The season has closed meanwhile")
    tab.fill({"Evidence": "replay-7", "Approver": "fair-play"})
    tab.confirm()
    expect(tab("#status")).to_contain_text("typed before")
    expect(tab("#state")).to_have_text("Final")

    tab.begin("Unban", Reason="typed too late")
    client.delete_season(season)
    tab.hurry()
    expect(tab("dialog")).to_contain_text("The season has been deleted")
    expect(tab.field("Reason")).to_have_value("typed too late")
    expect(tab("#state")).to_have_text("Deleted")
    expect(tab("#freshness, #mode")).to_have_count(0)


def test_every_page_fits_a_phone(tab, client, new_season, unique):
    player, score = unique * 14, 1_234_567_890_123_456
    season = new_season({}, details=True, tiebreaks=["laps:desc", "fouls:asc", "a:asc", "b:asc"])
    events = [
        ScoreEvent(player_id=name, score=score, tiebreaks=[score] * 4, metadata="m" * 1000)
        for name in [*LADDER, player]
    ]
    readable(client, season, client.apply_scores(season, events))
    tab.page.set_viewport_size(PHONE)
    tab.open(season=season)
    tab.players().last.click()
    expect(tab("#player h2")).to_be_in_viewport()
    tab.find(player)
    expect(tab("#history .score")).to_have_text(f"{score:,}")
    assert tab("#history dl").bounding_box()["width"] > PHONE["width"] / 2
    tab.click("Correct")
    expect(tab("dialog")).to_be_visible()
    assert tab.overflowing() == []
    tab.click("Cancel")
    for place, content in [({"player": player}, "profile"), ({"page": "cluster"}, "shards")]:
        tab.open(**place)
        expect(tab(f"#{content} table")).to_be_visible()
        assert tab.overflowing() == []


def test_an_update_takes_away_neither_the_focus_nor_what_is_typed(tab, new_season, write):
    season = new_season()
    tab.open(season=season)
    tab.fill({"Player id": "half an i"})
    tab.players().filter(has_text="d").focus()
    for scores, order in [({"d": 60}, "dabce"), ({"e": 70, "c": 80}, "cedab")]:
        write(season, scores)
        tab.hurry()
        expect(tab.players()).to_have_text(list(order))
        expect(tab.focused()).to_have_text("d")
    expect(tab.field("Player id")).to_have_value("half an i")

    tab.page.keyboard.press("Enter")
    expect(tab("#player")).to_be_focused()
    tab.button("Ban").press("Enter")
    expect(tab.field("Reason")).to_be_focused()
    tab.page.keyboard.press("Escape")
    expect(tab.button("Ban")).to_be_focused()


# Trouble


def test_more_tabs_than_a_browser_has_connections_all_work(new_tab, new_season, write):
    season, tabs = new_season(), [new_tab() for _ in range(7)]
    for tab in tabs:
        tab.open(season=season)
        expect(tab.players()).to_have_count(5)
    write(season, {"f": 60})
    tabs[-1].find("a")
    tabs[-1].act("Ban")
    for tab in tabs:
        expect(tab.players()).to_have_text(list("fbcde"))


def test_a_hung_gateway_is_announced_and_a_cancelled_ban_never_lands(
    new_tab, cluster, client, new_season, write
):
    season, tab = new_season(), new_tab()
    clock = tab.page.clock
    clock.install()
    tab.open(season=season, player="a")
    tab.begin("Ban")
    expect(tab("#mode")).to_have_text("Live")
    # From here the page's time passes only as the test says, however busy the machine is.
    clock.pause_at(datetime.now(UTC) + timedelta(hours=1))
    tab.hurry()
    tab.wait_until(lambda: not tab.unanswered and not tab("#silence *").count(), "the last answers")
    with cluster.gateway_hung():
        tab.confirm()
        for _ in range(10):
            clock.run_for(500)
        expect(tab("#silence")).to_contain_text("The gateway is not answering")
        badges = tab("#health, #freshness, #mode")
        expect(badges).to_have_text(["Health unknown", "Not updating", "Not live"])
        tab.click("Cancel")
    clock.resume()
    write(season, {"f": 60})
    tab.hurry()
    expect(tab.players()).to_have_text(list("fabcde"))
    expect(tab("#silence")).to_be_empty()
    assert not tab.calls("players:adjust")
    assert actions(client, season, "a") == [ACTION_SCORE]


def test_trouble_shows_and_the_board_recovers(tab, cluster, new_season, write):
    season = new_season()
    tab.open(season=season)
    expect(tab("#freshness")).to_contain_text("Fresh")
    with cluster.stopped("coordinator-0"):
        expect(tab("#freshness")).to_contain_text("Stale")
        expect(tab("#mode")).to_have_text("Not live")
        tab("#health").click()
        expect(tab("#problems")).to_contain_text("leader")
        tab.page.go_back()
    cluster.wait_until_ready()
    write(season, {"f": 60})
    tab.hurry()
    expect(tab.players().first).to_have_text("f")
    expect(tab("#mode")).to_have_text("Live")


# Last, since its seasons would slow the others.
def test_300_seasons_are_searched_with_a_few_keys_and_never_polled(new_tab, client, unique):
    def create(number):
        periods = [f"{weeks}w" for weeks in range(1, 9)]
        client.create_series(f"{unique}.track-{number}", periods=periods)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(create, range(38)))
    tab = new_tab()
    tab.open()
    expect(tab.players("series")).to_have_count(25)
    assert tab.tabs_to("Search boards") <= 6
    tab.page.keyboard.type("no such")
    expect(tab(".empty")).to_contain_text("No series or season matches “no such”")

    expect(tab("#health")).to_have_text("Healthy")
    client.create_season(f"{unique}.new")
    tab.hurry()
    expect(tab("main")).to_contain_text("since this list was read")
    assert len(tab.calls("/v1/seasons?")) == 1
    tab.click("Refresh")
    tab.page.keyboard.press("/")
    tab.page.keyboard.type(f"new {unique}")
    expect(tab.players("seasons")).to_have_text([f"{unique}.new"])
    tab.page.keyboard.press("Enter")
    expect(tab("h1")).to_have_text(f"{unique}.new")
    assert tab.tabs_to("Player id") <= 3
