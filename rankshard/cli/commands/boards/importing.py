"""import."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import timedelta, tzinfo
from typing import Annotated, Any, Literal

import typer

from rankshard.cli.destinations import find_destination
from rankshard.cli.options import SeasonOrSeries, connect, parser
from rankshard.cli.parsing import Commands
from rankshard.cli.terminal.output import progress_bar, warn
from rankshard.cli.transfer.rows import GoodRows, Numbered
from rankshard.cli.transfer.sources.columns import OPTIONS
from rankshard.cli.transfer.tuning import SETTLE
from rankshard.cli.values import DateOrder, Spaces, TextFormat, parse_duration, parse_zone

commands = Commands()

_COLUMNS, _READING, _SET = "Columns", "How the file is written", "From a sorted set"


def _column(default: str) -> Any:
    return typer.Option(metavar="NAME", show_default=default, rich_help_panel=_COLUMNS)


def _option(panel: str, description: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=description, rich_help_panel=panel, **settings)


@commands.command("import", rich_help_panel="Scores")
def import_scores(
    context: typer.Context,
    season: SeasonOrSeries,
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
    group_column: Annotated[
        list[str] | None,
        _option(_COLUMNS, "For a grouping whose column has another name.", metavar="NAME=COLUMN"),
    ] = None,
    profile_version_column: Annotated[
        str | None, _column("profile_version, if the season has groupings")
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
        str | None, _option(_READING, "The file's encoding.", metavar="NAME", show_default="UTF-8")
    ] = None,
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
    from rankshard.cli.transfer import choices, reports
    from rankshard.cli.transfer.choices import refuse
    from rankshard.cli.transfer.counts import ImportCounts
    from rankshard.cli.transfer.job import rehearse_import, run_import
    from rankshard.cli.transfer.moving.job import run_comparison
    from rankshard.cli.transfer.sources.redis_source import is_url, open_sorted_set, read_sorted_set

    is_set, compares = is_url(source), verify or catch_up
    refuse(
        is_set != bool(redis_key), "a URL such as redis://host/0 and --redis-key NAME go together"
    )
    refuse(dry_run + verify + catch_up > 1, "give only one of --dry-run, --verify and --catch-up")
    refuse(
        not is_set and (compares or sent_key),
        "--verify, --catch-up and --sent-key are for a sorted set; --dry-run checks a file",
    )
    refuse(settle is not None and not compares, "--settle goes with --verify or --catch-up")
    refuse(settle == timedelta(), "--settle must be above 0")
    refuse(compares and spaces == "trim", "--spaces trim would hide which member a player is")
    refuse(sent_key and sent_key == redis_key, "--sent-key must be another set than --redis-key")
    given = {
        "player_id": player_column,
        "score": score_column,
        "region": region_column,
        "completed_at": time_column,
        "event_id": event_id_column,
        "match_id": match_id_column,
        "score_version": score_version_column,
        "metadata": metadata_column,
        "profile_version": profile_version_column,
    }
    column_options = {
        **{OPTIONS[field]: name for field, name in given.items()},
        "--tiebreak-column": tiebreak_column or None,
        "--group-column": group_column or None,
        "--decimal-mark": decimal_mark,
        "--date-order": date_order,
        "--time-zone": time_zone,
    }
    if is_set:
        refuse(where or json_list, "--where and --json-list are for a file")
        file_options = {"--format": form, "--encoding": encoding, **column_options}
        choices.refuse_unused(file_options, "a file, not a sorted set")
    conditions = _pairs("--where", where)
    client = connect(context)
    rules = find_destination(client, season)
    reader = choices.reader_for(
        rules,
        decimal_mark=decimal_mark or "",
        time_zone=time_zone,
        date_order=date_order,
        spaces=spaces,
        allows_rounded=allow_rounded,
        rounds=rounds,
    )
    columns = choices.choose_columns(
        reader,
        given,
        _pairs("--tiebreak-column", tiebreak_column),
        _pairs("--group-column", group_column),
    )

    unit = "member"
    counts = ImportCounts(lambda number, cause: warn(f"{unit} {number}: {cause}"))
    rows: Iterator[Numbered | GoodRows]
    preview, findings, was_sent = None, None, False
    with progress_bar() as bar, ExitStack() as stack:
        if is_set:
            choices.check_takes_set(rules, compares=compares, catch_up=catch_up, sent_key=sent_key)
            members = stack.enter_context(open_sorted_set(source, redis_key, sent_key))
            rows = read_sorted_set(members, reader, label, bar)
        else:
            rows, unit = choices.read_file(
                *(source, columns, reader, bar),
                encoding=encoding or "utf-8-sig",
                form=form,
                json_list=json_list,
                where=conditions,
                column_options=column_options,
            )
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
                client, rules, rows, counts, bar, label=label, skip_bad_rows=skip_bad_rows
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


def _pairs(option: str, words: Sequence[str] | None) -> list[tuple[str, str]]:
    for word in words or ():
        if "=" not in word[1:]:
            raise typer.BadParameter(f"{word!r} is not like NAME=VALUE", param_hint=option)
    return [word.partition("=")[::2] for word in words or ()]
