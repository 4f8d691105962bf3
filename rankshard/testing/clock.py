"""The ledger's clock under test."""

import threading
import time
from datetime import UTC, datetime, timedelta

from rankshard.errors import InvalidArgument

_ORIGIN = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
# Versions are drawn from the time, and would not fit in 64 bits long after this.
_END = datetime(2200, 1, 1, tzinfo=UTC)
# Readings take the clock a little past a moment, which a test may then still name.
_CREEP = timedelta(seconds=1)


class Clock:
    """With a start it stands still, and with none it runs. Each reading is later than the last."""

    def __init__(self, start: datetime | None) -> None:
        self._runs = start is None
        self._offset = 0 if start is None else _microseconds(start)
        self._last = 0
        self._lock = threading.Lock()

    def microseconds(self) -> int:
        with self._lock:
            self._last = max(self._last + 1, self._offset + self._running_time())
            return self._last

    def now(self) -> datetime:
        return _ORIGIN + self.microseconds() * _MICROSECOND

    def move_to(self, moment: datetime) -> None:
        wanted = _microseconds(moment)
        if moment < (now := self.now()) - _CREEP:
            raise InvalidArgument(
                f"the clock is at {now.isoformat()}, and cannot go back to "
                f"{moment.isoformat()}; start the cluster earlier, with now="
            )
        self._offset = max(self._offset, wanted - self._running_time())

    def _running_time(self) -> int:
        return time.time_ns() // 1_000 if self._runs else 0


def _microseconds(moment: datetime) -> int:
    if not isinstance(moment, datetime) or moment.utcoffset() is None:
        raise InvalidArgument(f"{moment!r} is not a datetime with a time zone")
    if not _ORIGIN < moment < _END:
        raise InvalidArgument(f"the clock runs from {_ORIGIN.year} to {_END.year}, not at {moment}")
    return (moment - _ORIGIN) // _MICROSECOND
