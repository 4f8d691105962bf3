"""Decimals, times and JSON as files have them, and what an import says where they are unclear."""

import io
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankshard.cli.transfer import tuning
from rankshard.cli.transfer.checking.reader import RowReader
from rankshard.cli.transfer.export_formats import encode
from rankshard.cli.transfer.rows import BadRow
from rankshard.cli.transfer.sources.columns import Columns
from rankshard.cli.values import NoDateOrder, parse_time, parse_zone
from rankshard.errors import InvalidArgument
from rankshard.limits import MAX_SCORE, MIN_SCORE, id_fault, metadata_fault
from rankshard.score_formats import FORMATS
from rankshard.v1.leaderboard_pb2 import ExportResponse
from rankshard.v1.seasons_pb2 import Season
from tests.support.imports import events_of, one_by_one, read_any_text

ROWS = [{"player_id": "a", "score": 2}, {"player_id": "b", "score": 1}]


def numbered(text, given=None, where=(), json_list="", **settings):
    reader = RowReader(**settings)
    columns = Columns.choose(
        given or {}, tiebreaks=reader.tiebreaks, has_details=reader.has_details
    )
    lines = io.StringIO(text, newline="")
    return list(one_by_one(read_any_text(lines, columns, reader, where, json_list)))


def scores(text, **settings):
    rows = [row for _, row in numbered(text, **settings)]
    return [row.cause if isinstance(row, BadRow) else row.score for row in rows]


def column(format_name, *cells, **settings):
    text = "player_id\tscore\n" + "".join(f"a\t{cell}\n" for cell in cells)
    return scores(text, score_format=FORMATS[format_name], **settings)


@pytest.mark.parametrize(
    ("format_name", "cells", "expected"),
    [
        ("decimal3", ["7.587", "7.200"], [7_587, 7_200]),
        ("decimal3", ["7,587", "7,2"], [7_587, 7_200]),
        ("decimal3", ["7.587", "7,2"], [7_587_000, 7_200]),
        ("decimal2", ["1,234", "1,234.5", ".5", "−2e-2"], [123_400, 123_450, 50, -2]),
        ("decimal2", ["1.234,5", "1 234,5", "1’234,50000"], [123_450] * 3),
        ("decimal9", ["9223372036.854775807"], [MAX_SCORE]),
        ("decimal3", ["７．５８７"], [7_587]),
        ("whole", ["1,000", "1,234,567"], [1_000, 1_234_567]),
        ("time3", ["1:29,179", "89,179", "00:01:29,1790"], [89_179] * 3),
        ("time3", ["1'29.179", "1'29\"179", "1m 29.179s", "PT1M29.179S"], [89_179] * 4),
        ("time", ["2:15:39", "135:39", "2h 15m 39s", "-0:05"], [8_139, 8_139, 8_139, -5]),
    ],
)
def test_a_number_is_read_as_the_file_means_it(format_name, cells, expected):
    assert column(format_name, *cells) == expected


@pytest.mark.parametrize(
    ("format_name", "cells", "cause"),
    [
        ("decimal3", ["7,587"], "could be 7.587 or 7587; give --decimal-mark"),
        ("decimal2", ["7.500"], "could be 7.5 or 7500"),
        ("decimal3", ["7.2", "7,2", "7.587"], "could be"),
        ("decimal3", [*["7"] * tuning.SAMPLE_LINES, "7,587"], "could be"),
        ("decimal3", [*["7.587"] * tuning.SAMPLE_LINES, "7,2"], "give --decimal-mark ,"),
        ("decimal1", ["7.25"], "more decimals than decimal1"),
        ("decimal9", ["9223372036.854775808"], "64 bits"),
        ("time3", ["1:31:44.742", "+22.457"], "a gap"),
        ("time3", ["1:60"], "not a time"),
        ("time3", ["1:29:179"], "not a time"),
        ("decimal3", ["1:29"], "is a time"),
    ],
)
def test_a_number_is_never_guessed(format_name, cells, cause):
    assert cause in column(format_name, *cells)[-1]


def test_times_may_have_both_marks():
    assert column("time3", "1:29.179", "89,2") == [89_179, 89_200]
    cells = "1:29.179", "59.179", "59,179"
    assert column("time3", *cells, decimal_mark=",") == [89_179, 59_179, 59_179]


def test_rounding_is_exact_and_takes_a_half_away_from_zero():
    cells = "2.675", "-2.675", "2.67499999999999999999999999999999999999", "1e-9999"
    assert column("decimal2", *cells, rounds=True) == [268, -268, 267, 0]
    assert column("time", "0:59.5", rounds=True) == [60]
    assert "64 bits" in column("whole", f"{MAX_SCORE}.5", rounds=True)[0]


def test_a_json_number_passes_through_no_double():
    text = '[{"player_id": "a", "score": 9007199254740.993}, {"player_id": "a", "score": 7}]'
    assert scores(text, score_format=FORMATS["decimal3"]) == [9007199254740993, 7_000]


@pytest.mark.parametrize("indent", [None, 0, 2])
@pytest.mark.parametrize(
    "document",
    [ROWS, {"standings": ROWS}, {"v": 1, "links": [{"to": "x"}], "data": [{"table": ROWS}]}],
)
def test_rows_are_found_in_a_json_document(document, indent):
    assert scores(json.dumps(document, indent=indent)) == [2, 1]


def test_one_of_several_lists_must_be_named():
    text = json.dumps({"men": ROWS[:1], "women": {"final": ROWS[1:]}})
    assert scores(text, json_list="women.final") == [1]
    for json_list in ("", "juniors"):
        with pytest.raises(InvalidArgument, match=r"--json-list.*'men', 'women.final'"):
            scores(text, json_list=json_list)


def test_a_column_may_be_inside_an_object_and_metadata_may_be_one():
    text = '[{"driver": {"Id": "a", "pro": true}, "score": 1, "metadata": {"fuel": 0.10}}, {}]'
    where = [("driver.pro", "true")]
    ((_, row),) = numbered(text, {"player_id": "driver.id"}, where, has_details=True)
    assert (row.player_id, row.metadata) == ("a", '{"fuel":0.10}')


def test_broken_json_is_named_by_line():
    with pytest.raises(InvalidArgument, match="line 4: the input is not one JSON value"):
        scores(json.dumps(ROWS, indent=1).replace("2", "NaN"))


def test_a_json_document_has_a_bound(monkeypatch):
    monkeypatch.setattr(tuning, "LONGEST_DOCUMENT_CHARACTERS", 50)
    with pytest.raises(InvalidArgument, match="jq -c"):
        scores(json.dumps(ROWS, indent=1))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1782907200.5", (7, 1, 12, 0, 0, 500_000)),
        ("1782907200000007", (7, 1, 12, 0, 0, 7)),
        ("1782907200000007999", (7, 1, 12, 0, 0, 7)),
        ("01.07.2026 12:00", (7, 1, 10)),
        ("7/13/2026 1:00 PM", (7, 13, 11)),
        ("13/7/2026 12:05:09 am", (7, 12, 22, 5, 9)),
        ("7/7/2026", (7, 6, 22)),
        ("2026/7/1 9:00:00 -0500", (7, 1, 14)),
        ("Wed, 01 Jul 2026 12:00:00 GMT", (7, 1, 12)),
        ("July 1, 2026 at 1 PM", (7, 1, 11)),
    ],
)
def test_times_as_programs_and_spreadsheets_write_them(text, expected):
    assert parse_time(text, parse_zone("+02:00")) == datetime(2026, *expected, tzinfo=UTC)


@pytest.mark.parametrize("text", ["7/1/2026", "07-01-2026", "7/01/26", "07.01.26"])
def test_day_and_month_are_never_guessed(text):
    with pytest.raises(NoDateOrder):
        parse_time(text, UTC)
    assert parse_time(text, UTC, "mdy") == datetime(2026, 7, 1, tzinfo=UTC)
    assert parse_time(text, UTC, "dmy") == datetime(2026, 1, 7, tzinfo=UTC)


def test_a_json_number_may_be_a_time():
    ((_, row),) = numbered('{"player_id": "a", "score": 1, "completed_at": 1782907200.000001}')
    assert row.completed_microseconds == 1782907200_000001


def test_tiebreaks_and_metadata_tell_files_apart():
    def event_id(row):
        text, settings = f"player_id,score,t,metadata\n{row}", {"t": FORMATS["whole"]}
        return events_of(numbered(text, tiebreaks=settings, has_details=True))[0][1].event_id

    assert len({event_id(row) for row in ("a,1,1,x", "a,1,2,x", "a,1,1,y")}) == 3


@pytest.mark.parametrize("rows_at_once", [1, 2, 100])
def test_full_rows_checked_at_once_are_read_as_one_by_one(rows_at_once, monkeypatch):
    odd = ["1.55,1,,x", "1,,,x", "1,+1,,x", "1,1:5,,x", '"1,5",1, ,x', "1,1,\0,x", "x,1,,y"]
    odd += [f"1,1,{'é' * 513},x", "-1,1,,x", "1.5,1,m,x"]
    texts = [f"player_id,score,t,metadata,set\na,1,1,,y\nb,{row}\nc,2,2,,x\n" for row in odd]
    settings = {"score_format": FORMATS["decimal1"], "tiebreaks": {"t": FORMATS["time1"]}}
    settings |= {"has_details": True, "min_score": 0, "where": [("set", "x")]}
    monkeypatch.setattr(tuning, "ROWS_CHECKED_AT_ONCE", rows_at_once)
    at_once = [numbered(text, **settings) for text in texts]
    monkeypatch.setattr(RowReader, "read_plain", lambda *_: None)
    assert at_once == [numbered(text, **settings) for text in texts]
    assert [len(rows) for rows in at_once] == [2, 2, 2, 2, 2, 2, 1, 2, 2, 2]


AWKWARD = st.text(max_size=8) | st.text("'=07, ;\"{[e+\r\n", max_size=8)
NUMBERS = st.integers(MIN_SCORE, MAX_SCORE) | st.integers(1_000, 9_999)


@given(
    st.lists(
        st.tuples(
            NUMBERS,
            NUMBERS,
            AWKWARD.filter(lambda text: not metadata_fault(text)),
            AWKWARD.filter(lambda text: not id_fault("", text)),
        ),
        min_size=1,
    ),
    st.tuples(*[st.sampled_from(list(FORMATS))] * 2),
    st.sampled_from(["csv", "jsonl"]),
)
def test_an_export_with_every_field_is_imported_exactly(entries, formats, form):
    season = Season(score_format=formats[0], details=True)
    season.tiebreaks.add(name="-t; 1", format=formats[1])
    names, ones = ("scores", "tiebreaks", "metadata", "event_ids"), [1] * len(entries)
    columns = dict(zip(names, zip(*entries, strict=True), strict=True))
    run = ExportResponse(
        player_ids=map(str, ones), ranks=ones, achieved_microseconds=ones, **columns
    )
    rows = numbered(
        encode(run, season, form, is_first=True).decode(),
        score_format=FORMATS[formats[0]],
        tiebreaks={"-t; 1": FORMATS[formats[1]]},
        has_details=True,
    )
    assert [(row.score, *row.tiebreaks, row.metadata, row.event_id) for _, row in rows] == entries
