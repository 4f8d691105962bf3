"""Scores, times and durations as people write them. Nothing is rounded, and nothing is guessed.

Each function raises ValueError with a message that names the value and the fix.
"""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal

from rankshard.limits import MAX_SCORE, MIN_SCORE

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# For each decimal mark, the numbers that use it: the other mark may then part the thousands.
_NUMBERS = {
    mark: re.compile(
        rf"(?P<whole>[+-]?(?:\d+|[1-9]\d{{0,2}}(?:[{other}\s']\d{{3}})+(?!.*[eE])))"
        rf"(?:[{mark}](?P<fraction>\d*))?(?P<exponent>[eE][+-]?\d{{1,4}})?"
    )
    for mark, other in (".,", ",.")
}
_NOT_DIGIT_OR_SIGN = re.compile(r"[^\d+-]")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_UNIX_UNITS = {10: timedelta(seconds=1), 13: timedelta(milliseconds=1)}
_SPAN = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h|d)")
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3_600, "d": 86_400}


def quoted(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 40 else text[:40] + "...")


def parse_integer(what: str, text: str, decimal_mark: str = "") -> int:
    """Without a `decimal_mark`, a number must mean the same whichever it is."""
    plain = text.strip().replace("\N{MINUS SIGN}", "-")
    if not plain:
        raise ValueError(f"{what} is missing")
    readings = {
        Decimal(
            f"{_NOT_DIGIT_OR_SIGN.sub('', match['whole'])}"
            f".{match['fraction'] or 0}{match['exponent'] or ''}"
        )
        for mark in decimal_mark or _NUMBERS
        if (match := _NUMBERS[mark].fullmatch(plain))
    }
    if not readings:
        raise ValueError(f"{what} {quoted(text)} is not a number")
    if len(readings) > 1:
        low, high = (f"{reading.normalize():f}" for reading in sorted(readings))
        raise ValueError(
            f"{what} {quoted(text)} could be {low} or {high}; give --decimal-mark . or ,"
        )
    return whole_number(what, readings.pop())


def whole_number(what: str, number: Decimal) -> int:
    if not number.is_finite() or not MIN_SCORE <= number <= MAX_SCORE:
        raise ValueError(f"{what} {quoted(number)} does not fit in signed 64 bits")
    if number != number.to_integral_value():
        raise ValueError(
            f"{what} {quoted(number)} is not a whole number; multiply into a smaller unit"
        )
    return int(number)


def parse_time(text: str, zone: tzinfo | None = None) -> datetime:
    """RFC 3339 and its ISO 8601 relatives, or Unix seconds or milliseconds."""
    plain = text.strip().upper()
    if plain.isdecimal() and len(plain) in _UNIX_UNITS:
        return EPOCH + int(plain) * _UNIX_UNITS[len(plain)]
    try:
        time = datetime.fromisoformat(re.sub(" ?UTC$", "Z", plain) if _DATE.match(plain) else "")
    except ValueError:
        raise ValueError(f"time {quoted(text)} is not like 2030-01-31T18:00:00Z") from None
    if time.tzinfo is None:
        if zone is None:
            raise NoTimeZone(f"time {quoted(text)} has no zone, as in 2030-01-31T18:00:00Z")
        time = time.replace(tzinfo=zone)
        if time.utcoffset() != time.replace(fold=1).utcoffset():
            raise ValueError(f"time {quoted(text)} falls in a clock change; add its offset")
    try:
        return time.astimezone(UTC)
    except OverflowError:
        raise ValueError(f"time {quoted(text)} is out of range") from None


class NoTimeZone(ValueError):
    pass


def parse_duration(text: str) -> timedelta:
    if text == "0":
        return timedelta()
    if not text or _SPAN.sub("", text):
        raise ValueError(f"{quoted(text)} is not a duration like 30s, 5m or 1h30m")
    seconds = sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in _SPAN.findall(text))
    if seconds > (datetime.max - datetime.min).total_seconds():
        raise ValueError(f"{quoted(text)} is too long")
    return timedelta(seconds=seconds)
