"""Loads the named SQL statements and the numbered migrations."""

import re
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

_SQL = files("rankshard.ledger") / "sql"
_BATCH = re.compile(r"^-- batch: (.*)$", re.MULTILINE)
_COMMENT = re.compile(r"^\s*--.*\n", re.MULTILINE)
_INCLUDED = re.compile(r"\$([A-Za-z]\w*)")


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
    found: dict[str, Statement] = {}
    for file in (*shared, _SQL / dialect / "own.sql"):
        for section in file.read_text().split("-- name: ")[1:]:
            name, _, body = section.partition("\n")
            batch = _BATCH.search(body)
            columns = batch[1].split(", ") if batch else []
            found[name] = Statement(
                _COMMENT.sub("", body).strip().removesuffix(";"),
                tuple(tuple(column.split()) for column in columns),
            )

    def whole(name: str) -> str:
        return _INCLUDED.sub(lambda other: whole(other[1]), found[name].text)

    return {name: replace(each, text=whole(name)) for name, each in found.items()}


@cache
def migrations(dialect: str) -> list[str]:
    """Script n takes the ledger from format n to format n + 1."""
    numbered = [file for file in (_SQL / dialect).iterdir() if file.name[0].isdigit()]
    return [
        _COMMENT.sub("", file.read_text()) for file in sorted(numbered, key=lambda file: file.name)
    ]
