"""What an import makes of files as people save them."""

import io
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankshard.cli.transfer import tuning
from rankshard.cli.transfer.checking.numbers import NumberReader
from rankshard.cli.transfer.checking.reader import RowReader
from rankshard.cli.transfer.export_formats import encode
from rankshard.cli.transfer.rows import BadRow
from rankshard.cli.transfer.sources.columns import Columns
from rankshard.cli.transfer.spreadsheet import mark_as_text
from rankshard.cli.values import parse_duration, parse_time
from rankshard.errors import InvalidArgument
from rankshard.limits import MAX_SCORE, MIN_SCORE, player_id_fault
from rankshard.v1.leaderboard_pb2 import ExportResponse
from rankshard.v1.seasons_pb2 import Season
from tests.support.imports import events_of, one_by_one, read_any_text

CLEAN = "player_id,score\n007,12\nZoë,-1200\n"


def found(text, given=None, **settings):
    lines = io.StringIO(text, newline="")
    return list(read_any_text(lines, Columns.choose(given or {}), RowReader(**settings)))


def numbered(text, given=None, **settings):
    return list(one_by_one(found(text, given, **settings)))


def read(text, given=None, **settings):
    return [
        f"line {line}: {row.cause}" if isinstance(row, BadRow) else (row.player_id, row.score)
        for line, row in numbered(text, given, **settings)
    ]


def event_ids(text, label=""):
    return [event.event_id for _, event in sorted(events_of(found(text), label))]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n") + ",,\n",
        CLEAN.replace("\n", "\n \n"),
        CLEAN.rstrip(),
        "sep=;\nSeason 4, final scores\n\n" + CLEAN.replace(",", ";"),
        "Score , Player ID \n12, 007\n-1200, Zoë\n",
        '"note\nto self",playerId,score\n" \n","007",12.0\n,Zoë,-1.200E+03\n',
        "player_id;score\n007;12,00\nZoë;−1\u00a0200\n",
        "player_id,score\n007,12\n\ufeffplayer_id,score\nZoë,-1200\n",
        '{"player_id": "007", "score": 12.0}\n\n{ "Score": "-1200", "playerId": "Zoë"}\n',
    ],
)
def test_the_way_a_file_is_saved_changes_neither_rows_nor_ids(text):
    assert read(text) == [("007", 12), ("Zoë", -1200)]
    assert event_ids(text) == event_ids(CLEAN)


def test_ids_rise_and_are_shared_with_no_other_file_or_label():
    ids = event_ids("player_id,score\n" + "a,1\n" * 11)
    assert ids == sorted(set(ids))
    assert not {*event_ids(CLEAN)} & {*event_ids(CLEAN + "c,1\n"), *event_ids(CLEAN, "again")}


def test_unused_cells_tell_files_apart_however_they_are_saved():
    march = "player_id,score,date,map\na,1,2024-03-01,dust\n"
    assert event_ids(march) != event_ids(march.replace("03", "04"))
    assert event_ids(march) == event_ids("Map; Score; Date; player_id;\r\ndust; 1; 2024-03-01; a;")
    assert event_ids(march) == event_ids(
        '{"map":"dust","player_id":"a","score":1,"date":"2024-03-01"}'
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("player_id,score,rank,position\nbert ,1,1,1", "spaces"),
        ('{"player_id": " bert", "score": 1, "rank": 1, "position": 1}', "spaces"),
        ('{"player_id": "j", "score": 1.23457E+11}', "rounded"),
        ("player_id,score\n7.65612E16,1", "rounded"),
        ("player_id,score,rank,position,erased\nerased-1,1,1,1,True", "alias"),
        ('{"player_id": "e", "score": "1", "rank": "1", "position": "1", "erased": true}', "alias"),
    ],
)
def test_no_format_or_header_gets_a_doubtful_row_past_the_checks(text, cause):
    [bad] = read(text)
    assert cause in bad


def test_the_column_of_an_unused_cell_tells_files_apart():
    header = "player_id,score,home,away\n"
    assert event_ids(header + "b,1,x,") != event_ids(header + "b,1,,x")


def test_an_upgrade_does_not_make_an_old_import_count_again():
    assert event_ids(CLEAN)[0] == "18ff5c047a449afc-0000000001"


def test_nor_does_it_for_a_large_file_a_label_or_other_columns():
    many = "player_id,score\n" + "".join(f"p{n * 7919 % 20_011},{n - 5}\n" for n in range(25_000))
    assert event_ids(many) == [f"33102271cb395052-{place:010}" for place in range(1, 25_001)]
    assert event_ids(many.replace("\n", "\n\n", 2)) == event_ids(many)
    assert event_ids(many, "again")[-1] == "2b435f85b2c15de8-0000025000"
    assert event_ids("player_id,score\n" + "a,1\n" * 10_000)[-1] == "45fd7657a86bc3f7-0000010000"
    wide = "player_id,score,map,match_id,score_version,completed_at,event_id\n"
    wide += "b,1,dust,m1,0,1709294400,\na,0,,,,,e1\na,-3, x ,,7,,\n"
    assert event_ids(wide) == ["80104e40fc6c23ff-0000000001", "e1", "80104e40fc6c23ff-0000000003"]


def test_an_id_is_never_trimmed_folded_or_read_as_a_number():
    ids = [" a", "a ", "A", "1e3", "1.0", "NULL", "'007", "e\u0301"]
    assert read("score,player_id\n" + "".join(f"1,{each}\n" for each in ids), spaces="keep") == [
        (each, 1) for each in ids
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b,12.5", "not a whole number"),
        ("b,", "score is missing"),
        ("b", "score is missing"),
        (",5", "player_id is missing"),
        ("b\x1b[0m,5", "control character"),
        ("b,n/a", "'n/a' is not a number"),
        ("b,1,234", "more cells than the header"),
        ("b,1.000", "could be 1 or 1000; give --decimal-mark"),
        ("b,9223372036854775808", "64 bits"),
        ("b,1e9999", "64 bits"),
        (" b ,5", "spaces around it; give --spaces"),
        ("b\u00a0,5", "spaces around it"),
        ("7.65612E+16,5", "rounded by a spreadsheet"),
        ('"7,65612E+16",5', "rounded by a spreadsheet"),
        ("b,1.23457E+11", "rounded by a spreadsheet"),
        ("b,1.23E+08", "rounded by a spreadsheet"),
        ("b,1e15", "--allow-rounded"),
        ("b,101", "outside the season's range"),
        ('"b"c,5', "broken quotes"),
        ("Total,3", "the total of the rows above"),
    ],
)
def test_a_bad_row_is_named_by_line_and_cause(row, cause):
    *before, bad, after = read(f"Title\nplayer_id,score\nx,1\n\ny,2\n{row}\nz,3\n", max_score=100)
    assert (before, after) == ([("x", 1), ("y", 2)], ("z", 3))
    assert bad.startswith("line 6: ")
    assert cause in bad


@pytest.mark.parametrize(
    "header",
    [
        "player_id,score",
        "player_id,score,map,match_id,region",
        "player_id,score,rank,position,erased",
    ],
)
@pytest.mark.parametrize("settings", [{}, {"spaces": "trim", "min_score": 0, "max_score": 100}])
@pytest.mark.parametrize("rows_at_once", [1, 2, 100])
def test_rows_checked_at_once_are_read_as_one_by_one(header, settings, rows_at_once, monkeypatch):
    ids = [
        "",
        ".",
        "..",
        " b",
        "b ",
        "b c",
        "b\u00a0",
        "\x85",
        "\ud800",
        "a\u200db",
        '"a\nb"',
        '"b"c',
    ]
    ids += ["x" * 128, "x" * 129, "é" * 64, "é" * 65, "1e30", "1E+30", "-1.5e3", "'007", "'a"]
    scores = ["", " 7 ", "+7", "1_0", "٣", "-1", "0", "101", "1.0", "1e15", 2**63, -(2**63) - 1]
    odd = [*(f"{each},5" for each in ids), *(f"b,{each}" for each in scores), "", header]
    odd += ["Total,3", "sum:,3", "Total,4", "b,1,x, m,eu", "b,1,,m,us", "b,1, ,m, eu", "b,1,,,TRUE"]
    texts = [f"{header}\nx,1\ny,2\nw,0\n{row}\nz,3\nTotal,6\n" for row in odd]
    monkeypatch.setattr(tuning, "ROWS_CHECKED_AT_ONCE", rows_at_once)
    at_once = [numbered(text, regions=["eu"], **settings) for text in texts]
    monkeypatch.setattr(RowReader, "read_plain", lambda *_: None)
    assert at_once == [numbered(text, regions=["eu"], **settings) for text in texts]


@pytest.mark.parametrize("rows_at_once", [1, 2, 3, 100])
def test_a_cell_may_run_past_the_lines_checked_at_once(rows_at_once, monkeypatch):
    monkeypatch.setattr(tuning, "ROWS_CHECKED_AT_ONCE", rows_at_once)
    assert read('player_id,score,note\na,1,"\nb,2,\nc,3,"\nd,4,\ne,,\nf,5,"\ng,6,\n') == [
        ("a", 1),
        ("d", 4),
        "line 6: score is missing",
        "line 7: broken quotes from here to line 8 (unexpected end of data)",
    ]


def test_an_ordinary_file_is_not_checked_row_by_row(monkeypatch):
    monkeypatch.delattr(RowReader, "read")
    assert read("player_id,score,map,match_id\n1e30,0,,\nZoë B,-2,dust,m\n") == [
        ("1e30", 0),
        ("Zoë B", -2),
    ]


def test_bad_rows_are_named_up_to_where_a_file_cannot_be_read():
    def lines():
        yield from ["player_id,score\n", *["a,1\n"] * 150, "b,x\n"]
        raise InvalidArgument("not text")

    rows = []
    with pytest.raises(InvalidArgument, match="not text"):
        rows.extend(read_any_text(lines(), Columns.choose({}), RowReader()))
    assert rows[-1] == (152, BadRow("score 'x' is not a number"))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('{"player_id": 7, "score": 9007199254740993.0}', ("7", 9007199254740993)),
        ('{"player_id": "b", "score": 1.000}', ("b", 1)),
        ('{"player_id": "b", "score": true}', "line 2: score 'True' is not a number"),
        ('{"player_id": "b", "score": null}', "line 2: score is missing"),
        ('{"player_id": 1.5, "score": 1}', "line 2: player_id '1.5' is not text"),
        (
            '{"player_id": "b", "score": 1e99999999999999999999}',
            "line 2: a number has an exponent of too many digits",
        ),
        ("[1]", "line 2: not one JSON object (Expected `object`, got `array`)"),
    ],
)
def test_json_values_are_exact_or_refused(line, expected):
    assert read('{"player_id": "a", "score": 1}\n' + line) == [("a", 1), expected]


@pytest.mark.parametrize(
    ("text", "given", "message"),
    [
        ("", {}, "empty"),
        ("\n", {}, "empty"),
        ("Title\nname,score\na,1\n", {}, "line 2: .* among 'name', 'score'; give --player-column"),
        ("player_id,score,score\n", {}, "2 columns are named 'score'"),
        (CLEAN, {"region": "zone"}, "no column 'zone'"),
        ('{"player_id": "a", "score": 1}', {"region": "zone"}, "no line has the key 'zone'"),
        ('[{"player_id": "a", "score": 1}', {}, "not one JSON value"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(text, given, message):
    with pytest.raises(InvalidArgument, match=message):
        read(text, given)


def test_options_admit_spaces_and_rounded_numbers():
    text = "player_id,score,event_id\n bert ,1.2e3, e1\n7.65612E+16,1.23457E+11,\n"
    rounded = ("7.65612E+16", 123_457_000_000)
    assert read(text, spaces="trim", allows_rounded=True) == [("bert", 1200), rounded]
    assert read(text, spaces="keep", allows_rounded=True) == [(" bert ", 1200), rounded]
    assert "event_id ' e1' has spaces" in read(text.replace(" bert ", "bert"))[0]
    assert "spaces" in read('{"player_id": "bert ", "score": 1}')[0]


def test_an_export_that_a_spreadsheet_has_rounded_since_is_not_trusted():
    text = "player_id,score,rank,position\n'1E+16,1,1,1\n1E+16,1,1,2\na,1.23457E+11,1,3\n"
    marked, *rounded = read(text)
    assert marked == ("1E+16", 1)
    assert ["spreadsheet" in cause for cause in rounded] == [True, True]


def test_optional_columns_are_found_named_or_left_out():
    text = "who,score,Region,when,event_id,match_id\na,1, eu ,1970-01-01 01:00:01+0100,e1,m1\n"
    given = {"player_id": "who", "completed_at": "when", "match_id": ""}
    ((_, row),) = numbered(text, given, regions=["eu"])
    assert (row.region, row.event_id, row.match_id) == ("eu", "e1", "")
    assert row.completed_microseconds == 1_000_000


@pytest.mark.parametrize(
    ("text", "mark", "number"),
    [("1.000", ".", 1), ("1.000", ",", 1000), ("1,234,567", "", 1234567), ("1.234,0", "", 1234)],
)
def test_thousands_marks(text, mark, number):
    assert NumberReader("score", mark=mark).read(text) == number


def test_a_time_is_never_guessed():
    noon = datetime(2024, 3, 1, 12, tzinfo=UTC)
    paris = ZoneInfo("Europe/Paris")
    for text in ("2024-03-01t12:00:00z", "2024-03-01 12:00 UTC", "1709294400", "1709294400000"):
        assert parse_time(text) == noon
    assert parse_time("2024-03-01 13:00", paris) == noon
    for text, zone, cause in [
        ("2024-03-01 12:00", None, "no zone"),
        ("01/03/2024", paris, "order of day and month"),
        ("yesterday", paris, "is not like"),
        ("2024-10-27 02:30", paris, "clock change"),
    ]:
        with pytest.raises(ValueError, match=cause):
            parse_time(text, zone)


def test_a_duration_needs_its_unit():
    assert parse_duration("1h30m") == timedelta(minutes=90)
    with pytest.raises(ValueError, match="like 30s"):
        parse_duration("5")


@pytest.mark.parametrize(
    "cell", ["=1+1", "+1", "-x", "@a", " =a", "007", "1e5", "1/2", "12:30 PM", "MARCH1", "true"]
)
def test_a_spreadsheet_is_not_left_to_compute_an_id(cell):
    assert mark_as_text(cell) == "'" + cell


@pytest.mark.parametrize("cell", ["player-0042", "Zoë", "May", "3f2a-11", "e5"])
def test_an_ordinary_id_is_exported_as_it_is(cell):
    assert mark_as_text(cell) == cell


@given(
    st.dictionaries(
        (st.text(max_size=8) | st.text("'=07, ;\"{e+", max_size=5) | st.just("7.6E+16")).filter(
            lambda text: not player_id_fault(text)
        ),
        st.integers(MIN_SCORE, MAX_SCORE),
        min_size=1,
    ),
    st.sampled_from(["csv", "jsonl"]),
)
def test_an_export_is_imported_exactly(board, form):
    run = ExportResponse(player_ids=board, scores=board.values(), ranks=[1] * len(board))
    assert read(encode(run, Season(), form, is_first=True).decode()) == list(board.items())
