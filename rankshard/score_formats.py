"""How a score is written. Its number is a count of the format's smallest unit."""

import re
from dataclasses import dataclass

from rankshard.errors import InvalidArgument
from rankshard.limits import MAX_SCORE, MIN_SCORE

# The lengths bound the work. A number with more digits fits no format.
_WRITTEN = re.compile(
    r"(?P<sign>[-+]?)(?=\.?\d)(?P<first>\d{0,40})(?P<sixties>(?::[0-5]\d){0,2})"
    r"(?:\.(?P<fraction>\d{0,400}))?",
    re.ASCII,
)


@dataclass(frozen=True, slots=True)
class ScoreFormat:
    name: str
    decimals: int
    is_time: bool

    @property
    def is_whole(self) -> bool:
        return not self.decimals and not self.is_time

    def parse(self, text: str, what: str = "score") -> int:
        """Exactly, or else InvalidArgument. Zeros may follow the format's last decimal."""
        written = _WRITTEN.fullmatch(text)
        if not written or (written["sixties"] and not self.is_time):
            kind = "a time" if self.is_time else "a number"
            example = self.write(89 * 10**self.decimals + 179_000_000 // 10 ** (9 - self.decimals))
            raise InvalidArgument(f"{what} {text[:40]!r} is not {kind} such as {example}")
        sign, first, sixties, fraction = written.groups("")
        if fraction[self.decimals :].strip("0"):
            raise InvalidArgument(
                f"{what} {text[:40]!r} has more decimals than the format {self.name} takes"
            )
        units = int(first or 0)
        for part in sixties.split(":")[1:]:
            units = 60 * units + int(part)
        value = int(f"{sign}{units}{fraction[: self.decimals]:0<{self.decimals}}")
        if not MIN_SCORE <= value <= MAX_SCORE:
            raise InvalidArgument(f"{what} {text[:40]!r} does not fit in signed 64 bits")
        return value

    def write(self, value: int) -> str:
        units, rest = divmod(abs(value), 10**self.decimals)
        text = str(units)
        if self.is_time:
            hours, minutes, seconds = units // 3_600, units // 60 % 60, units % 60
            text = f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
        return "-" * (value < 0) + text + (f".{rest:0{self.decimals}}" if self.decimals else "")


WHOLE = ScoreFormat("whole", 0, is_time=False)
FORMATS = {
    each.name: each
    for each in (
        WHOLE,
        *(ScoreFormat(f"decimal{n}", n, is_time=False) for n in range(1, 10)),
        *(ScoreFormat(f"time{n or ''}", n, is_time=True) for n in range(7)),
    )
}


def format_named(name: str, what: str = "score_format") -> ScoreFormat:
    """With no name, it is `whole`."""
    if found := FORMATS.get(name or WHOLE.name):
        return found
    raise InvalidArgument(
        f"{what} {name[:40]!r} is none of whole, decimal1 to decimal9, time, and time1 to time6"
    )
