"""What `import` prints when it ends."""

from typing import Any

from rankshard.cli.terminal.boards import entry_table
from rankshard.cli.terminal.output import as_json, say, show, show_json, warn
from rankshard.cli.terminal.seasons import season_fields
from rankshard.cli.terminal.wording import counted
from rankshard.cli.transfer.counts import ImportCounts, by_name, in_words
from rankshard.cli.transfer.moving.comparison import Findings
from rankshard.cli.transfer.preview import Preview
from rankshard.cli.values import quoted
from rankshard.model.season import LEAGUE
from rankshard.score_formats import format_named
from rankshard.v1.seasons_pb2 import Season


def report_import(counts: ImportCounts, json: bool, *, was_sent: bool, warn_of_sum: bool) -> None:
    _count_unnamed(counts)
    if json:
        show_json(_as_fields(counts))
    elif was_sent:
        _say_counts(counts)
    _warn_of_groups(counts)
    if not counts.counts()["rows"]:
        warn("warning: the input has no rows")
    if not was_sent:
        warn(
            f"error: {counted(counts.bad, 'bad row')}, so nothing was imported. "
            "Mend the input, or add --skip-bad-rows to import the rest."
        )
    elif (counts.bad or counts.refused) and warn_of_sum:
        warn(
            "This season sums scores, and an edited file is a new import. "
            "If you mend rows, put them in a file of their own, or the others will count twice."
        )


def report_rehearsal(season: Season, preview: Preview, counts: ImportCounts, json: bool) -> None:
    _count_unnamed(counts)
    _warn_of_groups(counts)
    entries = preview.entries()
    if not preview.is_in_play:
        warn(
            f"warning: season {season.season_id} is not in play now, so an import may be refused. "
            "This dry run ignores its start and end."
        )
    if json:
        board = {"total": preview.total, "entries": list(map(as_json, entries))}
        show_json({**_as_fields(counts), **board})
        return
    if entries:
        show(entry_table(entries, tiebreak_names=[rule.name for rule in season.tiebreaks]))
    fields = season_fields(season)
    names = ("operator", "order", "tie-breaks", "ties")
    rules = "; ".join(f"{name} {fields[name]}" for name in names if fields[name])
    say(f"{counted(preview.total, 'player')}, in an empty season with {rules}")
    _say_counts(counts)
    if counts.repeats.ids:
        say("If the file holds several tables, --where COLUMN=VALUE picks one.")
    say("A dry run: nothing was sent.")


def report_comparison(season: Season, findings: Findings, counts: ImportCounts, json: bool) -> None:
    """`counts` has the members that make no row."""
    write = format_named(season.score_format).write
    differences = [
        {
            "player_id": each.player_id,
            "in_set": None if each.in_set is None else write(each.in_set),
            "in_season": None if each.in_season is None else write(each.in_season),
            "cause": each.cause,
        }
        for each in findings.differences
    ]
    for each in differences:
        warn(
            f"{quoted(each['player_id'])}: {each['in_set'] or 'no score'} in the sorted set, "
            f"{each['in_season'] or 'no score'} in the season"
            + (f" ({each['cause']})" if each["cause"] else "")
        )
    if unnamed := findings.different - len(differences) + counts.bad - counts.named:
        warn(f"... and {unnamed:,} more")
    others = {"busy": findings.busy, "different": findings.different, "bad": counts.bad}
    amounts = {"equal": findings.players - sum(others.values()), **others}
    if json:
        totals = {"players": findings.players, **amounts, "mended": findings.mended}
        show_json({**totals, "differences": differences})
        return
    words = {"busy": "too busy to compare exactly"}
    parts = [f"{amount:,} {words.get(name, name)}" for name, amount in amounts.items() if amount]
    mended = f" ({findings.mended:,} mended)" if findings.mended else ""
    say(f"{counted(findings.players, 'player')}: {', '.join(parts)}{mended}")


def _count_unnamed(counts: ImportCounts) -> None:
    if unnamed := counts.bad + counts.refused - counts.named:
        warn(f"... and {unnamed:,} more")


def _as_fields(counts: ImportCounts) -> dict[str, Any]:
    repeats = {"repeated_ids": counts.repeats.ids, "some_repeated_ids": counts.repeats.some}
    fields = {**counts.counts(), **repeats}
    if counts.grouped:
        fields["passed_over"] = counts.passed_over
    if counts.by_period:
        fields["periods"] = {period: by_name(each) for period, each in counts.by_period.items()}
    return fields


def _warn_of_groups(counts: ImportCounts) -> None:
    for grouping, rows in counts.grouped.items():
        if grouping == LEAGUE and rows:
            warn("Leagues are filled anew: a value such as gold/17 is taken as the division gold.")
        elif grouping != LEAGUE and not rows:
            warn(
                f"warning: no row has a {grouping}. "
                f"If a column has it under another name, give --group-column {grouping}=COLUMN"
            )
    if counts.first_passed_over:
        rows_with = counted(counts.passed_over, "row has", "rows have")
        warn(
            f"warning: {rows_with} a group that is not the player's: {counts.first_passed_over[1]}"
        )


def _say_counts(counts: ImportCounts) -> None:
    say(counts.describe())
    for period, outcomes in counts.by_period.items():
        say(f"  {period}: {in_words(by_name(outcomes))}")
    if counts.repeats.ids:
        say(counts.describe_repeats())
