"""What a test holds: a cluster on a thread of its own, its clients and its clock."""

import atexit
from contextlib import ExitStack
from datetime import datetime, timedelta
from typing import ClassVar, Self

from rankshard.client.arguments import RoleName
from rankshard.client.asynchronous import AsyncClient
from rankshard.client.blocking import Client
from rankshard.client.target import KEY_VARIABLES
from rankshard.errors import FailedPrecondition, InvalidArgument
from rankshard.testing.clock import Clock

_UNITS = "weeks", "days", "hours", "minutes", "seconds", "milliseconds", "microseconds"


class Cluster:
    """An empty cluster, which runs from here until it is closed.

    Every call sees all the writes that were answered before it. Given `now`, its clock begins there
    and stands still until it is moved. Otherwise it runs with this machine's.
    """

    # Of all that are open in this process.
    addresses: ClassVar[set[str]] = set()

    def __init__(self, now: datetime | None = None) -> None:
        # Here, since pytest loads this module for every run, and the servers take long to import.
        from rankshard.testing.inside.host import running

        self._clock = Clock(now)
        self._cleanup = ExitStack()
        self._host = self._cleanup.enter_context(running(self._clock))
        self.address = self._host.address
        self.http_url = self._host.http_url
        self.addresses.add(self.address)
        self._cleanup.callback(self.addresses.discard, self.address)
        # Any later, and its thread would be gone.
        atexit.register(self.close)
        self._cleanup.callback(atexit.unregister, self.close)
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Also closes each `client()`. Nothing is kept."""
        self._is_closed = True
        self._cleanup.close()

    def key(self, role: RoleName = "admin") -> str:
        if role not in self._host.keys:
            raise InvalidArgument(f"role {role!r} is not one of {', '.join(self._host.keys)}")
        return self._host.keys[role]

    @property
    def variables(self) -> dict[str, str]:
        """With these in its environment, a `Client()` or a command uses this cluster."""
        return {
            "RANKSHARD_ADDRESS": self.address,
            "RANKSHARD_HTTP": self.http_url,
            **{variable: self._host.keys[role] for role, variable in KEY_VARIABLES.items()},
            "RANKSHARD_TLS": "false",
            "RANKSHARD_CA": "",
        }

    def client(self, role: RoleName = "admin") -> Client:
        self._check_open()
        return self._cleanup.enter_context(Client(self.address, self.key(role), tls=False))

    def async_client(self, role: RoleName = "admin") -> AsyncClient:
        """Close it yourself, on the loop that uses it."""
        self._check_open()
        return AsyncClient(self.address, self.key(role), tls=False)

    def now(self) -> datetime:
        """The cluster's time, in UTC. Each reading is a little later than the last."""
        return self._clock.now()

    def advance(self, span: timedelta | None = None, **units: float) -> None:
        """`move_to` so much later, given as a timedelta or as its arguments."""
        if not isinstance(span, timedelta | None):
            raise InvalidArgument(f"{span!r} is not a timedelta; name its unit, as in days=1")
        if unknown := units.keys() - _UNITS:
            raise InvalidArgument(
                f"{unknown.pop()} is not one of {', '.join(_UNITS)}; for a date, use move_to"
            )
        self.move_to(self.now() + (span or timedelta()) + timedelta(**units))

    def move_to(self, moment: datetime) -> None:
        """Returns once every season that is due by then has been made, closed or deleted."""
        self._check_open()
        self._host.move_to(moment)

    def _check_open(self) -> None:
        if self._is_closed:
            raise FailedPrecondition("the cluster is closed")
