"""import."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import timedelta, tzinfo
from typing import Annotated, Any, Literal

import typer

from rankshard.cli.options import SeasonId, connect, parser
from rankshard.cli.parsing import Commands
from rankshard.cli.terminal.output import progress_bar, warn
from rankshard.cli.transfer.checking.reader import TIEBREAK, RowReader, Spaces
from rankshard.cli.transfer.rows import GoodRows, Numbered
from rankshard.cli.transfer.sources.columns import Columns
from rankshard.cli.transfer.sources.files import read_lines
from rankshard.cli.transfer.sources.redis_source import is_url, open_sorted_set, read_sorted_set
from rankshard.cli.transfer.sources.text_source import UNITS, TextFormat, read_text, tell_format
from rankshard.cli.transfer.tuning import SETTLE
from rankshard.cli.values import DateOrder, parse_duration, parse_zone
from rankshard.errors import InvalidArgument, SeasonNotOpen
from rankshard.limits import MAX_SCORE, MIN_SCORE
from rankshard.score_formats import format_named
from rankshard.v1.seasons_pb2 import OPERATOR_SUM, STATE_OPEN, Season

commands = Commands()

_COLUMNS, _READING, _SET = "Columns", "How the file is written", "From a sorted set"


def _column(default: str) -> Any:
    return typer.Option(metavar="NAME", show_default=default, rich_help_panel=_COLUMNS)


def _option(panel: str, description: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=description, rich_help_panel=panel, **settings)


@commands.command("import", rich_help_panel="Scores")
def import_scores(
    context: typer.Context,
    season: SeasonId,
    source: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="CSV or JSON, - for standard input, or redis://host/0."
        ),
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Send nothing, and show how the first would rank.")
    ] = False,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="Take only these rows. May be repeated."),
    ] = None,
    rounds: Annotated[
        bool, typer.Option("--round", help="Round what has more decimals than the season keeps.")
    ] = False,
    player_column: Annotated[str | None, _column("player_id")] = None,
    score_column: Annotated[str | None, _column("score")] = None,
    tiebreak_column: Annotated[
        list[str] | None,
        _option(_COLUMNS, "For a tie-break whose column has another name.", metavar="NAME=COLUMN"),
    ] = None,
    region_column: Annotated[str | None, _column("region, if the season has regions")] = None,
    time_column: Annotated[str | None, _column("completed_at, if present")] = None,
    event_id_column: Annotated[str | None, _column("event_id, if present")] = None,
    match_id_column: Annotated[str | None, _column("match_id, if present")] = None,
    score_version_column: Annotated[str | None, _column("score_version, if present")] = None,
    metadata_column: Annotated[str | None, _column("metadata, if the season has details")] = None,
    form: Annotated[
        TextFormat | None, _option(_READING, "Told from the content by default.", "--format")
    ] = None,
    json_list: Annotated[
        str, _option(_READING, "The list of rows, where JSON has several.", metavar="PATH")
    ] = "",
    encoding: Annotated[
        str, _option(_READING, "The file's encoding.", metavar="NAME", show_default="UTF-8")
    ] = "utf-8-sig",
    decimal_mark: Annotated[
        Literal[".", ","] | None, _option(_READING, "Settles what 1.000 and 1,000 mean.")
    ] = None,
    date_order: Annotated[
        DateOrder | None, _option(_READING, "Settles what 01/07/2026 means.")
    ] = None,
    time_zone: Annotated[
        tzinfo | None,
        _option(_READING, "For times that name none.", parser=parser(parse_zone), metavar="ZONE"),
    ] = None,
    spaces: Annotated[
        Spaces | None, _option(_READING, "What to do with spaces around an id.")
    ] = None,
    allow_rounded: Annotated[
        bool,
        _option(_READING, "Take ids and scores like 7.65612E+16 as they are.", "--allow-rounded"),
    ] = False,
    redis_key: Annotated[str, _option(_SET, "The sorted set to read.", metavar="NAME")] = "",
    verify: Annotated[
        bool, _option(_SET, "Send nothing, and compare the season with the set.", "--verify")
    ] = False,
    catch_up: Annotated[
        bool,
        _option(_SET, "Make the season equal to a set, while games write to both.", "--catch-up"),
    ] = False,
    sent_key: Annotated[
        str,
        _option(_SET, "Under sum: the set of what games sent to the season too.", metavar="NAME"),
    ] = "",
    settle: Annotated[
        timedelta | None,
        _option(
            _SET,
            "The longest that a score takes to reach both boards.",
            parser=parser(parse_duration),
            metavar="DURATION",
            show_default=f"{SETTLE.seconds}s",
        ),
    ] = None,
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
    from rankshard.cli.transfer import reports
    from rankshard.cli.transfer.counts import ImportCounts
    from rankshard.cli.transfer.job import rehearse_import, run_import
    from rankshard.cli.transfer.moving.job import run_comparison

    is_set, compares = is_url(source), verify or catch_up
    _refuse(
        is_set != bool(redis_key), "a URL such as redis://host/0 and --redis-key NAME go together"
    )
    _refuse(dry_run + verify + catch_up > 1, "give only one of --dry-run, --verify and --catch-up")
    _refuse(
        not is_set and (compares or sent_key),
        "--verify, --catch-up and --sent-key are for a sorted set; --dry-run checks a file",
    )
    _refuse(is_set and (where or json_list), "--where and --json-list are for a file")
    _refuse(settle is not None and not compares, "--settle goes with --verify or --catch-up")
    _refuse(settle == timedelta(), "--settle must be above 0")
    _refuse(compares and spaces == "trim", "--spaces trim would hide which member a player is")
    _refuse(sent_key and sent_key == redis_key, "--sent-key must be another set than --redis-key")
    conditions = _pairs("--where", where)
    client = connect(context)
    rules = client.get_season(season)
    reader = RowReader(
        **_rule_fields(rules),
        decimal_mark=decimal_mark or "",
        time_zone=time_zone,
        date_order=date_order,
        spaces=spaces,
        allows_rounded=allow_rounded,
        rounds=rounds,
    )
    given = {
        "player_id": player_column,
        "score": score_column,
        "region": region_column,
        "completed_at": time_column,
        "event_id": event_id_column,
        "match_id": match_id_column,
        "score_version": score_version_column,
        "metadata": metadata_column,
    }
    columns = _choose_columns(reader, given, _pairs("--tiebreak-column", tiebreak_column))

    unit = "member"
    counts = ImportCounts(lambda number, cause: warn(f"{unit} {number}: {cause}"))
    rows: Iterator[Numbered | GoodRows]
    preview, findings, was_sent = None, None, False
    with progress_bar() as bar, ExitStack() as stack:
        if is_set:
            _check_takes_set(rules, catch_up=catch_up, sent_key=sent_key)
            members = stack.enter_context(open_sorted_set(source, redis_key, sent_key))
            rows = read_sorted_set(members, reader, label, bar)
        else:
            lines = read_lines(source, encoding, bar)
            if not form:
                form, lines = ("json", lines) if json_list else tell_format(lines, columns)
            _refuse(json_list and form != "json", "--json-list goes with --format json")
            _refuse(where and form == "redis-cli", "--where needs a file with columns")
            rows, unit = read_text(lines, form, columns, reader, conditions, json_list), UNITS[form]
        if compares:
            findings = run_comparison(
                *(client, rules, members, reader, counts, bar),
                label=label,
                settle=settle or SETTLE,
                catches_up=catch_up,
                skip_bad_rows=skip_bad_rows,
            )
        elif dry_run:
            preview = rehearse_import(rules, rows, counts, bar)
        else:
            was_sent = run_import(
                client, season, rows, counts, bar, label=label, skip_bad_rows=skip_bad_rows
            )
    if findings:
        reports.report_comparison(rules, findings, counts, json)
    elif preview:
        reports.report_rehearsal(rules, preview, counts, json)
    else:
        warn_of_sum = reader.is_sum and not is_set
        reports.report_import(counts, json, was_sent=was_sent, warn_of_sum=warn_of_sum)
    if counts.bad or counts.refused or (findings and findings.different):
        raise typer.Exit(1)


def _refuse(condition: object, message: str) -> None:
    if condition:
        raise InvalidArgument(message)


def _pairs(option: str, words: Sequence[str] | None) -> list[tuple[str, str]]:
    for word in words or ():
        if "=" not in word[1:]:
            raise typer.BadParameter(f"{word!r} is not like NAME=VALUE", param_hint=option)
    return [word.partition("=")[::2] for word in words or ()]


def _rule_fields(season: Season) -> dict[str, Any]:
    """Those of a RowReader."""
    return {
        "min_score": season.min_score if season.HasField("min_score") else MIN_SCORE,
        "max_score": season.max_score if season.HasField("max_score") else MAX_SCORE,
        "regions": tuple(season.regions),
        "score_format": format_named(season.score_format),
        "tiebreaks": {rule.name: format_named(rule.format) for rule in season.tiebreaks},
        "has_details": season.details,
        "is_sum": season.operator == OPERATOR_SUM,
    }


def _choose_columns(
    reader: RowReader, given: dict[str, str | None], tiebreaks: list[tuple[str, str]]
) -> Columns:
    _refuse(
        given["metadata"] and not reader.has_details,
        "--metadata-column needs a season that was created with --details",
    )
    for name, _ in tiebreaks:
        known = ", ".join(reader.tiebreaks) or "it has none"
        _refuse(name not in reader.tiebreaks, f"the season has no tie-break {name!r} ({known})")
    return Columns.choose(
        given | {TIEBREAK + name: column for name, column in tiebreaks},
        ["region"] * (not reader.regions) + ["score_version"] * reader.is_sum,
        tiebreaks=reader.tiebreaks,
        has_details=reader.has_details,
    )


def _check_takes_set(season: Season, *, catch_up: bool, sent_key: str) -> None:
    is_sum = season.operator == OPERATOR_SUM
    _refuse(season.tiebreaks, "the season has tie-breaks, and a sorted set has none to give")
    _refuse(sent_key and not is_sum, "--sent-key is for a season with --operator sum")
    _refuse(
        catch_up and is_sum and not sent_key,
        "under sum, --catch-up needs --sent-key: a second sorted set, to which game servers add "
        "what they also send to the season. Without it, those scores would count twice",
    )
    if catch_up and season.state != STATE_OPEN:
        raise SeasonNotOpen(f"season {season.season_id} takes no more scores")
