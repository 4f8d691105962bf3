"""Scores as people write them. None passes through a double, and none is rounded unasked."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, ROUND_HALF_UP, Context, Decimal
from functools import cached_property
from typing import NamedTuple

from rankshard.cli.transfer.rows import FormatNeeded, Remediable
from rankshard.cli.transfer.spreadsheet import check_not_rounded
from rankshard.cli.values import quoted
from rankshard.errors import InvalidArgument
from rankshard.limits import MAX_SCORE, MIN_SCORE
from rankshard.score_formats import FORMATS, WHOLE, ScoreFormat

MOST_DECIMALS = max(each.decimals for each in FORMATS.values())

_EXACT = Context(MAX_PREC, ROUND_HALF_UP, MIN_EMIN, MAX_EMAX)
_OTHER_MARK = {".": ",", ",": "."}
# For each decimal mark, the numbers that use it: the other mark may then part the thousands.
_NUMBERS = {
    mark: re.compile(
        rf"(?P<whole>[+-]?(?:\d+|[1-9]\d{{0,2}}(?:[{other}\s'\u2019]\d{{3}})+(?!.*[eE])"
        rf"|(?=[{mark}]\d)))(?:[{mark}](?P<fraction>\d*))?(?P<exponent>[eE][+-]?\d{{1,4}})?"
    )
    for mark, other in _OTHER_MARK.items()
}
_FRACTION = r"(?:(?P<mark>[.,])(?P<fraction>\d+))?"
_TIMES = [
    re.compile(rf"(?P<sign>[+-]?){time}", re.ASCII | re.IGNORECASE)
    for time in (
        rf"(?:(?P<h>\d{{1,20}}):(?=[0-5]\d:))?(?P<m>\d{{1,20}}):(?P<s>[0-5]\d){_FRACTION}",
        r"(?P<h>)(?P<m>\d{1,20})'(?P<s>[0-5]\d)(?:(?P<mark>[.,\"])(?P<fraction>\d+))?\"?",
        r"(?:PT)?(?=\d)(?:(?P<h>\d{1,20}) ?h ?)?(?:(?P<m>\d{1,20}) ?m(?:in)? ?)?"
        rf"(?:(?P<s>\d{{1,20}}){_FRACTION} ?s)?",
    )
]
# The minus sign, and signs and digits in full width.
_TO_ASCII = {0x2212: "-", **{0xFEE0 + ord(each): each for each in "+,-.0123456789:"}}
_MEANT_AS_NUMBER = re.compile(r"\W*\d")
_NOT_DIGIT_OR_SIGN = re.compile(r"[^\d+-]")


class _Readings(NamedTuple):
    """What a text means under each decimal mark that can read it."""

    by_mark: dict[str, Decimal]
    is_time: bool = False

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.by_mark.values())) > 1


@dataclass(frozen=True)
class NumberReader:
    """Reads one column, as counts of its format's smallest unit."""

    what: str
    form: ScoreFormat = WHOLE
    # Without one, a number must mean the same whichever it is.
    mark: str = ""
    is_mark_assumed: bool = False
    # That of the file's times. Beside 1:29.179, 59.179 is no 16 hours, whatever `mark` is.
    clock_mark: str = ""
    rounds: bool = False
    allows_rounded: bool = False
    is_tiebreak: bool = False
    # Elsewhere a time with a plus is a gap to the winner.
    is_added: bool = False

    @cached_property
    def _is_whole(self) -> bool:
        return self.form.is_whole

    def having_seen(self, cells: Iterable[str], marks: set[str]) -> "NumberReader":
        """Takes the column's first cells, and the marks that the file's first numbers prove."""
        if self.mark or len(marks) > 1:
            return self
        if not marks:
            # 7.587 is how the season itself writes a score.
            return (
                replace(self, mark=".", is_mark_assumed=True) if self.form.decimals >= 3 else self
            )
        if self.form.is_whole and not any(_readings(cell).is_ambiguous for cell in cells):
            return self
        return replace(self, mark=min(marks))

    def read(self, cell: object) -> int:
        """Takes text, or a JSON value."""
        if type(cell) is str:
            return self._read_text(cell)
        if type(cell) is int:
            return self._count(Decimal(cell), cell)
        if isinstance(cell, Decimal):
            if not self.allows_rounded:
                # How the exponent was signed is lost, so only its size can tell.
                check_not_rounded(self.what, str(cell).replace("+", ""), is_id=False)
            return self._count(cell, cell)
        if cell is None:
            raise ValueError(f"{self.what} is missing")
        raise ValueError(f"{self.what} {quoted(cell)} is not a number")

    def _read_text(self, text: str) -> int:
        # The usual spellings come first, since they are several times quicker to read.
        try:
            if not self._is_whole:
                if self.mark == "." and text[:1] != "+":
                    return self.form.parse(text)
            elif MIN_SCORE <= (count := int(text)) <= MAX_SCORE:
                return count
        except (ValueError, InvalidArgument):
            pass
        if not text.strip():
            raise ValueError(f"{self.what} is missing")
        readings = _readings(text)
        number = self._choose(readings, text)
        if self.form.is_time and not self.is_added and text.lstrip().startswith("+"):
            raise Remediable(
                f"{self.what} {quoted(text)} seems to be a gap to another time",
                "use a column of full times",
            )
        if readings.is_time and not self.form.is_time:
            raise Remediable(
                f"{self.what} {quoted(text)} is a time", self._needs(number, is_time=True)
            )
        count = self._count(number, text)
        if not self.allows_rounded:
            check_not_rounded(self.what, text, is_id=False)
        return count

    def _choose(self, readings: _Readings, text: str) -> Decimal:
        by_mark, named = readings.by_mark, f"{self.what} {quoted(text)}"
        if not by_mark:
            fault = f"{named} is not {'a time' if self.form.is_time else 'a number'}"
            if not _MEANT_AS_NUMBER.match(text):
                raise ValueError(fault)
            like = self.form.write(89_179 * 10**self.form.decimals // 1_000)
            raise Remediable(fault, f"write each {self.what} like {like}, with nothing after it")
        if self.clock_mark in by_mark and self.clock_mark in text:
            return by_mark[self.clock_mark]
        if readings.is_ambiguous and (not self.mark or (self.is_mark_assumed and "," in text)):
            low, high = (f"{each.normalize():f}" for each in sorted(by_mark.values(), key=abs))
            mark = "," if "," in text else "."
            remedy = f"give --decimal-mark {_OTHER_MARK[mark]} for thousands, "
            remedy += f"or --decimal-mark {mark} for decimals"
            if self.form.decimals < 3 and not self.rounds:
                kind = "time3" if self.form.is_time else "decimal3"
                remedy += f", which need {'the format' if self.is_tiebreak else '--score-format'}"
                remedy += f" {kind}"
            raise Remediable(f"{named} could be {low} or {high}", remedy)
        if not self.mark or readings.is_time:
            return next(iter(by_mark.values()))
        if self.mark not in by_mark:
            raise Remediable(
                f"{named} is not a number if the decimal mark is {self.mark!r}",
                f"give --decimal-mark {_OTHER_MARK[self.mark]} if all are written so",
            )
        return by_mark[self.mark]

    def _count(self, number: Decimal, written: object) -> int:
        if number.is_finite() and MIN_SCORE - 1 < number < MAX_SCORE + 1:
            nearest = _rounded(number, self.form.decimals)
            if nearest != number and not self.rounds:
                fault = f"has more decimals than {self.form.name} takes"
                fault = "is not a whole number" if self.form.is_whole else fault
                needs = self._needs(number, is_time=self.form.is_time)
                raise Remediable(f"{self.what} {quoted(written)} {fault}", needs)
            with suppress(InvalidArgument):
                return self.form.parse(f"{nearest:f}")
        raise ValueError(f"{self.what} {quoted(written)} does not fit in signed 64 bits")

    def _needs(self, number: Decimal, *, is_time: bool) -> FormatNeeded:
        enough = (n for n in range(MOST_DECIMALS + 1) if _rounded(number, n) == number)
        # Rules never change, and the next file may have digits where this one has zeros.
        most = max(each.decimals for each in FORMATS.values() if each.is_time == is_time)
        written = min(-int(number.as_tuple().exponent), most)
        return FormatNeeded(
            self.what if self.is_tiebreak else None,
            max(self.form.decimals, written, next(enough, MOST_DECIMALS + 1)),
            is_time,
            can_round=is_time == self.form.is_time,
        )


def proven_marks(cells: Iterable[str], *, by_clock: bool = False) -> set[str]:
    """The decimal marks of those numbers that only one can read, such as 7,2 and 1,234,567.

    Or else those of the times such as 1:29.179.
    """
    readings = (_readings(cell) for cell in cells if not cell.isdecimal())
    return {
        min(by_mark) for by_mark, is_time in readings if len(by_mark) == 1 and is_time == by_clock
    }


def _rounded(number: Decimal, decimals: int) -> Decimal:
    return number.quantize(Decimal(1).scaleb(-decimals), context=_EXACT)


def _readings(text: str) -> _Readings:
    plain = text.strip().translate(_TO_ASCII)
    numbers = {
        mark: Decimal(
            f"{_NOT_DIGIT_OR_SIGN.sub('', match['whole'])}"
            f".{match['fraction'] or ''}{match['exponent'] or ''}"
        )
        for mark, pattern in _NUMBERS.items()
        if (match := pattern.fullmatch(plain))
    }
    if numbers or not (time := next(filter(None, (t.fullmatch(plain) for t in _TIMES)), None)):
        return _Readings(numbers)
    seconds = 3_600 * int(time["h"] or 0) + 60 * int(time["m"] or 0) + int(time["s"] or 0)
    number = Decimal(f"{time['sign']}{seconds}.{time['fraction'] or ''}")
    marks = [time["mark"]] if time["mark"] in _OTHER_MARK else _OTHER_MARK
    return _Readings(dict.fromkeys(marks, number), is_time=True)
