"""Says what is wrong with an import's bad rows: once for each remedy, or else for each fault."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from rankshard.cli.terminal.wording import counted
from rankshard.cli.transfer.rows import BadRow, FormatNeeded, Remedy
from rankshard.cli.transfer.tuning import MOST_LINES_LISTED, MOST_ROWS_NAMED
from rankshard.score_formats import FORMATS

# If every row has one of these faults, the wrong column is being read.
_WRONG_COLUMNS = {
    re.compile(r"score (is missing|.* is not a (number|time))"): "another --score-column",
    re.compile(r"player_id is missing"): "another --player-column",
    re.compile(r"time .* is not like .*"): "another --time-column, or --time-column ''",
}


@dataclass
class _Group:
    first: BadRow
    remedy: Remedy
    rows: int = 0
    lines: list[int] = field(default_factory=list)

    def add(self, line: int, row: BadRow) -> None:
        self.rows += 1
        if len(self.lines) <= MOST_LINES_LISTED:
            self.lines.append(line)
        old, new = self.remedy, row.remedy
        if isinstance(old, FormatNeeded) and isinstance(new, FormatNeeded) and old != new:
            self.remedy = FormatNeeded(
                old.tiebreak,
                max(old.decimals, new.decimals),
                old.is_time or new.is_time,
                old.can_round and new.can_round,
            )

    def describe(self) -> str:
        cause = self.first._replace(remedy=_in_words(self.remedy)).cause
        if self.rows == 1:
            return cause
        lines = ", ".join(map(str, self.lines[1:])) + ", ..." * (self.rows > len(self.lines))
        return f"{cause} (and {counted(self.rows - 1, 'more row')} like it: {lines})"


class BadRows:
    def __init__(self) -> None:
        self.count = 0
        self._groups: dict[Hashable, _Group] = {}
        self._alone = 0
        self._by_option = Counter[str]()

    def add(self, line: int, row: BadRow) -> None:
        self.count += 1
        # One format must do for a whole column.
        key: Hashable = (
            (row.remedy.tiebreak,) if isinstance(row.remedy, FormatNeeded) else row.remedy
        )
        if not key:
            key = row
            self._by_option[_option_for(row)] += 1
            if key not in self._groups:
                self._alone += 1
                if self._alone > MOST_ROWS_NAMED:
                    return
        if not (group := self._groups.get(key)):
            group = self._groups[key] = _Group(row, row.remedy)
        group.add(line, row)

    def describe(self, *, is_any_good: bool) -> Iterator[tuple[int, str, int]]:
        """The line and the cause of each message, and how many rows it covers."""
        groups = list(self._groups.values())
        for option, rows in self._by_option.items():
            if option and not is_any_good and rows == self.count > 1:
                lines = sorted(line for group in groups for line in group.lines)
                del lines[MOST_LINES_LISTED + 1 :]
                groups = [_Group(groups[0].first, f"no row is good, so give {option}", rows, lines)]
        for group in groups:
            yield group.lines[0], group.describe(), group.rows


def _option_for(row: BadRow) -> str:
    options = (option for fault, option in _WRONG_COLUMNS.items() if fault.fullmatch(row.fault))
    return next(options, "")


def _in_words(remedy: Remedy) -> str:
    if isinstance(remedy, str):
        return remedy
    kind = "time" if remedy.is_time else "decimal"
    name = f"{kind}{remedy.decimals or ''}"
    is_too_fine = name not in FORMATS
    if is_too_fine and remedy.can_round:
        return "no format has so many decimals, so give --round"
    rule = f"--tiebreak {remedy.tiebreak}:ORDER:" if remedy.tiebreak else "--score-format "
    if is_too_fine:
        return f"create the season with {rule}time6, and give --round"
    return f"create the season with {rule}{name}" + ", or give --round" * remedy.can_round
