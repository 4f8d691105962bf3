"""Results as people keep them, through the commands: decimals, times, tie-breaks and details."""

import csv
import io
import json
import zipfile

import pytest

HEADER = "player_id,score\n"
DECIMALS = HEADER + "a,7.587\nb,7.2\nc,7.200\n"


@pytest.fixture
def board(run, new_season):
    """Imports into a new season, and gives each entry's player, score and rank as exported."""

    def board(text, rules="", options="", status=0):
        season = new_season(*rules.split())
        run("import", season, "-", *options.split(), stdin=text, status=status)
        entries = map(json.loads, run("export", season, "--live").out.splitlines())
        return " ".join(f"{each['player_id']}={each['score']}#{each['rank']}" for each in entries)

    return board


@pytest.fixture
def complaints(run, new_season):
    def complaints(text, rules="", options=""):
        season = new_season(*rules.split())
        return run("import", season, "-", *options.split(), stdin=text, status=1).err.splitlines()

    return complaints


@pytest.mark.parametrize("text", [DECIMALS, DECIMALS.replace(",", ";").replace(".", ",")])
def test_decimals_need_their_format_and_no_option(board, complaints, text):
    assert board(text, "--score-format decimal3") == "a=7.587#1 b=7.200#2 c=7.200#2"
    message, summary = complaints(text)
    assert "--score-format decimal3" in message
    assert message.endswith("(and 2 more rows like it: 3, 4)")
    assert "3 bad rows, so nothing was imported" in summary


def test_lap_times_rank_and_a_retirement_is_a_bad_row(board, complaints):
    text, rules = (
        HEADER + "a,1:29.179\nb,89.2\nc,0:59.9\nd,DNF\n",
        "--score-format time3 --order asc",
    )
    assert complaints(text, rules)[0] == "line 5: score 'DNF' is not a time"
    assert board(text, rules, "--skip-bad-rows", 1) == "c=0:59.900#1 a=1:29.179#2 b=1:29.200#3"
    assert "create the season with --score-format time3 (and 2" in complaints(text)[0]


def test_nothing_is_rounded_unasked(board, complaints):
    text = HEADER + "a,1000009.9999999999\n"
    assert complaints(text)[0].endswith("no format has so many decimals, so give --round")
    assert board(text, options="--round") == "a=1000010#1"


@pytest.mark.parametrize(
    ("header", "row", "rules", "remedy"),
    [
        ("player_id,score", " a ,1", "", "--spaces trim"),
        ("player_id,score", "a,DNF", "", "--score-column"),
        ("player_id,score", ",1", "", "--player-column"),
        ("player_id,score,completed_at", "a,1,46351", "", "--time-column ''"),
        ("player_id,score", "a,-1", "--min-score 0", "a lower --min-score"),
        ("player_id,score", "a,7.587", "", "--score-format decimal3"),
        ("player_id,score,completed_at", "a,1,2026-07-01 12:00", "", "--time-zone"),
        ("player_id,score,completed_at", "a,1,7/1/2026 1:00 PM", "", "--date-order"),
        ("player_id,score,completed_at", "a,1,2999-01-01T00:00Z", "", "every other row"),
        ("player_id,score,region", "a,1,mars", "--regions eu", "--regions"),
        ("player_id,score,q2", "a,1,1:29.17", "--tiebreak q2:asc", "--tiebreak q2:ORDER:time2"),
    ],
)
def test_what_is_wrong_with_every_row_is_said_once(complaints, header, row, rules, remedy):
    said = complaints(header + f"\n{row}" * 500, rules)
    assert len(said) <= 2
    assert remedy in said[0]


def test_a_tuple_is_kept_whole_and_a_tiebreak_wins_its_column(run, new_season):
    season = new_season("--tiebreak", "time:asc", "--tiebreak", "Match ID:desc")
    text = "Time,player_id,score,match id\n95,a,10,1\n80,b,10,1\n10,c,9,1\n5,b,9,1\n"
    run("import", season, "-", stdin=text)
    assert run("export", season, "--live", "--format", "csv").out.splitlines() == [
        "player_id,score,time,Match ID,rank,position",
        '"b",10,80,1,1,1',
        '"a",10,95,1,2,2',
        '"c",9,10,1,3,3',
    ]
    assert not run("history", season, "a", "--json").json["items"][0]["match_id"]
    text = text.replace("Time", "lap")
    assert "--tiebreak-column time=COLUMN" in run("import", season, "-", stdin=text, status=1).err
    run("import", season, "-", "--tiebreak-column", "time=lap", stdin=text)


def test_where_picks_one_of_several_tables(board, complaints):
    text = "year,round,player_id,score\n2024,1,a,x\n2025,1,a,1\n2025,2,a,9\n2025,3,b,2\n"
    assert board(text, options="--where year=2025 --where round=1 --where round=3") == "b=2#1 a=1#2"
    assert "'year' has '2024', '2025'" in complaints(text, options="--where year=25")[0]


def test_a_json_document_may_be_one_long_line(run, new_season, scores):
    rows = [{"player_id": "a", "score": n, "note": "x" * 1_000} for n in range(1_100)]
    text, season = json.dumps({"old": rows[:1], "standings": rows}), new_season()
    assert "'old', 'standings'" in run("import", season, "-", stdin=text, status=1).err
    run("import", season, "-", "--json-list", "standings", stdin=text)
    assert scores(season) == {"a": 1_099}


def test_a_workbook_is_named_for_what_it_is(run, new_season, tmp_path):
    with zipfile.ZipFile(file := tmp_path / "scores.xlsx", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")
    said = run("import", new_season(), file, status=1).err
    assert "an .xlsx" in said
    assert "save the sheet as CSV" in said


def test_the_output_of_redis_cli_is_read_once_it_is_said_to_have_scores(board, complaints):
    text = '"a,\\"b","0.10000000000000001","Zo\\xc3\\xab","20"\n'
    assert "--format redis-cli" in complaints(text)[0]
    assert board(text, "--score-format decimal1", "--format redis-cli") == 'Zoë=20.0#1 a,"b=0.1#2'
    assert "has none to give" in complaints(text, "--tiebreak t:asc", "--format redis-cli")[0]


@pytest.mark.parametrize(
    "rules",
    [
        "--ties dense --tier gold:percent:25 --tier rest:score:5",
        "--operator sum --min-total 0 --score-format decimal1",
        "--operator latest --ties first --order asc",
        "--operator sum --tiebreak lap:asc:time1 --details",
    ],
)
def test_a_dry_run_sends_nothing_and_shows_what_the_import_then_gives(
    run, new_season, rules, monkeypatch
):
    monkeypatch.setattr("rankshard.cli.transfer.outgoing.sending.MAX_BATCH", 7)
    rows = [f"p{n * n % 61},{n % 9 - 1},{n % 2}.5,m{n},e{n % 140}\n" for n in range(150)]
    text = "player_id,score,lap,metadata,event_id\n" + "".join(rows + rows[:9] + rows[:1] * 20)
    season, status = new_season(*rules.split()), int("--min-total" in rules)
    shown = run("import", season, "-", "--dry-run", "--json", stdin=text, status=status).json
    assert run("history", season, "p1", "--json").json["items"] == []
    counts = run("import", season, "-", "--json", stdin=text, status=status).json
    top = run("top", season, "--json").json
    for entry in top["entries"]:
        entry.pop("top_percent"), entry.pop("event_id", None)
    assert shown == counts | {"total": int(top["total"]), "entries": top["entries"][:20]}


def test_a_dry_run_shows_the_good_rows_beside_the_bad(run, new_season):
    season = new_season("--score-format", "decimal3")
    ran = run("import", season, "-", "--dry-run", stdin=DECIMALS + "d,\n", status=1)
    assert ran.err == "line 5: score is missing\n"
    assert ran.out.splitlines() == [
        "rank  player  score",
        "   1  a       7.587",
        "   2  b       7.200",
        "   2  c       7.200",
        "3 players, in an empty season with operator best; order desc; ties shared",
        "4 rows: 3 applied, 1 bad",
        "A dry run: nothing was sent.",
    ]


@pytest.mark.parametrize("form", ["jsonl", "csv"])
@pytest.mark.parametrize("rules", ["--ties first", "--operator sum", "--operator latest"])
def test_a_copy_of_an_export_has_every_field(run, client, new_season, form, rules):
    rules += " --score-format decimal3 --details --tier =top:rank:1"
    rules += " --tiebreak lap:asc:time3 --tiebreak =a,b:desc"
    season, copy = new_season(*rules.split()), new_season(*rules.split())
    notes = ["=1+1", 'a\r\n{"b": "c"}\n', " ", "007", "'x", "é" * 512, ""]
    for at, note in enumerate(notes):
        score = "-9223372036854775.808" if at else "7.587"
        details = {"metadata": note, "event_id": [" e", "1E+16", "007"][at % 3]}
        client.submit(season, f"p{at}", score, tiebreaks=["1:29.179", at % 2], **details)
    run("import", season, "-", stdin='player_id,score,lap,"=a,b"\nundated,1.5,59.9,0\n')
    exported = run("export", season, "--live", "--format", form).out
    run("import", copy, "-", stdin=exported)
    assert run("export", copy, "--live", "--format", form).out == exported
    assert client.top(copy).entries == client.top(season).entries
    assert sorted(each.metadata for each in client.top(copy).entries) == sorted([*notes, ""])
    if form == "csv":
        first = next(csv.DictReader(io.StringIO(exported, newline="")))
        assert [first[name] for name in ("score", "lap", "'=a,b", "tier", "metadata")] == [
            *("7.587", "1:29.179", "0", "'=top", "'=1+1")
        ]


def test_a_plain_board_is_exported_without_its_rules(run, new_season, monkeypatch):
    season = new_season(rows="a,1")
    monkeypatch.delattr("rankshard.Client.get_season")
    assert json.loads(run("export", season, "--live").out)["score"] == "1"


def test_metadata_is_sent_only_to_a_season_with_details(run, board, complaints):
    text = "player_id,score,metadata\na,1,red\n"
    assert board(text) == "a=1#1"
    assert "--details" in complaints(text, options="--metadata-column metadata")[0]
