"""Picks the rows that `--where` asks for."""

from collections.abc import Iterable, Sequence

from rankshard.cli.transfer.sources.columns import find_column, listed
from rankshard.errors import InvalidArgument

_MOST_VALUES_KEPT = 100


class Selection:
    """Takes a row if each of the columns has one of the values given for it."""

    def __init__(self, conditions: Iterable[tuple[str, str]]) -> None:
        self._wanted: dict[str, set[str]] = {}
        for column, value in conditions:
            self._wanted.setdefault(column, set()).add(value.strip())
        # Until a row is taken: some values of each column, in the file's order.
        self._seen: dict[str, dict[str, None]] = {column: {} for column in self._wanted}

    @property
    def columns(self) -> list[str]:
        return list(self._wanted)

    def locate(self, names: Sequence[str]) -> list[int]:
        places = []
        for column in self._wanted:
            if (place := find_column(column, names)) is None:
                raise InvalidArgument(f"--where: found no column {column!r} among {listed(names)}")
            places.append(place)
        return places

    def takes(self, cells: Sequence[str]) -> bool:
        """Takes a row's cell in each of `columns`."""
        pairs = zip(cells, self._wanted.values(), strict=True)
        if all(cell.strip() in values for cell, values in pairs):
            self._seen = {}
            return True
        for cell, seen in zip(cells, self._seen.values(), strict=False):
            if cell.strip() and len(seen) < _MOST_VALUES_KEPT:
                seen[cell.strip()] = None
        return False

    def check_any_taken(self) -> None:
        if self._seen:
            found = [
                f"{column!r} has {listed(list(seen)) if seen else 'no value'}"
                for column, seen in self._seen.items()
            ]
            raise InvalidArgument(f"no row meets --where: {'; '.join(found)}")
