"""Groups and leagues in the commands, and in the files that they read and write."""

import csv
import io
import json

import pytest

RACERS = """\
player_id,score,country,platform,league
ana,50,jp,pc,gold
bo,40,jp,console,gold
cy,30,NA,pc,
di,20,,pc,gold
"""
AWKWARD = [
    "007",
    "=1+1",
    " padded ",
    " ",
    "1E+30",
    "3/4",
    'a,"b";c',
    "'x",
    "true",
    "日本",
    "\u202ex",
]


@pytest.fixture
def racers(new_season, run):
    rules = "--group-by", "country,platform", "--league-size", 30, "--tier", "first:rank:1"
    season = new_season(*rules)
    run("import", season, "-", stdin=RACERS)
    return season


def lines(ran):
    return [json.loads(line) for line in ran.out.splitlines()]


def words(ran):
    return " ".join(ran.out.split())


def test_every_read_takes_a_group(racers, run):
    assert "group by country, platform league size 30" in words(run("season", "show", racers))
    top = words(run("top", racers, "--group", "platform:pc"))
    assert "1 ana 50 first 2 cy 30 3 di 20 3 players in platform:pc, OPEN" in top
    own = words(run("rank", racers, "cy", "--group", "country"))
    assert own.startswith("cy is rank 1 with 30") and "1 player in country:NA" in own
    assert "country NA league main/" in own
    around = run("neighbors", racers, "bo", "--group", "country", "--json").json
    assert (around["group"], around["total"]) == ("country:jp", "2")
    assert [each.get("groups", {}).get("platform") for each in around["entries"]] == [
        None,
        "console",
    ]
    assert "rank 2" in run("score-rank", racers, 35, "--group", "platform=pc").out
    assert "0 players in country:fr" in run("top", racers, "--group", "country:fr").out
    assert "country, platform" in run("top", racers, "--group", "team:red", status=1).err


def test_a_group_changes_only_by_a_move_or_a_higher_profile_version(racers, run):
    def country():
        return run("rank", racers, "ana", "--json").json["entry"]["groups"]["country"]

    said = run("submit", racers, "ana", 60, "--group", "country:fr").out
    assert "APPLIED, score 60; country:fr was passed over" in said and country() == "jp"
    run("submit", racers, "ana", 61, "--group", "country=fr", "--profile-version", 1)
    assert country() == "fr"
    run("move", racers, "ana", "--group", "country:a=b:c", "--profile-version", 2)
    assert country() == "a=b:c"
    history = run("history", racers, "ana").out
    assert "note: country:fr was passed over" in history and "groups: country:a=b:c" in history

    run("season", "close", racers)
    audit = "--evidence", "ticket", "--approver", "support"
    run("move", racers, "ana", "--group", "country:jp", "--profile-version", 3, *audit)
    before, after = run("season", "diff", racers).out.splitlines()[1].split("rank 1")[1:]
    assert "country:a=b:c" in before and "country:jp" in after
    [difference] = run("season", "diff", racers, "--json").json["differences"]
    assert difference["groups_after"]["country"] == "jp"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("submit", "s", "a", 1, "--group", "jp"), "is not like country:jp"),
        (("submit", "s", "a", 1, "--group", "c:jp", "--group", "c:fr"), "two values"),
        (("move", "s", "a", "--profile-version", 1), "give a REGION"),
        (("key", "create", "k", "--role", "read", "--seasons", ""), "would limit nothing"),
    ],
)
def test_a_mistake_is_named_before_any_call(run, arguments, said):
    assert said in " ".join(run(*arguments, status=2).err.replace("│", "").split())


def test_an_export_by_group_has_each_player_s_rank_and_tier_there(racers, run):
    run("season", "close", racers)
    rows = lines(run("export", racers, "--group-by", "country"))
    names = "group", "player_id", "rank", "position", "tier"
    assert sorted(tuple(map(row.get, names)) for row in rows) == [
        ("NA", "cy", "1", "1", "first"),
        ("jp", "ana", "1", "1", "first"),
        ("jp", "bo", "2", "2", ""),
    ]
    one = lines(run("export", racers, "--group", "platform:pc"))
    assert [(row["player_id"], row["rank"]) for row in one] == [
        ("ana", "1"),
        ("cy", "2"),
        ("di", "3"),
    ]
    leagues = lines(run("export", racers, "--group-by", "league"))
    assert len(leagues) == 4 and all(row["group"] == row["league"] for row in leagues)


def test_regions_are_exported_as_groups_too_and_an_empty_board_has_its_header(new_season, run):
    season = new_season("--regions", "eu,us", "--group-by", "team")
    export = "export", season, "--live", "--group-by"
    assert (
        run(*export, "team", "--format", "csv").out == "player_id,score,team,rank,position,group\n"
    )
    run("import", season, "-", stdin="player_id,score,region\na,2,eu\nb,1,us\nc,3,\n")
    rows = lines(run(*export, "region"))
    assert [(row["group"], row["rank"]) for row in rows] == [("eu", "1"), ("us", "1")]


@pytest.mark.parametrize("form", ["jsonl", "csv"])
@pytest.mark.parametrize("options", [(), ("--group-by", "team")])
def test_an_export_s_groups_come_back_exactly(new_season, run, client, form, options):
    rules = "--group-by", "team,2nd team", "--league-size", 5, "--tiebreak", "fouls:asc"
    first, copy = new_season(*rules), new_season(*rules)
    for number, team in enumerate(AWKWARD):
        groups = {"team": team, "league": team.replace("/", "-")}
        groups |= {"2nd team": "b"} if number % 2 else {}
        written = client.submit(first, f"p{number}", number, tiebreaks=[0], groups=groups)
    client.wait_until_readable(first, client.apply_scores(first, []).write_token)
    assert written.results[0].message == ""

    exported = run("export", first, "--live", "--format", form, *options).out
    assert "taken as the division" in run("import", copy, "-", stdin=exported).err

    def board(season):
        rows = lines(run("export", season, "--live"))
        return [row | {"league": row["league"].rpartition("/")[0]} for row in rows]

    assert board(copy) == board(first)
    assert [row["team"] for row in board(copy)] == AWKWARD[::-1]
    if form == "csv":
        cells = {cell for row in csv.reader(io.StringIO(exported)) for cell in row}
        assert {"'007", "'=1+1", "'1E+30", "'3/4"} <= cells
        assert not any(cell.startswith("=") for cell in cells)


def test_a_group_s_name_does_not_act_on_the_terminal(new_season, run):
    season = new_season("--group-by", "team")
    run("submit", season, "a", 1, "--group", "team:\u202e[red]x")
    for command in ("rank", season, "a", "--group", "team"), ("history", season, "a"):
        said = run(*command).out
        assert "\u202e" not in said and "team:\\u202e[red]x" in said


def test_an_import_finds_groups_under_other_names_and_in_the_api_s_json(new_season, run, scores):
    season = new_season("--group-by", "country")
    file = "player_id,score,Nation\na,1,jp\n"
    assert (
        "--group-column country=COLUMN" in run("import", season, "-", "--dry-run", stdin=file).err
    )
    assert run("import", season, "-", "--group-column", "country=nation", stdin=file).err == ""
    events = '{"player_id":"b","score":2,"groups":{"country":"jp"}}\n{"player_id":"c","score":3}\n'
    run("import", season, "-", stdin=events)
    assert scores(season, group="country:jp") == {"a": 1, "b": 2}
    said = run("import", season, "-", "--group-column", "team=x", stdin=file, status=1).err
    assert "no grouping 'team' (country)" in said


def test_an_import_says_which_groups_were_passed_over(new_season, run, scores):
    season = new_season("--group-by", "country")
    file = "player_id,score,country,profile_version\na,1,jp,\na,2,fr,\nb,1,jp,1\nb,2,fr,2\n"
    for options in ["--dry-run"], []:
        ran = run("import", season, "-", "--json", *options, stdin=file)
        assert ran.json["passed_over"] == 1 and "the player stays in country:jp" in ran.err
    assert scores(season, group="country:fr") == {"b": 2}


def test_a_bad_group_is_named_by_line_and_nothing_is_sent(new_season, run, scores):
    season = new_season("--group-by", "team")
    file = f"player_id,score,team\na,1,red\nb,1,red \nc,1,{'x' * 65}\nd,1,7.65612E+16\n"
    said = run("import", season, "-", stdin=file, status=1).err
    assert "line 3: team 'red ' has spaces around it" in said
    assert "line 4: the value of team is over the limit of 64 bytes" in said
    assert "line 5: team '7.65612E+16' seems to have been rounded" in said
    assert scores(season) == {}


def test_a_plan_counts_a_grouping_as_a_region_and_a_period_as_a_board(run):
    def plan(*options, players=10**8):
        return run("plan", "--players", players, "--writes", 1_000, "--json", *options).json

    memory = "memory_at_rest_bytes"
    plain, regions, grouped = plan(), plan("--regions"), plan("--groupings", 1)
    assert plain[memory] < regions[memory] <= grouped[memory] < plan("--groupings", 2)[memory]
    series = plan("--periods", 3)
    assert series[memory] == plan(players=3 * 10**8)[memory]
    assert series["ledger_bytes_per_day"] == 3 * plain["ledger_bytes_per_day"]
