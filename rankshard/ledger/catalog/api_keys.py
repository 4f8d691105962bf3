"""API keys. A secret is 256 random bits, so a plain hash of it is safe to store."""

import hashlib
import secrets

from msgspec import Struct
from msgspec.structs import replace

from rankshard.errors import AlreadyExists, FailedPrecondition, NotFound
from rankshard.ledger.catalog.records import change_catalog, from_rows, to_json
from rankshard.ledger.drivers.database import Database
from rankshard.v1.operations_pb2 import ROLE_ADMIN, Role


class ApiKey(Struct, frozen=True):
    name: str
    role: Role.ValueType
    digest: str
    created_at: int
    revoked_at: int | None = None
    # It may use only the seasons whose ids begin so.
    seasons: str = ""

    @property
    def can_make_keys(self) -> bool:
        return self.role == ROLE_ADMIN and self.revoked_at is None and not self.seasons


def secret_digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class ApiKeys:
    def __init__(self, home: Database) -> None:
        self._home = home

    async def create(
        self, name: str, role: Role.ValueType, seasons: str = ""
    ) -> tuple[ApiKey, str]:
        secret = f"rsk_{secrets.token_urlsafe(32)}"
        async with change_catalog(self._home) as change:
            if await change.transaction.fetch("key_by_name", name):
                raise AlreadyExists(f"a key has been named {name} before; choose another name")
            key = ApiKey(name, role, secret_digest(secret), change.now, seasons=seasons)
            await change.transaction.execute("store_key", name, to_json(key))
        return key, secret

    async def revoke(self, name: str) -> ApiKey:
        async with change_catalog(self._home) as change:
            keys = from_rows(ApiKey, await change.transaction.fetch("all_keys"))
            key = next((key for key in keys if key.name == name), None)
            if key is None:
                raise NotFound(f"no key is named {name}")
            if [each for each in keys if each.can_make_keys] == [key]:
                raise FailedPrecondition(f"{name} is the last admin key; create another first")
            key = replace(key, revoked_at=key.revoked_at or change.now)
            await change.transaction.execute("store_key", name, to_json(key))
        return key

    async def all(self) -> list[ApiKey]:
        return from_rows(ApiKey, await self._home.fetch("all_keys"))

    async def is_valid(self, secret: str) -> bool:
        digest = secret_digest(secret)
        return any(key.digest == digest and key.revoked_at is None for key in await self.all())
