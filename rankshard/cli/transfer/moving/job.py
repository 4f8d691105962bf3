"""`--verify` and `--catch-up` from end to end."""

from datetime import timedelta

from rich.progress import Progress

from rankshard.cli.transfer.checking.reader import RowReader
from rankshard.cli.transfer.counts import ImportCounts
from rankshard.cli.transfer.job import run_import
from rankshard.cli.transfer.moving.boards import Boards
from rankshard.cli.transfer.moving.comparison import Comparison, Findings
from rankshard.cli.transfer.sources.redis_source import SortedSet, event_id_of, read_sorted_set
from rankshard.client.blocking import Client
from rankshard.v1.seasons_pb2 import Season


def run_comparison(
    client: Client,
    season: Season,
    members: SortedSet,
    reader: RowReader,
    counts: ImportCounts,
    bar: Progress,
    *,
    label: str,
    settle: timedelta,
    catches_up: bool,
    skip_bad_rows: bool,
) -> Findings | None:
    """`counts` is given the bad members. None if they kept a catch-up from sending anything."""
    if catches_up:
        # Where the season refuses a member, the comparison finds out whether that matters.
        quiet = ImportCounts(lambda *_: None)
        rows = read_sorted_set(members, reader, label, bar)
        if not run_import(
            client, season, rows, quiet, bar, label=label, skip_bad_rows=skip_bad_rows
        ):
            counts.bad_rows = quiet.bad_rows
            counts.name_bad_rows(is_any_good=True)
            return None
    comparison = Comparison(
        client,
        season,
        Boards(client, season.season_id, members, reader),
        settle,
        event_id_of(members.key, label),
        has_sent_key=bool(members.sent_key),
        mends=catches_up,
    )
    findings = comparison.run(counts.bad_rows, bar)
    counts.name_bad_rows(is_any_good=True)
    return findings
