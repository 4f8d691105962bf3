"""Holds a call to its method's policy: first by its key, and then by what its request names."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

from rankshard.errors import InvalidArgument, NotFound, PermissionDenied, Unauthenticated
from rankshard.ledger.catalog.api_keys import secret_digest
from rankshard.runtime.tasks import clock
from rankshard.v1.operations_pb2 import ROLE_READ, Role
from rankshard_gateway import tuning
from rankshard_gateway.access.policy import Keyless, Policy, Reach
from rankshard_gateway.call import Call
from rankshard_gateway.cluster import Cluster

SEND_A_KEY = "send a key as 'Authorization: Bearer KEY'"


class Guard:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    async def authorize(
        self, authorization: str, policy: Policy, request: Any = None, seconds: float | None = None
    ) -> Call:
        """With no request, it checks what can be checked before that is read."""
        cluster = self._cluster
        deadline = clock() + (tuning.DEFAULT_CALL_SECONDS if seconds is None else seconds)
        if not authorization and self._needs_no_key(policy):
            return Call("", ROLE_READ, deadline)
        if not (digest := _digest_of(authorization[:200])):
            raise Unauthenticated(SEND_A_KEY)
        if digest not in cluster.catalog.api_keys:
            await cluster.look_again()
        if not (key := cluster.catalog.api_keys.get(digest)):
            raise Unauthenticated("the key is unknown or has been revoked")
        if key.role < policy.role:
            needed = Role.Name(policy.role).removeprefix("ROLE_").lower()
            raise PermissionDenied(f"this call needs the role {needed}, which key {key.name} lacks")
        call = Call(key.name, key.role, deadline, key.seasons)
        if key.seasons and not await self._stays_inside(call, policy.reach, request):
            raise PermissionDenied(
                f"key {key.name} is limited to the seasons that begin with {key.seasons!r}, "
                "and this call reaches beyond them"
            )
        return call

    def _needs_no_key(self, policy: Policy) -> bool:
        if policy.keyless is Keyless.UNDER_PUBLIC_READS:
            return self._cluster.settings.public_reads
        return policy.keyless is Keyless.ALWAYS

    async def _stays_inside(self, call: Call, reach: Reach, request: Any) -> bool:
        if reach is Reach.CLUSTER or request is None:
            return reach is not Reach.CLUSTER
        match reach:
            case Reach.SEASON:
                return await self._leads_inside(call, request.season_id)
            case Reach.SERIES:
                return call.may_see_series(request.series_id)
            case Reach.NEW_SEASON:
                return call.may_see(request.season.season_id)
            case Reach.NEW_SERIES:
                return call.may_see_series(request.series.series_id)
            case Reach.LIST:
                season, series = (getattr(request, name, "") for name in ("season_id", "series_id"))
                if series and not call.may_see_series(series):
                    return False
                return not season or await self._leads_inside(call, season)

    async def _leads_inside(self, call: Call, name: str) -> bool:
        """A name may stand for a series or for one of its seasons, whose ids go on differently."""
        if call.may_see(name.removesuffix("previous")):
            return True
        if not call.may_see_series(name):
            return False
        if not self._cluster.is_series(name):
            with suppress(NotFound, InvalidArgument):
                return call.may_see((await self._cluster.season(name)).season_id)
        # The catalog has been read again by now, if the name was not in it.
        return self._cluster.is_series(name)


@lru_cache(maxsize=1_000)
def _digest_of(authorization: str) -> str:
    scheme, _, secret = authorization.partition(" ")
    return secret_digest(secret.strip()) if scheme.lower() == "bearer" and secret else ""
