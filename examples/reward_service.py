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
        # An erased player's alias would look like a new winner.
        if not entry.player_id.startswith("erased-")
    }


def settle(wallets: sqlite3.Connection, revision: Revision, due: dict[str, int]) -> None:
    so_far = "SELECT player_id, sum(coins) FROM payments WHERE season = ? GROUP BY player_id"
    paid = dict(wallets.execute(so_far, [revision.season_id]))
    for player_id in sorted(due.keys() | paid.keys()):
        if coins := due.get(player_id, 0) - paid.get(player_id, 0):
            payment = revision.season_id, revision.revision, player_id, coins
            wallets.execute("INSERT INTO payments VALUES (?, ?, ?, ?)", payment)


def main(season: str, database: str) -> None:
    with Client() as client, closing(sqlite3.connect(database)) as wallets:
        wallets.executescript(SCHEMA)
        saved = wallets.execute("SELECT resume_token FROM progress WHERE season = ?", [season])
        [token] = saved.fetchone() or [""]
        for notice in client.watch_revisions(season, resume_token=token):
            due = prizes_of(client, notice.revision)
            # One transaction holds both the payments and the place to resume from.
            with wallets:
                settle(wallets, notice.revision, due)
                wallets.execute(
                    "REPLACE INTO progress VALUES (?, ?)", [season, notice.resume_token]
                )
            print(f"Settled revision {notice.revision.revision} of {season}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with suppress(KeyboardInterrupt):
        main(*sys.argv[1:])
