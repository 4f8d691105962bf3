"""Holds an import's options to each other and to the season, and chooses how rows are read."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from rich.progress import Progress

from rankshard.cli.destinations import is_series
from rankshard.cli.transfer.checking.reader import RowReader
from rankshard.cli.transfer.rows import GROUP, TIEBREAK, GoodRows, Numbered
from rankshard.cli.transfer.sources.columns import Columns
from rankshard.cli.transfer.sources.files import read_lines
from rankshard.cli.transfer.sources.text_source import UNITS, read_text, tell_format
from rankshard.cli.values import TextFormat
from rankshard.errors import InvalidArgument, SeasonNotOpen
from rankshard.model.season_messages import to_rules
from rankshard.v1.seasons_pb2 import OPERATOR_SUM, STATE_OPEN, Season

_SET_LACKS_TIEBREAKS = "the season has tie-breaks, and a sorted set has none to give"


def refuse(condition: object, message: str) -> None:
    if condition:
        raise InvalidArgument(message)


def refuse_unused(options: Mapping[str, object], why: str) -> None:
    """An option that was not given is None."""
    given = [option for option, value in options.items() if value is not None]
    refuse(given, f"{' and '.join(given)} {'are' if given[1:] else 'is'} for {why}")


def reader_for(season: Season, **settings: Any) -> RowReader:
    rules = to_rules(season)
    return RowReader(
        min_score=rules.min_score,
        max_score=rules.max_score,
        regions=rules.regions,
        score_format=rules.format,
        tiebreaks={each.name: each.format for each in rules.tiebreaks},
        has_details=rules.details,
        is_sum=rules.operator == OPERATOR_SUM,
        groupings=rules.groupings,
        **settings,
    )


def choose_columns(
    reader: RowReader,
    given: dict[str, str | None],
    tiebreaks: list[tuple[str, str]],
    groups: list[tuple[str, str]],
) -> Columns:
    refuse(
        given["metadata"] and not reader.has_details,
        "--metadata-column needs a season that was created with --details",
    )
    refuse(
        given["profile_version"] and not reader.groupings,
        "--profile-version-column needs a season with groupings",
    )
    return Columns.choose(
        given
        | _by_field(TIEBREAK, "tie-break", reader.tiebreaks, tiebreaks)
        | _by_field(GROUP, "grouping", reader.groupings, groups),
        ["region"] * (not reader.regions) + ["score_version"] * reader.is_sum,
        tiebreaks=reader.tiebreaks,
        has_details=reader.has_details,
        groupings=reader.groupings,
    )


def _by_field(
    kind: str, what: str, names: Collection[str], columns: list[tuple[str, str]]
) -> dict[str, str]:
    chosen, known = dict(columns), ", ".join(names) or "it has none"
    for name, column in columns:
        refuse(name not in names, f"the season has no {what} {name!r} ({known})")
        refuse(column != chosen[name], f"--{kind[:-1]}-column gives {name!r} two columns; give one")
    return {kind + name: column for name, column in columns}


def read_file(
    source: str,
    columns: Columns,
    reader: RowReader,
    bar: Progress,
    *,
    encoding: str,
    form: TextFormat | None,
    json_list: str,
    where: Sequence[tuple[str, str]],
    column_options: Mapping[str, object],
) -> tuple[Iterator[Numbered | GoodRows], str]:
    """With what the rows' numbers count."""
    lines = read_lines(source, encoding, bar)
    if not form:
        form, lines = ("json", lines) if json_list else tell_format(lines, columns)
    refuse(json_list and form != "json", "--json-list goes with --format json")
    if form == "redis-cli":
        refuse(where, "--where needs a file with columns")
        refuse_unused(column_options, "a file with columns")
        refuse(reader.tiebreaks, _SET_LACKS_TIEBREAKS)
    return read_text(lines, form, columns, reader, where, json_list), UNITS[form]


def check_takes_set(season: Season, *, compares: bool, catch_up: bool, sent_key: str) -> None:
    refuse(
        compares and is_series(season),
        f"{season.season_id} is a series; name the season to compare, "
        f"as in {season.season_id}.all-time",
    )
    is_sum = season.operator == OPERATOR_SUM
    refuse(season.tiebreaks, _SET_LACKS_TIEBREAKS)
    refuse(sent_key and not is_sum, "--sent-key is for a season with --operator sum")
    refuse(
        catch_up and is_sum and not sent_key,
        "under sum, --catch-up needs --sent-key: a second sorted set, to which game servers add "
        "what they also send to the season. Without it, those scores would count twice",
    )
    if catch_up and season.state != STATE_OPEN:
        raise SeasonNotOpen(f"season {season.season_id} takes no more scores")
