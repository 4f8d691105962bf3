"""What a handler knows of the call that it serves."""

from dataclasses import dataclass

from rankshard.tasks import clock
from rankshard.v1.operations_pb2 import ROLE_ADMIN, Role

# For a call that names no deadline, as over HTTP.
DEFAULT_SECONDS = 30.0
# A wait ends this much early, so that the caller hears why rather than nothing.
MARGIN_SECONDS = 0.05


@dataclass(slots=True)
class Call:
    key_name: str
    role: Role.ValueType
    deadline: float

    @property
    def is_admin(self) -> bool:
        return self.role == ROLE_ADMIN

    @property
    def seconds_left(self) -> float:
        return self.deadline - MARGIN_SECONDS - clock()

    def renewed(self) -> "Call":
        """For the next step of a stream."""
        return Call(self.key_name, self.role, clock() + DEFAULT_SECONDS)
