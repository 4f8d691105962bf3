"""What a handler knows of the call that it serves."""

from dataclasses import dataclass

from rankshard.runtime.tasks import clock
from rankshard.v1.operations_pb2 import ROLE_ADMIN, Role
from rankshard_gateway import tuning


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
        return self.deadline - tuning.DEADLINE_MARGIN_SECONDS - clock()

    def renewed(self) -> "Call":
        """For the next step of a stream."""
        return Call(self.key_name, self.role, clock() + tuning.DEFAULT_CALL_SECONDS)
