"""A player's profile, laid out for people."""

from collections.abc import Iterator, Sequence

from rich.table import Table

from rankshard.cli.terminal.output import fields_table
from rankshard.cli.terminal.scores import describe_groups, score_of, tiebreaks_of
from rankshard.cli.terminal.wording import counted, moment
from rankshard.v1.players_pb2 import GetPlayerResponse, SeasonEntry


def profile_table(seasons: Sequence[SeasonEntry]) -> Table:
    rows = list(map(_cells, seasons))
    return fields_table(rows, (), rarer=rows[0])


def _cells(held: SeasonEntry) -> dict[str, object]:
    entry = held.entry
    return {
        "season": held.season_id,
        "rank": entry.rank,
        "of": held.total,
        "score": score_of(entry),
        "tie-breaks": ", ".join(value for _, value in tiebreaks_of(entry, ())),
        "tier": entry.tier,
        "groups": describe_groups(entry.groups),
        "metadata": entry.metadata,
        "board": "STALE" * held.stale,
    }


def describe_status(player_id: str, profile: GetPlayerResponse) -> Iterator[str]:
    yield f"{player_id} is on {counted(len(profile.seasons), 'open board')}."
    if profile.banned:
        actor = f", by {profile.ban_actor}" if profile.ban_actor else ""
        reason = f": {profile.ban_reason}" if profile.ban_reason else "."
        yield f"Banned everywhere since {moment(profile.banned_at)}{actor}{reason}"
    if profile.erased:
        yield "Erased: every season refuses the id, until `rankshard player readmit`."
