"""season revisions, season diff."""

from collections.abc import Mapping, Sequence
from typing import Annotated

import typer

from rankshard.cli.options import MAX_INT32, Json, SeasonId, connect, number_option
from rankshard.cli.parsing import Commands
from rankshard.cli.terminal.output import say, show, show_json, table
from rankshard.cli.terminal.scores import Legend, describe_groups, describe_rest, score_of
from rankshard.cli.terminal.wording import counted, moment, optional
from rankshard.v1.leaderboard_pb2 import Entry
from rankshard.v1.seasons_pb2 import ListRevisionsResponse

commands = Commands()


@commands.command()
def revisions(context: typer.Context, season: SeasonId, json: Json = False) -> None:
    """List a season's FINAL revisions, with who made each and why."""
    found = connect(context).list_revisions(season)
    if json:
        show_json(ListRevisionsResponse(revisions=found))
    elif found:
        headers = ["revision", "players", "checksum", "final at"]
        headers += ["by", "reason", "evidence", "approver"]
        rows = [
            [each.revision, each.total, each.checksum, moment(each.finalized_at)]
            + [getattr(each, name) for name in ("actor", "reason", "evidence", "approver")]
            for each in found
        ]
        show(table(headers, rows))
    else:
        say(f"Season {season} has no revisions: it is not FINAL yet.")


@commands.command()
def diff(
    context: typer.Context,
    season: SeasonId,
    from_revision: Annotated[
        int | None,
        number_option("The earlier one. The one before the later by default.", MAX_INT32),
    ] = None,
    to_revision: Annotated[
        int | None, number_option("The later one. The latest by default.", MAX_INT32)
    ] = None,
    json: Json = False,
) -> None:
    """List the players whose score, details, groups or presence differs between two revisions."""
    client = connect(context)
    pages = client.diff_revisions(season, from_revision or 0, to_revision or 0)
    whole = next(pages)
    for page in pages:
        whole.differences.extend(page.differences)
    whole.next_page_token = ""
    if json:
        show_json(whole)
        return
    entries = [entry for each in whole.differences for entry in (each.before, each.after)]
    names = Legend(client, season).tiebreak_names(entries)
    rows = [
        (
            each.player_id,
            _describe(optional(each, "before"), each.region_before, each.groups_before, names),
            _describe(optional(each, "after"), each.region_after, each.groups_after, names),
        )
        for each in whole.differences
    ]
    show(
        table(["player", f"revision {whole.from_revision}", f"revision {whole.to_revision}"], rows)
    )
    say(counted(len(rows), "difference"))


def _describe(
    entry: Entry | None, region: str, groups: Mapping[str, str], tiebreak_names: Sequence[str]
) -> str:
    if entry is None:
        return "absent"
    parts = [f"rank {entry.rank}", f"score {score_of(entry)}"]
    parts += [f"{name} {value}" for name, value in describe_rest(entry, tiebreak_names)]
    places = ", ".join(filter(None, (region, describe_groups(groups))))
    return ", ".join(parts) + (f", in {places}" if places else "")
