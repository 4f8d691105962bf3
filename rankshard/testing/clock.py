"""The ledger's clock under test."""

from datetime import UTC, datetime, timedelta
from itertools import count

from rankshard.errors import InvalidArgument

_ORIGIN = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
# Well inside what the calendar and the API's times can hold.
_END = datetime(9000, 1, 1, tzinfo=UTC)


class Clock:
    """It stands still, but for a microsecond at each reading, so that later things are later."""

    def __init__(self, start: datetime) -> None:
        self.set_at = _checked(start)
        self._readings = count((self.set_at - _ORIGIN) // _MICROSECOND)

    def microseconds(self) -> int:
        return next(self._readings)

    def now(self) -> datetime:
        return _ORIGIN + self.microseconds() * _MICROSECOND

    def move_to(self, moment: datetime) -> None:
        if (moment := _checked(moment)) < self.set_at:
            raise InvalidArgument(
                f"the clock is at {self.set_at.isoformat()}, and cannot go back to "
                f"{moment.isoformat()}; start the cluster earlier, with now="
            )
        self.set_at = moment
        self._readings = count(max((moment - _ORIGIN) // _MICROSECOND, self.microseconds()))


def _checked(moment: datetime) -> datetime:
    if not isinstance(moment, datetime) or moment.utcoffset() is None:
        raise InvalidArgument(f"{moment!r} is not a datetime with a time zone")
    if not _ORIGIN < moment < _END:
        raise InvalidArgument(f"the clock runs from {_ORIGIN.year} to {_END.year}, not at {moment}")
    return moment.astimezone(UTC)
