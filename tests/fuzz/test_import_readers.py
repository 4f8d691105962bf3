"""Whatever a file holds, each row is read or named as bad, or the file is refused by a message."""

from contextlib import suppress
from zoneinfo import ZoneInfo

import msgspec
from hypothesis import strategies as st
from rich.progress import Progress

from rankshard.cli.transfer.checking.reader import RowReader
from rankshard.cli.transfer.rows import BadRow
from rankshard.cli.transfer.sources.columns import OPTIONS, Columns
from rankshard.cli.transfer.sources.files import read_lines
from rankshard.errors import InvalidArgument
from rankshard.score_formats import FORMATS
from tests.support.imports import events_of, one_by_one, read_any_text

AWKWARD = [
    *("", " ", "a", "5", "-0", "1e3", "1E+9999", "1e-9999", "9" * 5_000, "٣", "²", "1_0", "1,000"),
    *("NaN", "Infinity", "1e99999999999999999999", "-1.5e-99999999999", "\0", "\ufeff", '"', "'"),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "0001-01-01", "9999-12-31 23:59"),
    *("2024-10-27 02:30", "2024-02-30", "9999999999999", "²" * 10, "2024-01-01T24:00Z", "Total"),
    *("[" * 3_000, "{}", "null", "true", '"\\ud800"', '"\\u0000"', "\r", "\n", "x" * 140_000),
    *("1:29.179", "-0:05", "1h", "1m 2,5s", ".5", "7.587", "31/2/2026", "1/2/26 13 PM", "0/0/0000"),
    *("gold/17", "/1", "é" * 33),
]
GROUPINGS = ("team", "league")
CELL = st.one_of(st.sampled_from(AWKWARD), st.integers().map(str), st.text(max_size=6))
NAMES = st.lists(
    st.sampled_from([*OPTIONS, "rank", "position", "achieved_at", "", "Score", *GROUPINGS]),
    max_size=4,
).map(lambda others: ["player_id", "score", *others])
ROWS = st.lists(st.lists(CELL, max_size=7), max_size=5)
READERS = st.builds(
    RowReader,
    regions=st.just(["a"]),
    decimal_mark=st.sampled_from(["", ".", ","]),
    time_zone=st.sampled_from([None, ZoneInfo("Europe/Paris"), ZoneInfo("Pacific/Kiritimati")]),
    spaces=st.sampled_from([None, "trim", "keep"]),
    allows_rounded=st.booleans(),
    rounds=st.booleans(),
    date_order=st.sampled_from([None, "mdy"]),
    score_format=st.sampled_from(["whole", "whole", "decimal3", "time1"]).map(FORMATS.get),
    tiebreaks=st.sampled_from([{}, {}, {"score": FORMATS["decimal9"]}]),
    has_details=st.booleans(),
    groupings=st.sampled_from([(), GROUPINGS]),
)


def as_csv(names, rows, separator):
    return "\n".join(separator.join(row) for row in [names, *rows])


def as_jsonl(names, rows, is_quoted):
    def line(row):
        cells = [msgspec.json.encode(each).decode() if is_quoted else each for each in row[1:]]
        pairs = zip(names, ['"a"', *cells], strict=False)
        return "{" + ",".join(f'"{name}":{cell}' for name, cell in pairs) + "}"

    return "\n".join(map(line, rows))


def as_document(jsonl, frame):
    return frame.replace("ROWS", jsonl.replace("}\n{", "},\n{"))


JSONL = st.builds(as_jsonl, NAMES, ROWS, st.booleans())
TEXTS = st.one_of(
    st.builds(as_csv, NAMES, ROWS, st.sampled_from([",", ";", "\t", ", "])),
    JSONL,
    st.builds(as_document, JSONL, st.sampled_from(["[ROWS]", '{"a": [1, {"b": [ROWS]}]}'])),
)


def test_no_file_ends_in_a_traceback(fuzz, own_memory_capped, tmp_path):
    file, seen = tmp_path / "scores", set()

    def check(data, reader, encoding):
        file.write_bytes(data)
        rows, lines = [], read_lines(str(file), encoding, Progress(disable=True))
        columns = Columns.choose(
            {},
            tiebreaks=reader.tiebreaks,
            has_details=reader.has_details,
            groupings=reader.groupings,
        )
        with suppress(InvalidArgument):
            for line, row in one_by_one(read_any_text(lines, columns, reader)):
                seen.add(isinstance(row, BadRow))
                if not isinstance(row, BadRow):
                    rows.append((line, row))
        events = events_of(rows, groupings=reader.groupings)
        sent = [(line, event.player_id, event.score) for line, event in events]
        assert all(all(event.groups.values()) for _, event in events)
        assert sorted(sent) == [(line, row.player_id, row.score) for line, row in rows]

    files = st.one_of(TEXTS.map(str.encode), TEXTS.map(str.encode), st.binary())
    encodings = st.sampled_from(["utf-8-sig"] * 6 + ["utf-16", "cp1252", "utf-7", "hex", "nothing"])
    fuzz(check, files, READERS, encodings, examples=1_000)
    assert seen == {True, False}
