"""What a handler knows of the call that it serves."""

import asyncio
from dataclasses import dataclass, replace

from rankshard.errors import DeadlineExceeded
from rankshard.runtime.tasks import clock
from rankshard.v1.operations_pb2 import ROLE_ADMIN, Role
from rankshard_gateway import tuning
from rankshard_gateway.fields import narrower


@dataclass(slots=True)
class Call:
    # Empty for a caller with no key.
    key_name: str
    role: Role.ValueType
    deadline: float
    # The key may use only the seasons whose ids begin so.
    seasons: str = ""

    def may_see(self, season_id: str) -> bool:
        return season_id.startswith(self.seasons)

    def may_see_series(self, series_id: str) -> bool:
        """Whether it may see every season that the series can have."""
        return self.may_see(f"{series_id}.")

    def narrowed(self, prefix: str) -> str | None:
        """How the ids begin that have this prefix and may be seen. None if there can be none."""
        return narrower(self.seasons, prefix)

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
        return replace(self, deadline=clock() + tuning.DEFAULT_CALL_SECONDS)
