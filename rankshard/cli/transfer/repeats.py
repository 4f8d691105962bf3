"""Finds the players who are on more than one row of an import. The ids wait on disk."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

from msgspec import json

MOST_NAMED = 5


class Repeats(NamedTuple):
    ids: int = 0
    # Those on the most rows.
    some: tuple[str, ...] = ()


def find_repeats(batches: Iterable[list[str]]) -> Repeats:
    # With no name, it is a temporary file that SQLite deletes.
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE seen (id TEXT)")
        as_json = (json.encode(player_ids).decode() for player_ids in batches)
        db.executemany("INSERT INTO seen SELECT value FROM json_each(?)", zip(as_json))
        found = db.execute(
            "SELECT count(*) OVER (), id FROM seen GROUP BY id HAVING count(*) > 1"
            " ORDER BY count(*) DESC, id LIMIT ?",
            [MOST_NAMED],
        ).fetchall()
    return Repeats(found[0][0], tuple(id for _, id in found)) if found else Repeats()
