"""The checks that make a row from its cells."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta, tzinfo
from decimal import Decimal
from functools import cached_property
from itertools import chain

import msgspec

from rankshard.cli.transfer.checking.numbers import NumberReader, proven_marks
from rankshard.cli.transfer.rows import (
    GROUP,
    TIEBREAK,
    BadRow,
    FullRow,
    GroupedRow,
    Remediable,
    Row,
    WiderRow,
)
from rankshard.cli.transfer.spreadsheet import check_not_rounded, is_any_id_rounded
from rankshard.cli.values import (
    EPOCH,
    DateOrder,
    NoDateOrder,
    NoTimeZone,
    Spaces,
    parse_time,
    quoted,
)
from rankshard.limits import (
    MAX_ID_BYTES,
    MAX_SCORE,
    MIN_SCORE,
    id_fault,
    metadata_fault,
    player_id_fault,
)
from rankshard.model.groups import value_fault
from rankshard.model.season import LEAGUE
from rankshard.score_formats import WHOLE, ScoreFormat

_MICROSECOND = timedelta(microseconds=1)
_LEAGUE_NUMBER = re.compile(r"(?<=.)/[0-9]+$")
_ENCODER = msgspec.json.Encoder(decimal_format="number")


@dataclass(frozen=True)
class RowReader:
    """Holds cells to the season's rules too, so that a bad row is known before any is sent."""

    min_score: int = MIN_SCORE
    max_score: int = MAX_SCORE
    regions: Sequence[str] = ()
    score_format: ScoreFormat = WHOLE
    # By name, in order.
    tiebreaks: Mapping[str, ScoreFormat] = field(default_factory=dict)
    has_details: bool = False
    is_sum: bool = False
    groupings: Sequence[str] = ()

    decimal_mark: str = ""
    time_zone: tzinfo | None = None
    date_order: DateOrder | None = None
    # Without it, spaces around an id make a bad row.
    spaces: Spaces | None = None
    allows_rounded: bool = False
    rounds: bool = False
    # The texts at the top of each column of numbers, by field. They may settle the decimal mark.
    sample: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def number_fields(self) -> list[str]:
        return ["score", *(TIEBREAK + name for name in self.tiebreaks)]

    @cached_property
    def _numbers(self) -> dict[str, NumberReader]:
        """The score's reader and then each tie-break's, by field."""
        score = NumberReader(
            "score",
            self.score_format,
            self.decimal_mark,
            rounds=self.rounds,
            allows_rounded=self.allows_rounded,
            is_added=self.is_sum,
        )
        readers = [score] + [
            replace(score, what=name, form=form, is_tiebreak=True)
            for name, form in self.tiebreaks.items()
        ]
        by_field = dict(zip(self.number_fields, readers, strict=True))
        times = [self.sample.get(name, ()) for name in by_field if by_field[name].form.is_time]
        others = [self.sample.get(name, ()) for name in by_field if not by_field[name].form.is_time]
        # Times keep their point in many files that part thousands with one, so they speak only
        # for other times.
        marks = proven_marks(chain(*others))
        clock_marks = proven_marks(chain(*times), by_clock=True)
        time_marks = proven_marks(chain(*times)) | clock_marks or marks
        clock_mark = min(clock_marks) if len(clock_marks) == 1 else ""
        return {
            name: replace(reader, clock_mark=clock_mark).having_seen((), time_marks)
            if reader.form.is_time
            else reader.having_seen(self.sample.get(name, ()), marks)
            for name, reader in by_field.items()
        }

    @cached_property
    def _versions(self) -> dict[str, NumberReader]:
        return {
            name: NumberReader(name, mark=self.decimal_mark, allows_rounded=self.allows_rounded)
            for name in ("score_version", "profile_version")
        }

    @cached_property
    def _needs_full_rows(self) -> bool:
        return bool(self.tiebreaks or self.has_details or self.groupings)

    @cached_property
    def _is_whole(self) -> bool:
        return self.score_format.is_whole

    def read(
        self,
        player_id: object,
        score: object,
        extras: Mapping[str, object],
        unused: str = "",
        exact: Container[str] = (),
    ) -> Row | BadRow:
        """Cells are text, or JSON values. `extras` holds the other ones, by field.

        The ids of the fields in `exact` are known to be as they were meant.
        """
        try:
            if type(player_id) is not str:
                player_id = _text("player_id", player_id)
            if "player_id" not in exact:
                player_id = self._id("player_id", player_id)
            elif self.spaces == "trim":
                player_id = player_id.strip()
            if fault := player_id_fault(player_id):
                return BadRow(fault)
            if self._is_whole and type(score) is int and MIN_SCORE <= score <= MAX_SCORE:
                number = score
            else:
                number = self._numbers["score"].read(score)
            if not self.min_score <= number <= self.max_score:
                return self.out_of_range(number)
            if self._needs_full_rows:
                return self._full_row(player_id, number, extras, unused, exact)
            row = WiderRow(player_id, number, unused=unused) if unused else Row(player_id, number)
            for name, cell in extras.items():
                if cell is not None and (str(cell).strip() or (cell and name in exact)):
                    self._fill(row, name, cell, exact)
        except Remediable as error:
            return error.row
        except ValueError as error:
            return BadRow(str(error))
        return row

    def read_plain(
        self,
        player_ids: Sequence[str],
        scores: Sequence[str],
        extras: Mapping[str, Sequence[str]],
        unused: Sequence[str],
    ) -> list[Row] | None:
        """What `read` makes of each row of these columns, but quicker. `unused` may be empty.

        None if any row is bad or unusual: `read` must then judge each. So a new check in `read`
        needs its like here, whereas a new way to write a score does not.
        """
        if not _are_plain_ids(player_ids):
            return None
        try:
            numbers = list(map(int if self._is_whole else self._numbers["score"].read, scores))
            if min(numbers) < self.min_score or max(numbers) > self.max_score:
                return None
            if self._needs_full_rows:
                return [
                    self._full_row(
                        player_id,
                        numbers[at],
                        {name: cells[at] for name, cells in extras.items()},
                        unused[at] if unused else "",
                    )
                    for at, player_id in enumerate(player_ids)
                ]
            rows = list(map(Row, player_ids, numbers))
            for at, text in enumerate(unused):
                if text:
                    rows[at] = WiderRow(player_ids[at], numbers[at], unused=text)
            for name, cells in extras.items():
                for row, cell in zip(rows, cells, strict=True):
                    if cell.strip():
                        self._fill(row, name, cell)
        except ValueError:
            return None
        return rows

    def out_of_range(self, score: int) -> BadRow:
        found, low, high = map(self.score_format.write, (score, self.min_score, self.max_score))
        change, end = ("lower", "min") if score < self.min_score else ("higher", "max")
        remedy = f"it takes a season with a {change} --{end}-score"
        if self.is_sum:
            remedy += f": a total arrives as one event, so leave that wide, and give --{end}-total"
        return BadRow(f"score {found} is outside the season's range, {low} to {high}", remedy)

    def _full_row(
        self,
        player_id: str,
        score: int,
        extras: Mapping[str, object],
        unused: str,
        exact: Container[str] = (),
    ) -> Row:
        row = (GroupedRow if self.groupings else FullRow)(player_id, score, unused=unused)
        cells = dict(extras)
        if isinstance(row, GroupedRow):
            row.groups = tuple(
                self._group(name, cells.pop(GROUP + name, None), GROUP + name in exact)
                for name in self.groupings
            )
            if not _is_empty(version := cells.pop("profile_version", None)):
                row.profile_version = self._version("profile_version", version)
        row.tiebreaks = tuple(
            reader.read(cells.pop(name, None))
            for name, reader in self._numbers.items()
            if reader.is_tiebreak
        )
        row.metadata = _metadata(cells.pop("metadata", None))
        if "achieved_at" in cells:
            achieved_at = cells.pop("achieved_at")
            if _is_empty(cells.get("completed_at")):
                cells["completed_at"] = achieved_at
            else:
                row.is_time_assumed = _is_empty(achieved_at)
        for name, cell in cells.items():
            if not _is_empty(cell) or (cell and name in exact):
                self._fill(row, name, cell, exact)
        return row

    def _id(self, what: str, text: str) -> str:
        if self.spaces != "keep" and (trimmed := text.strip()) != text:
            if not self.spaces:
                raise Remediable(
                    f"{what} {quoted(text)} has spaces around it", "give --spaces trim or keep"
                )
            text = trimmed
        if (text[1:2] in ".,eE" or text[:1] in "+-") and not self.allows_rounded:
            check_not_rounded(what, text, is_id=True)
        return text

    def _fill(self, row: Row, name: str, cell: object, exact: Container[str] = ()) -> None:
        if name == "score_version":
            row.score_version = self._version(name, cell)
        elif name == "completed_at":
            row.completed_microseconds = self._time(cell)
        elif name == "region":
            row.region = self._region(_text(name, cell))
        else:
            text = _text(name, cell) if name in exact else self._id(name, _text(name, cell))
            if fault := id_fault(name, text):
                raise ValueError(fault)
            setattr(row, name, text)

    def _version(self, name: str, cell: object) -> int:
        try:
            return self._versions[name].read(cell)
        except Remediable as error:
            # No rule of a season lets a version have decimals.
            raise ValueError(error.row.cause) from None

    def _time(self, cell: object) -> int:
        text = str(cell) if isinstance(cell, Decimal) else _text("completed_at", cell)
        try:
            return (parse_time(text, self.time_zone, self.date_order) - EPOCH) // _MICROSECOND
        except NoTimeZone as error:
            raise Remediable(str(error), "give --time-zone") from None
        except NoDateOrder as error:
            remedy = "give --date-order dmy or mdy" + ", and --time-zone" * (not self.time_zone)
            raise Remediable(str(error), remedy) from None

    def _group(self, grouping: str, cell: object, is_exact: bool) -> str:
        text = _text(grouping, cell)
        if not (text if is_exact else text.strip()):
            return ""
        if not is_exact:
            text = self._id(grouping, text)
        if grouping == LEAGUE:
            # Only a season can put a player in a league such as gold/17.
            text = _LEAGUE_NUMBER.sub("", text)
        if fault := value_fault(grouping, text):
            raise ValueError(fault)
        return text

    def _region(self, text: str) -> str:
        region = text if text in self.regions else text.strip()
        if region not in self.regions:
            known = ", ".join(self.regions[:10]) or "it has none"
            raise Remediable(
                f"region {quoted(text)} is not one of the season's ({known})",
                "it takes a season with that among its --regions, or --region-column ''",
            )
        return region


def _are_plain_ids(ids: Sequence[str]) -> bool:
    """True only if each is taken as it is, whatever the options."""
    joined = "".join(ids)
    return (
        joined.isprintable()
        and {"", ".", ".."}.isdisjoint(ids)
        and max(map(len, ids if joined.isascii() else map(str.encode, ids))) <= MAX_ID_BYTES
        and (" " not in joined or list(map(str.strip, ids)) == list(ids))
        and not is_any_id_rounded(ids)
    )


def _is_empty(cell: object) -> bool:
    return cell is None or not str(cell).strip()


def _metadata(cell: object) -> str:
    """Text stays as it is, spaces too. Any other JSON value becomes its JSON."""
    if cell is None:
        return ""
    text = cell if isinstance(cell, str) else _ENCODER.encode(cell).decode()
    if fault := metadata_fault(text):
        raise Remediable(fault, "--metadata-column '' leaves all metadata out")
    return text


def _text(what: str, cell: object) -> str:
    if cell is None:
        return ""
    # A JSON integer has one spelling, so nothing is lost.
    if type(cell) is str or type(cell) is int:
        return str(cell)
    raise ValueError(f"{what} {quoted(cell)} is not text")
