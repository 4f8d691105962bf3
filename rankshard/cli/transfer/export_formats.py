"""Runs of entries as the bytes of an export."""

import csv
import io
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Literal

import msgspec

from rankshard.cli.transfer.spreadsheet import EXPORT_COLUMNS, mark_as_text
from rankshard.cli.values import EPOCH
from rankshard.v1.leaderboard_pb2 import ExportResponse

Format = Literal["jsonl", "csv"]

_NUMBERS = ("score", "rank", "position")
_TEXTS = ("player_id", "region")


def encode(run: ExportResponse, form: Format, *, is_first: bool) -> bytes:
    columns = _columns(run)
    if form == "jsonl":
        # As in the API's JSON: many parsers round a number above 2**53.
        columns |= {name: map(str, columns[name]) for name in _NUMBERS}
        rows = zip(*columns.values(), strict=True)
        lines = [dict(zip(columns, row, strict=True)) for row in rows]
        return msgspec.json.Encoder().encode_lines(lines)
    text = io.StringIO()
    if is_first:
        text.write(",".join(columns) + "\n")
    columns |= {name: map(mark_as_text, columns[name]) for name in _TEXTS if name in columns}
    # Every text is quoted, since some spreadsheets split cells at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(zip(*columns.values(), strict=True))
    return text.getvalue().encode()


def _columns(run: ExportResponse) -> dict[str, Iterable[Any]]:
    """Under the names that an import looks for."""
    positions = range(run.first_position, run.first_position + len(run.player_ids))
    always = zip(EXPORT_COLUMNS, (run.player_ids, run.scores, run.ranks, positions), strict=True)
    others: dict[str, Any] = {
        "completed_at": list(map(_moment, run.reached_microseconds)),
        "region": run.regions,
        "erased": run.erased,
    }
    return {**dict(always), **{name: column for name, column in others.items() if column}}


def _moment(microseconds: int) -> str:
    time = EPOCH + timedelta(microseconds=microseconds)
    return time.isoformat(timespec="microseconds").replace("+00:00", "Z")
