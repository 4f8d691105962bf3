"""Says why a JSON object makes no row, in the same words for all that one option would mend."""

from collections.abc import Collection, Mapping

from rankshard.cli.transfer.rows import TIEBREAK, BadRow
from rankshard.cli.transfer.sources.columns import Columns, listed, option_for
from rankshard.cli.transfer.sources.json.paths import Record, fitting_lists, leaf_paths


class Faults:
    def __init__(self, columns: Columns, present: Collection[str]) -> None:
        """`present` has the fields that some of the first objects have."""
        self._columns, self._present = columns, present
        self._lacking: dict[tuple[str, ...], BadRow] = {}
        self._nested: dict[str, BadRow] = {}

    def of_lacking(self, record: Record, fields: tuple[str, ...]) -> BadRow:
        if fields not in self._lacking:
            self._lacking[fields] = self._describe_lacking(record, fields)
        return self._lacking[fields]

    def of_nested(self, record: Record, keys: Mapping[str, str]) -> BadRow | None:
        """If the key of a field leads to an object or a list, and not to a value."""
        for field, key in keys.items():
            if field != "metadata" and (cell := record[key]) and isinstance(cell, dict | list):
                if field not in self._nested:
                    paths = listed(list(leaf_paths(cell, (key,))))
                    self._nested[field] = BadRow(
                        f"{key!r} is {'a list' if isinstance(cell, list) else 'an object'}",
                        f"give {option_for(field)} with one of {paths}",
                    )
                return self._nested[field]
        return None

    def _describe_lacking(self, record: Record, fields: tuple[str, ...]) -> BadRow:
        if all(field in self._present for field in fields):
            return BadRow(f"{fields[0].removeprefix(TIEBREAK)} is missing")
        if lists := fitting_lists(record, self._columns):
            return BadRow(
                f"the rows are in a list inside it, {listed(list(lists))}",
                "put each row on a line of its own, as `jq -c '.LIST[]'` does",
            )
        said = self._columns.describe_missing(list(record), list(leaf_paths(record)))
        return BadRow(*said.rpartition("; ")[::2])
