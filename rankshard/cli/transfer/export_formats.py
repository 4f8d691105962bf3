"""Runs of entries as the bytes of an export."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Literal

import msgspec

from rankshard.cli.transfer.spreadsheet import EXPORT_COLUMNS, mark_as_text
from rankshard.v1.leaderboard_pb2 import ExportResponse

Format = Literal["jsonl", "csv"]


class _Line(msgspec.Struct):
    """Numbers are strings, as in the API's JSON: many parsers round those above 2**53."""

    player_id: str
    score: str
    rank: str
    position: str


def encode(run: ExportResponse, form: Format, *, is_first: bool) -> bytes:
    if form == "jsonl":
        lines = [
            _Line(player_id, str(score), str(rank), str(position))
            for player_id, score, rank, position in _entries(run, run.player_ids)
        ]
        return msgspec.json.Encoder().encode_lines(lines)
    text = io.StringIO()
    if is_first:
        text.write(",".join(EXPORT_COLUMNS) + "\n")
    # Every id is quoted, since some spreadsheets split cells at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(_entries(run, map(mark_as_text, run.player_ids)))
    return text.getvalue().encode()


def _entries(run: ExportResponse, ids: Iterable[str]) -> Iterator[tuple[str, int, int, int]]:
    return zip(ids, run.scores, run.ranks, count(run.first_position), strict=False)
