"""An import names the one option or rule that would make it work, once, and misreads nothing."""

import json

import pytest

HEADER = "player_id,score\n"
ROWS = [{"player_id": "a", "score": 2}, {"player_id": "b", "score": 1}]


@pytest.fixture
def advice(run, new_season):
    """The only complaint."""

    def advice(text, rules="", options=""):
        ran = run("import", new_season(*rules.split()), "-", *options.split(), stdin=text, status=1)
        [said] = [line for line in ran.err.splitlines() if "nothing was imported" not in line]
        return said

    return advice


@pytest.fixture
def entries(run, new_season):
    def entries(text, rules="", options=""):
        season = new_season(*rules.split())
        run("import", season, "-", *options.split(), stdin=text)
        lines = run("export", season, "--live").out.splitlines()
        return [" ".join(list(json.loads(line).values())[:-2]) for line in lines]

    return entries


def test_a_time_does_not_show_the_decimal_mark_of_a_number(advice, entries):
    text = "player_id;score;lap\na;12.000;1:29.179\nb;9.000;59.500\nc;950;1:31.000\n"
    rules = "--tiebreak lap:asc:time3"
    assert "give --decimal-mark ," in advice(text, rules)
    expected = ["a 12000 1:29.179", "b 9000 0:59.500", "c 950 1:31.000"]
    assert entries(text, rules, "--decimal-mark ,") == expected


@pytest.mark.parametrize("indent", [None, 2])
def test_an_object_that_is_a_row_and_holds_rows(advice, entries, indent):
    me = {"player_id": "me", "score": 5}
    text = json.dumps(me | {"standings": ROWS}, indent=indent)
    assert "'standings'; for the object, give --format jsonl" in advice(text)
    assert entries(text, options="--json-list standings") == ["a 2", "b 1"]
    assert entries(json.dumps(me | {"links": [{"to": "x"}]}, indent=indent)) == ["me 5"]
    if not indent:
        assert entries(text, options="--format jsonl") == ["me 5"]


def test_paths_are_listed_whole_and_cross_lists(advice, entries):
    key = "total_points_after_penalties_and_bonuses"
    runs = [{"run": {"players": [{"id": name}], key: 1}} for name in "ab"]
    text = json.dumps({"runs": runs})
    assert f"among 'run.players.0.id', 'run.{key}'; give --player-column" in advice(text)
    options = f"--player-column run.players.0.id --score-column run.{key}"
    assert entries(text, options=options) == ["a 1", "b 1"]


USERS = json.dumps([{"user": {"id": n}, "score": n} for n in range(300)])


@pytest.mark.parametrize(
    ("text", "rules", "options", "said"),
    [
        (USERS, "", "--player-column user", "give --player-column with one of 'user.id' (and 299"),
        (f"{json.dumps({'rows': ROWS})}\n" * 2, "", "", "in a list inside it, 'rows'"),
        (HEADER + "a,1\n" + "b,DNF\n" * 300, "", "", "'DNF' is not a number (and 299 more rows"),
        (HEADER + "a,1:29:179\nb,1:30:200\n", "--score-format time3", "", "like 1:29.179"),
        (HEADER + "a,98.5%\nb,97%\n", "--score-format decimal1", "", "score like 89.1"),
        (json.dumps([{"player_id": "c"}, *ROWS]), "", "", "item 1: score is missing"),
        (HEADER + "a,1:29.100\nb,1:30.200\n", "", "", "--score-format time3"),
        (HEADER + "a,1:29.1000000\n", "", "", "--score-format time6"),
        (HEADER + "a,7.50\n", "", "", "--score-format decimal2"),
        (HEADER + "a,180\n", "--operator sum --max-score 100", "", "wide, and give --max-total"),
        (HEADER + "a,1\nb,2\nTotals (2 entries),3\n", "", "", "the total of the rows above"),
        (HEADER, "--tiebreak t:asc", "--tiebreak-column t=a --tiebreak-column t=b", "two columns"),
        ('"a","1"\n', "", "--format redis-cli --score-column x", "--score-column is for a file"),
    ],
    ids=lambda value: value[-20:],
)
def test_the_cause_is_said_once(advice, text, rules, options, said):
    assert said in advice(text, rules, options)


@pytest.mark.parametrize("name", ["Total War", "Totally", "Total_3", "Total 3", "Total (EU)"])
def test_a_player_whose_id_begins_with_total_is_kept(entries, name):
    assert entries(f"{HEADER}a,1\nb,2\n{name},3\n")[0] == f"{name} 3"


@pytest.mark.parametrize("option", ["--score-column x", "--format csv", "--encoding cp1252"])
def test_a_sorted_set_refuses_the_options_of_a_file(run, option):
    source = "redis://127.0.0.1:1/0", "--redis-key", "k"
    said = run("import", "any", *source, *option.split(), status=1).err
    assert f"{option.split()[0]} is for a file" in said


def test_a_dry_run_ranks_for_a_season_that_is_not_in_play(run, new_season):
    final, future = new_season(), new_season("--starts-at", "2999-01-01T00:00:00Z")
    run("season", "close", final)
    for season in (final, future):
        ran = run("import", season, "-", "--dry-run", "--json", stdin=HEADER + "a,1\n")
        assert [entry["player_id"] for entry in ran.json["entries"]] == ["a"]
        assert "not in play" in ran.err


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_the_export_of_an_empty_board_goes_in(run, new_season, form):
    season = new_season()
    exported = run("export", season, "--live", "--format", form).out
    command = "import", season, "-", "--format", form
    assert "no rows" in run(*command, stdin=exported).err
    assert run(*command, "--dry-run", "--json", stdin=exported).json["entries"] == []


@pytest.mark.parametrize(
    ("order", "wide", "narrow"),
    [
        ("desc", "rank:10", "rank:1"),
        ("desc", "percent:10", "percent:1"),
        ("desc", "score:0", "score:9"),
        ("asc", "score:9", "score:0"),
    ],
)
def test_a_tier_that_nobody_can_reach_is_warned_of(run, new_season, order, wide, narrow):
    season, silver, gold = new_season("--order", order), f"silver:{wide}", f"gold:{narrow}"
    assert not run("season", "update", season, "--tier", gold, "--tier", silver).err
    for command in (["update", season], ["create", f"{season}-2", "--order", order]):
        said = run("season", *command, "--tier", silver, "--tier", gold).err
        assert "nobody can be in tier gold, since silver" in said
