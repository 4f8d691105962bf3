"""Loads the named SQL statements and the numbered migrations."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

_SQL = files("rankshard.ledger") / "sql"
_BATCH = re.compile(r"^-- batch: (.*)$", re.MULTILINE)
_COMMENT = re.compile(r"^\s*--.*\n", re.MULTILINE)
# The columns of an event, which several statements name.
_EVENT = """season_uid, player_id, event_id, action, score, match_id, score_version, completed_at,
    region, profile_version, note, actor, assumed_at, outcome, message, score_after, received_at,
    sequence, attempt, revision"""


@dataclass(frozen=True)
class Statement:
    text: str
    # The names and types of the batch table's columns, if it reads one.
    columns: tuple[tuple[str, ...], ...]

    def with_batch(self, source: str) -> str:
        names = ", ".join(name for name, _ in self.columns)
        return f"WITH batch ({names}) AS ({source}) {self.text}"


@cache
def statements(dialect: str) -> dict[str, Statement]:
    shared = [file for file in _SQL.iterdir() if file.name.endswith(".sql")]
    found = {}
    for file in (*shared, _SQL / dialect / "own.sql"):
        for section in file.read_text().split("-- name: ")[1:]:
            name, _, body = section.partition("\n")
            batch = _BATCH.search(body)
            columns = batch[1].split(", ") if batch else []
            found[name] = Statement(
                _COMMENT.sub("", body).strip().removesuffix(";").replace("$EVENT", _EVENT),
                tuple(tuple(column.split()) for column in columns),
            )
    return found


def migrations(dialect: str) -> list[str]:
    """Script n takes the ledger from format n to format n + 1."""
    numbered = [file for file in (_SQL / dialect).iterdir() if file.name[0].isdigit()]
    return [
        _COMMENT.sub("", file.read_text()) for file in sorted(numbered, key=lambda file: file.name)
    ]
