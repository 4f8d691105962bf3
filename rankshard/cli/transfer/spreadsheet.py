"""What spreadsheets do to ids and long numbers: how an export averts it, and an import sees it."""

import re
from collections.abc import Sequence

from rankshard.cli.transfer.rows import Remediable
from rankshard.cli.values import quoted
from rankshard.limits import MAX_GROUPINGS, MAX_TIEBREAKS

# What may follow `rank` and `position` in an export.
_OTHER_EXPORT_COLUMNS = {
    *("group", "completed_at", "region", "erased"),
    *("tier", "metadata", "event_id", "achieved_at"),
}
# With one for leagues.
_MOST_NAMED_COLUMNS = MAX_TIEBREAKS + MAX_GROUPINGS + 1

# From 12 digits, a spreadsheet shortens a number unasked.
_LONG_EXPONENT = 11
_SHORTENED = re.compile(r"[+-]?\d(?:[.,](?P<fraction>\d+))?[eE](?P<sign>\+?)(?P<exponent>\d{1,3})")
_SHORTENED_LINE = re.compile(rf"\n{_SHORTENED.pattern}$", re.MULTILINE)
_MARK = "'"
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH_ENDINGS = "uary|ruary|ch|il|e|y|ust|t|tember|ober|ember"
_NOT_PLAIN_TEXT = re.compile(
    # A formula (the signs in full width too), an error value, or what looks marked already.
    r"[\s=+\-@#'\uff1d\uff0b\uff0d\uff20].*"
    r"|true|false|.*\s"
    # A number, a date or a time: digits, with no letters but those that such values have.
    r"|(?=.*\d)(?:[\W\d]|(?<=\d)[et](?=[\d+-])|(?<=[\d ])[ap]m|(?<=\d)z"
    rf"|(?:{_MONTHS})(?:{_MONTH_ENDINGS})?)+",
    re.IGNORECASE | re.DOTALL,
)


def mark_as_text(cell: str) -> str:
    return _MARK + cell if _NOT_PLAIN_TEXT.fullmatch(cell) else cell


def unmark(cell: str) -> str:
    return cell[1:] if cell.startswith(_MARK) and _NOT_PLAIN_TEXT.fullmatch(cell, 1) else cell


def is_any_marked(cells: Sequence[str]) -> bool:
    return _MARK in "".join(cells) and any(unmark(cell) != cell for cell in cells)


def is_export(names: Sequence[str]) -> bool:
    """Between `score` and `rank` are tie-breaks and groupings, which may have any name."""
    return list(names[:2]) == ["player_id", "score"] and any(
        list(names[at : at + 2]) == ["rank", "position"]
        and _OTHER_EXPORT_COLUMNS.issuperset(names[at + 2 :])
        for at in range(2, 3 + _MOST_NAMED_COLUMNS)
    )


def check_not_rounded(what: str, cell: str, *, is_id: bool) -> None:
    if is_rounded(cell, is_id=is_id):
        raise Remediable(
            f"{what} {quoted(cell)} seems to have been rounded by a spreadsheet",
            "save the original with that column as text, or give --allow-rounded",
        )


def is_rounded(cell: str, *, is_id: bool) -> bool:
    """Whether it is a number whose last digits a program seems to have dropped, as in 1.23E+08.

    People write 1.2e3 for a round number, and hexadecimal ids may look like 1e30.
    """
    if not (number := _SHORTENED.fullmatch(cell.strip())):
        return False
    if is_id:
        return bool(number["sign"] or number["fraction"])
    decimals, exponent = len(number["fraction"] or ""), int(number["exponent"])
    is_from_program = exponent >= _LONG_EXPONENT or (bool(number["sign"]) and decimals > 1)
    return decimals < exponent and is_from_program


def is_any_id_rounded(ids: Sequence[str]) -> bool:
    """For ids with no newline, and no spaces around them."""
    numbers = _SHORTENED_LINE.finditer("\n" + "\n".join(ids))
    return any(is_rounded(number[0], is_id=True) for number in numbers)
