"""Times and durations as people write them. Nothing is guessed.

Each function raises ValueError with a message that names the value and the fix.
"""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

DateOrder = Literal["dmy", "mdy"]
# What to do with those around an id.
Spaces = Literal["trim", "keep"]
TextFormat = Literal["csv", "jsonl", "json", "redis-cli"]

# Seconds, or their thousandths, millionths or billionths.
_UNIX_TIME = re.compile(r"(\d{10})((?:\d{3}){0,3})(?:[.,](\d+))?", re.ASCII)
_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[A-Z]{{0,6}}\.?"
_DAY = r"(?P<day>\d\d?)(?:ST|ND|RD|TH|\.)?"
_WEEKDAY = r"(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]{0,6},? )?"
_DATES = [
    re.compile(_WEEKDAY + date + r"(?![\d/])", re.ASCII)
    for date in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)",
        rf"{_DAY}[ -]{_MONTH},?[ -](?P<year>\d{{4}})",
        rf"{_MONTH} {_DAY},? (?P<year>\d{{4}})",
    )
]
_CLOCK = re.compile(
    r"(?:,? |T| AT )(?P<hour>\d\d?)(?P<rest>(?::\d\d(?::\d\d(?:[.,]\d+)?)?)?)"
    r" ?(?P<half>[AP]M)? ?(?P<zone>(?:Z|UTC|GMT|[+-]).*)?",
    re.ASCII,
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_OFFSET = re.compile(r"Z|UTC|GMT|(?:UTC|GMT)?([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?", re.ASCII)
_SPAN = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h|d)")
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3_600, "d": 86_400}


class NoTimeZone(ValueError):
    pass


class NoDateOrder(ValueError):
    pass


def quoted(value: object, longest: int = 40) -> str:
    text = str(value)
    return repr(text if len(text) <= longest else text[:longest] + "...")


def parse_time(text: str, zone: tzinfo | None = None, order: DateOrder | None = None) -> datetime:
    """ISO 8601, Unix time, or a date and a time of day as a spreadsheet shows them."""
    plain = " ".join(text.upper().split())
    if unix := _UNIX_TIME.fullmatch(plain):
        seconds, smaller, fraction = unix.groups("")
        return EPOCH + timedelta(0, int(seconds), int(f"{(smaller + fraction)[:6]:0<6}"))
    try:
        time = _from_iso(plain) or _from_date_and_clock(plain, order)
    except NoDateOrder:
        raise NoDateOrder(
            f"time {quoted(text)} leaves the order of day and month open, unlike 2030-01-31"
        ) from None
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


def _from_iso(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if _ISO_DATE.match(text) else None
    except ValueError:
        return None


def _from_date_and_clock(text: str, order: DateOrder | None) -> datetime:
    date = next(filter(None, (each.match(text) for each in _DATES)), None)
    if not date or not (clock := _CLOCK.fullmatch(text[date.end() :] or " 0")):
        raise ValueError(text)
    hour = int(clock["hour"])
    if clock["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(text)
        hour = hour % 12 + 12 * (clock["half"] == "PM")
    year, month, day = _day_of(date.groupdict(), order)
    time = datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{hour:02}{clock['rest']}")
    return time.replace(tzinfo=_from_offset(clock["zone"])) if clock["zone"] else time


def _day_of(date: dict[str, str], order: DateOrder | None) -> tuple[int, int, int]:
    year = int(date["year"])
    if month := date.get("month"):
        return year, int(month) if month.isdecimal() else _MONTHS.index(month) + 1, int(date["day"])
    first, second, is_short = int(date["first"]), int(date["second"]), len(date["year"]) == 2
    if not order:
        # Where dates have dots, the day comes first. A short year might itself come first.
        could_swap = first != second and max(first, second) <= 12 and date["mark"] != "."
        if could_swap or is_short or (date["mark"] == "." and second > 12):
            raise NoDateOrder
        order = "mdy" if second > 12 else "dmy"
    year += 2_000 * is_short
    return (year, first, second) if order == "mdy" else (year, second, first)


def _from_offset(text: str) -> timezone:
    if not (offset := _OFFSET.fullmatch(text)):
        raise ValueError(text)
    sign, hours, minutes = offset.groups("0")
    return timezone((-1 if sign == "-" else 1) * timedelta(hours=int(hours), minutes=int(minutes)))


def parse_zone(name: str) -> tzinfo:
    try:
        return _from_offset(name.upper()) if _OFFSET.fullmatch(name.upper()) else ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError(f"{name!r} is not a time zone like UTC, +02:00 or Europe/Paris") from None


def parse_duration(text: str) -> timedelta:
    if text == "0":
        return timedelta()
    if not text or _SPAN.sub("", text):
        raise ValueError(f"{quoted(text)} is not a duration like 30s, 5m or 1h30m")
    seconds = sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in _SPAN.findall(text))
    if seconds > (datetime.max - datetime.min).total_seconds():
        raise ValueError(f"{quoted(text)} is too long")
    return timedelta(seconds=seconds)
