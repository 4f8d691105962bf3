"""Runs of entries as the bytes of an export."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any, Literal

import msgspec

from rankshard.cli.transfer.spreadsheet import mark_as_text
from rankshard.cli.values import EPOCH
from rankshard.score_formats import format_named
from rankshard.v1.leaderboard_pb2 import ExportResponse
from rankshard.v1.seasons_pb2 import Season

Format = Literal["jsonl", "csv"]

_TEXTS = ("player_id", "region", "group", "tier", "metadata", "event_id")


def needs_rules(run: ExportResponse) -> bool:
    """False if its entries show that the season has nothing that `encode` must know."""
    return not run.player_ids or any((run.score_texts, run.tiebreaks, run.tiers, run.metadata))


def encode(
    run: ExportResponse, season: Season, form: Format, *, is_first: bool, group_by: str = ""
) -> bytes:
    columns = _columns(run, season, group_by)
    if form == "jsonl":
        # As in the API's JSON: many parsers round a number above 2**53.
        numbers = ("score", *(rule.name for rule in season.tiebreaks), "rank", "position")
        columns |= {name: map(str, columns[name]) for name in numbers}
        rows = zip(*columns.values(), strict=True)
        lines = [dict(zip(columns, row, strict=True)) for row in rows]
        return msgspec.json.Encoder().encode_lines(lines)
    text = io.StringIO()
    if is_first:
        csv.writer(text, lineterminator="\n").writerow(map(mark_as_text, columns))
    texts = {*_TEXTS, *run.groupings} - {rule.name for rule in season.tiebreaks}
    columns |= {name: map(mark_as_text, columns[name]) for name in texts if name in columns}
    # Every text is quoted, since some spreadsheets split cells at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(zip(*columns.values(), strict=True))
    return text.getvalue().encode()


def _columns(run: ExportResponse, season: Season, group_by: str) -> dict[str, Iterable[Any]]:
    """Under the names that an import looks for."""
    count, rules = len(run.player_ids), season.tiebreaks
    groups = {name: run.groups[at :: len(run.groupings)] for at, name in enumerate(run.groupings)}
    columns: dict[str, Iterable[Any]] = {
        "player_id": run.player_ids,
        "score": _written(run.scores, season.score_format),
        **{
            rule.name: _written(run.tiebreaks[at :: len(rules)], rule.format)
            for at, rule in enumerate(rules)
        },
        **groups,
        "rank": run.ranks,
        "position": run.positions or range(run.first_position, run.first_position + count),
    }
    if group_by:
        # Regions are the one grouping that has a column of its own.
        columns["group"] = groups.get(group_by, run.regions)
    others: dict[str, Any] = {
        "completed_at": list(map(_moment, run.reached_microseconds)),
        "region": run.regions,
        "erased": run.erased,
    }
    columns |= {name: column for name, column in others.items() if column}
    if season.tiers:
        # The tiers may be cleared meanwhile, and every row must have the same columns.
        columns["tier"] = run.tiers or [""] * count
    if season.details:
        columns["metadata"], columns["event_id"] = run.metadata, run.event_ids
        columns["achieved_at"] = [_moment(at) if at else "" for at in run.achieved_microseconds]
    return columns


def _written(numbers: Sequence[int], format_name: str) -> Iterable[int | str]:
    form = format_named(format_name)
    return numbers if form.is_whole else map(form.write, numbers)


def _moment(microseconds: int) -> str:
    time = EPOCH + timedelta(microseconds=microseconds)
    return time.isoformat(timespec="microseconds").replace("+00:00", "Z")
