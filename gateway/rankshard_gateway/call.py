"""What a handler knows of the call that it serves."""

import asyncio
from dataclasses import dataclass

from rankshard.errors import DeadlineExceeded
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

    async def pause_for(self, job: str) -> None:
        """Between two looks at a job that the leader is carrying out."""
        if self.seconds_left < tuning.JOB_POLL_SECONDS:
            raise DeadlineExceeded(f"{job} is recorded and goes on; ask again to wait for it")
        await asyncio.sleep(tuning.JOB_POLL_SECONDS)

    def renewed(self) -> "Call":
        """For the next step of a stream."""
        return Call(self.key_name, self.role, clock() + tuning.DEFAULT_CALL_SECONDS)
