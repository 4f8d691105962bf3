"""An import from end to end: check every row, then send them all."""

import time
from collections.abc import Iterable, Sequence
from contextlib import closing

from rich.progress import Progress

from rankshard.cli.transfer.counts import ImportCounts
from rankshard.cli.transfer.outgoing.events import encode_events
from rankshard.cli.transfer.outgoing.records import Records, groups_of
from rankshard.cli.transfer.outgoing.sending import batches, send
from rankshard.cli.transfer.outgoing.spool import Spool
from rankshard.cli.transfer.preview import Preview
from rankshard.cli.transfer.rows import BadRow, GoodRows, Numbered
from rankshard.client.blocking import Client
from rankshard.model.season_messages import to_rules
from rankshard.v1.scores_pb2 import ApplyScoresRequest, ApplyScoresResponse
from rankshard.v1.seasons_pb2 import Season


def run_import(
    client: Client,
    destination: Season,
    rows: Iterable[Numbered | GoodRows],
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
    season, groupings = destination.season_id, to_rules(destination).groupings
    began_at = client.apply_scores(season, []).now.ToMicroseconds()
    started = time.monotonic()
    with closing(Spool(label)) as spool:
        _check(rows, spool, counts)
        if counts.bad and not skip_bad_rows:
            return False
        digest, parts = spool.finish()
        # Rows are given times a microsecond apart, and the last may be sent first. If checking was
        # quicker than that, its time has yet to come.
        time.sleep(max(0, started + spool.rows / 10**6 - time.monotonic()))

        def call(batch: Records) -> ApplyScoresResponse:
            return client.apply_encoded_scores(
                season, encode_events(batch, digest, began_at, groupings)
            )

        task = bar.add_task("Sending", total=spool.rows)
        try:
            for batch, reply in send(parts, call):
                _count(counts, batch, reply, groupings)
                bar.advance(task, len(batch))
        finally:
            counts.name_refused_rows()
    # The calls overlapped, so only a token drawn after them all covers them all.
    client.wait_until_readable(season, client.apply_scores(season, []).write_token)
    return True


def rehearse_import(
    season: Season, rows: Iterable[Numbered | GoodRows], counts: ImportCounts, bar: Progress
) -> Preview:
    """Gives the good rows to an empty board in this process, and nothing to the cluster."""
    began_at, groupings = time.time_ns() // 1_000, to_rules(season).groupings
    with closing(Spool("")) as spool:
        _check(rows, spool, counts)
        digest, parts = spool.finish()
        preview = Preview(season, now=began_at + spool.rows)
        task = bar.add_task("Ranking", total=spool.rows)
        for batch in batches(parts):
            request = ApplyScoresRequest.FromString(
                encode_events(batch, digest, began_at, groupings)
            )
            _count(counts, batch, preview.apply(request.events), groupings)
            bar.advance(task, len(batch))
    counts.name_refused_rows()
    return preview


def _count(
    counts: ImportCounts, batch: Records, reply: ApplyScoresResponse, groupings: Sequence[str]
) -> None:
    counts.add_results(batch["line"], reply)
    counts.repeats.add(batch["player_id"])
    for grouping, groups in groups_of(batch, groupings).items():
        counts.grouped[grouping] += int((groups != b"").sum())


def _check(rows: Iterable[Numbered | GoodRows], spool: Spool, counts: ImportCounts) -> None:
    is_any_good = False
    try:
        for found in rows:
            if isinstance(found, GoodRows):
                spool.extend(found)
                is_any_good |= bool(found.rows)
                continue
            line, row = found
            if isinstance(row, BadRow):
                counts.bad_rows.add(line, row)
            else:
                spool.add(line, row)
                is_any_good = True
    finally:
        counts.name_bad_rows(is_any_good=is_any_good)
