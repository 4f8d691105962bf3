"""Pays a season's prizes when it becomes FINAL, and settles the difference after each revision.

    python examples/reward_service.py SEASON wallets.sqlite

It runs until it is stopped, and pays nothing twice wherever that happens. It needs a read key.
"""

import sqlite3
import sys
from contextlib import closing, suppress

from rankshard import Client, Revision

# Coins by rank. Players who share a rank each get its prize.
PRIZES = {1: 1000, 2: 500, 3: 250}

SCHEMA = """
CREATE TABLE IF NOT EXISTS payments (season TEXT, revision INTEGER, player_id TEXT, coins INTEGER);
CREATE TABLE IF NOT EXISTS progress (season TEXT PRIMARY KEY, resume_token TEXT);
"""


def prizes_of(client: Client, revision: Revision) -> dict[str, int]:
    pages = client.pages(revision.season_id, to_rank=max(PRIZES), revision=revision.revision)
    return {
        entry.player_id: PRIZES[entry.rank]
        for page in pages
        for entry in page.entries
        # An erased player's alias is no new winner.
        if not entry.erased
    }


def not_erased(client: Client, revision: Revision, player_ids: list[str]) -> set[str]:
    """Of players who were in the revision before: those still in it, or that it has taken out."""
    season, number = revision.season_id, revision.revision
    ranks = client.ranks(season, player_ids, revision=number).ranks
    pages = client.diff_revisions(season, to_revision=number)
    changed = {each.player_id for page in pages for each in page.differences}
    return {each for each, rank in zip(player_ids, ranks, strict=True) if rank or each in changed}


def payments_for(client: Client, wallets: sqlite3.Connection, revision: Revision) -> dict[str, int]:
    so_far = "SELECT player_id, sum(coins) FROM payments WHERE season = ? GROUP BY player_id"
    paid = dict(wallets.execute(so_far, [revision.season_id]))
    due = prizes_of(client, revision)
    # A winner who has been erased since keeps what they were paid.
    players = due.keys() | not_erased(client, revision, list(paid))
    return {each: due.get(each, 0) - paid.get(each, 0) for each in sorted(players)}


def main(season: str, database: str) -> None:
    with Client() as client, closing(sqlite3.connect(database)) as wallets:
        wallets.executescript(SCHEMA)
        saved = wallets.execute("SELECT resume_token FROM progress WHERE season = ?", [season])
        [token] = saved.fetchone() or [""]
        for notice in client.watch_revisions(season, resume_token=token):
            payments = payments_for(client, wallets, notice.revision)
            # One transaction holds both the payments and the place to resume from.
            with wallets:
                for player_id, coins in payments.items():
                    if coins:
                        payment = season, notice.revision.revision, player_id, coins
                        wallets.execute("INSERT INTO payments VALUES (?, ?, ?, ?)", payment)
                wallets.execute(
                    "REPLACE INTO progress VALUES (?, ?)", [season, notice.resume_token]
                )
            print(f"Settled revision {notice.revision.revision} of {season}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with suppress(KeyboardInterrupt):
        main(*sys.argv[1:])
