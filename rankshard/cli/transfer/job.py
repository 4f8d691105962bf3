"""An import from end to end: check every row, then send them all."""

import tempfile
from collections.abc import Iterable

from rich.progress import Progress

from rankshard.cli.transfer.counts import ImportCounts
from rankshard.cli.transfer.repeats import find_repeats
from rankshard.cli.transfer.rows import BadRow, Numbered
from rankshard.cli.transfer.sending import send
from rankshard.cli.transfer.spool import Spool
from rankshard.client.blocking import Client


def run_import(
    client: Client,
    season: str,
    rows: Iterable[Numbered],
    counts: ImportCounts,
    bar: Progress,
    *,
    label: str,
    skip_bad_rows: bool,
) -> bool:
    """Returns False if bad rows kept it from sending any, or else once the rest are readable.

    Mending a row changes every derived id. Had the good rows been sent, a `sum` would count them
    again when the mended file is imported.
    """
    # Checking a row takes over a microsecond, so no row is given a time that has yet to come.
    began_at = client.apply_scores(season, []).now.ToMicroseconds()
    with tempfile.TemporaryFile(prefix="rankshard-import-") as file:
        spool = Spool(file, label)
        for line, row in rows:
            if isinstance(row, BadRow):
                counts.add_bad_row(line, row.cause)
            else:
                spool.add(line, row)
        if counts.bad and not skip_bad_rows:
            return False
        counts.repeats = find_repeats(spool.player_ids())
        task = bar.add_task("Sending", total=spool.rows)
        for lines, results in send(client, season, spool.batches(), began_at):
            counts.add_results(lines, results)
            bar.advance(task, len(lines))
    # The calls overlapped, so only a token drawn after them all covers them all.
    client.wait_until_readable(season, client.apply_scores(season, []).write_token)
    return True
