"""Keeps an id text when a spreadsheet opens an export, in a way that an import can undo."""

import re

EXPORT_COLUMNS = ["player_id", "score", "rank", "position"]

_MARK = "'"
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH_ENDINGS = "uary|ruary|ch|il|e|y|ust|t|tember|ober|ember"
_NOT_PLAIN_TEXT = re.compile(
    # A formula (the signs in full width too), an error value, or what looks marked already.
    r"[\s=+\-@#'\uff1d\uff0b\uff0d\uff20].*"
    r"|(?:true|false)\s*"
    # A number, a date or a time: digits, with no letters but those that such values have.
    r"|(?=.*\d)(?:[\W\d]|(?<=\d)[et](?=[\d+-])|(?<=[\d ])[ap]m|(?<=\d)z"
    rf"|(?:{_MONTHS})(?:{_MONTH_ENDINGS})?)+",
    re.IGNORECASE | re.DOTALL,
)


def mark_as_text(cell: str) -> str:
    return _MARK + cell if _NOT_PLAIN_TEXT.fullmatch(cell) else cell


def unmark(cell: str) -> str:
    return cell[1:] if cell.startswith(_MARK) and _NOT_PLAIN_TEXT.fullmatch(cell, 1) else cell
