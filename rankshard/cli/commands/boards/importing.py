"""import."""

import hashlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal
from zoneinfo import ZoneInfo

import typer

from rankshard.cli.options import SeasonId, connect, parser
from rankshard.cli.parsing import Commands
from rankshard.cli.terminal.output import progress_bar, say, show_json, warn
from rankshard.cli.terminal.wording import counted
from rankshard.cli.transfer.export_formats import Format
from rankshard.cli.transfer.rows import GoodRows, Numbered, RowReader, Spaces
from rankshard.cli.transfer.sources.columns import Columns
from rankshard.cli.transfer.sources.files import read_lines
from rankshard.cli.transfer.sources.redis_source import is_url, read_sorted_set
from rankshard.cli.transfer.sources.text_source import read_text
from rankshard.cli.transfer.tuning import MOST_ROWS_NAMED
from rankshard.errors import InvalidArgument
from rankshard.limits import MAX_SCORE, MIN_SCORE
from rankshard.v1.seasons_pb2 import OPERATOR_SUM

if TYPE_CHECKING:
    from rankshard.cli.transfer.counts import ImportCounts

commands = Commands()


def _column(default: str) -> Any:
    return typer.Option(metavar="NAME", show_default=default, rich_help_panel="Columns")


def _parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError(f"{name!r} is not a time zone like UTC or Europe/Paris") from None


@commands.command("import", rich_help_panel="Scores")
def import_scores(
    context: typer.Context,
    season: SeasonId,
    source: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="CSV or JSON Lines, - for standard input, or redis://host/0."
        ),
    ],
    player_column: Annotated[str | None, _column("player_id")] = None,
    score_column: Annotated[str | None, _column("score")] = None,
    region_column: Annotated[str | None, _column("region, if the season has regions")] = None,
    time_column: Annotated[str | None, _column("completed_at, if present")] = None,
    event_id_column: Annotated[str | None, _column("event_id, if present")] = None,
    match_id_column: Annotated[str | None, _column("match_id, if present")] = None,
    score_version_column: Annotated[str | None, _column("score_version, if present")] = None,
    redis_key: Annotated[str, typer.Option(metavar="NAME", help="The sorted set to read.")] = "",
    form: Annotated[
        Format | None, typer.Option("--format", help="Told from the content by default.")
    ] = None,
    encoding: Annotated[
        str, typer.Option(metavar="NAME", show_default="UTF-8", help="The file's encoding.")
    ] = "utf-8-sig",
    decimal_mark: Annotated[
        Literal[".", ","] | None, typer.Option(help="Settles what 1.000 and 1,000 mean.")
    ] = None,
    time_zone: Annotated[
        ZoneInfo | None,
        typer.Option(parser=parser(_parse_zone), metavar="ZONE", help="For times that name none."),
    ] = None,
    spaces: Annotated[
        Spaces | None, typer.Option(help="What to do with spaces around an id.")
    ] = None,
    allow_rounded: Annotated[
        bool,
        typer.Option("--allow-rounded", help="Take ids and scores like 7.65612E+16 as they are."),
    ] = False,
    label: Annotated[
        str, typer.Option(metavar="TEXT", help="Under a new label, the same rows count again.")
    ] = "",
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Import the good rows even if some are bad.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Print the counts as JSON.")] = False,
) -> None:
    """Load scores from a file or a sorted set. Running it again is harmless.

    Every row is checked before any is sent. Bad rows are named by line, and the status is then 1.
    """
    # Imported here, so that other commands start without NumPy.
    from rankshard.cli.transfer.counts import ImportCounts
    from rankshard.cli.transfer.job import run_import

    is_redis = is_url(source)
    if is_redis != bool(redis_key):
        raise InvalidArgument("a URL such as redis://host/0 and --redis-key NAME go together")
    client = connect(context)
    rules = client.get_season(season)
    is_sum = rules.operator == OPERATOR_SUM
    reader = RowReader(
        rules.min_score if rules.HasField("min_score") else MIN_SCORE,
        rules.max_score if rules.HasField("max_score") else MAX_SCORE,
        tuple(rules.regions),
        decimal_mark or "",
        time_zone,
        spaces,
        allow_rounded,
    )
    given = {
        "player_id": player_column,
        "score": score_column,
        "region": region_column,
        "completed_at": time_column,
        "event_id": event_id_column,
        "match_id": match_id_column,
        "score_version": score_version_column,
    }
    unused = ["region"] * (not rules.regions) + ["score_version"] * is_sum

    def complain(number: int, cause: str) -> None:
        warn(f"{'member' if is_redis else 'line'} {number}: {cause}")

    counts = ImportCounts(complain)
    rows: Iterator[Numbered | GoodRows]
    with progress_bar() as bar:
        if is_redis:
            # A member's score is a total, which a sum must take once whatever it later becomes.
            event_id = _name_sorted_set(redis_key, label) if is_sum else ""
            rows = read_sorted_set(source, redis_key, reader, event_id, bar)
        else:
            lines = read_lines(source, encoding, bar)
            rows = read_text(lines, form, Columns.choose(given, unused), reader)
        was_sent = run_import(
            client, season, rows, counts, bar, label=label, skip_bad_rows=skip_bad_rows
        )
    _report(counts, json, was_sent=was_sent, warn_of_sum=is_sum and not is_redis)


def _name_sorted_set(key: str, label: str) -> str:
    return "redis-" + hashlib.sha256(f"{label}\0{key}".encode()).hexdigest()[:16]


def _report(counts: "ImportCounts", json: bool, *, was_sent: bool, warn_of_sum: bool) -> None:
    faults = counts.bad + counts.refused
    if faults > MOST_ROWS_NAMED:
        warn(f"... and {faults - MOST_ROWS_NAMED:,} more")
    if json:
        repeats = {"repeated_ids": counts.repeats.ids, "some_repeated_ids": counts.repeats.some}
        show_json({**counts.counts(), **repeats})
    elif was_sent:
        say(counts.describe())
        if counts.repeats.ids:
            say(counts.describe_repeats())
    if not was_sent:
        warn(
            f"error: {counted(counts.bad, 'bad row')}, so nothing was imported. "
            "Mend the input, or add --skip-bad-rows to import the rest."
        )
    elif faults and warn_of_sum:
        warn(
            "This season sums scores, and an edited file is a new import. "
            "If you mend rows, put them in a file of their own, or the others will count twice."
        )
    if faults:
        raise typer.Exit(1)
