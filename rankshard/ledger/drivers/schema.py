"""Creates or migrates each database, and checks that it is the one that the ledger expects."""

import secrets
from collections.abc import Sequence

from rankshard.errors import FailedPrecondition
from rankshard.ledger.drivers.database import Database
from rankshard.ledger.drivers.statements import migrations
from rankshard.model.season import ERA_BITS


async def prepare(databases: Sequence[Database]) -> None:
    ledger_id, digest_key = 0, b""
    for number, database in enumerate(databases):
        ledger_id, digest_key = await _prepare(database, number, ledger_id, digest_key)


async def _prepare(
    database: Database, number: int, ledger_id: int, digest_key: bytes
) -> tuple[int, bytes]:
    """Takes the first database's id and key, and returns this one's."""
    scripts = migrations(database.dialect)
    async with database.write_schema() as transaction:
        [(has_meta,)] = await transaction.fetch("lock_schema")
        if not has_meta:
            await transaction.run_script(scripts[0])
            await transaction.execute(
                "insert_meta", 1, ledger_id or secrets.randbits(62) + 1, number
            )
        [(format_version, found_id, found_number)] = await transaction.fetch("read_meta")
        name = f"ledger database {number + 1}"
        if format_version > len(scripts):
            raise FailedPrecondition(
                f"{name} has format {format_version}, and this release knows only up to "
                f"{len(scripts)}: upgrade rankshard"
            )
        if found_number != number:
            raise FailedPrecondition(
                f"{name} was created as number {found_number + 1}: list them in their first order"
            )
        if ledger_id not in (0, found_id):
            raise FailedPrecondition(f"{name} belongs to another cluster's ledger")
        for script in scripts[format_version:]:
            await transaction.fetch("lock_meta")
            await transaction.run_script(script)
            await transaction.execute("set_format_version", len(scripts))
        [(found_key, _)] = await transaction.fetch("read_digest_key")
        if (digest_key := digest_key or found_key or secrets.token_bytes(32)) != found_key:
            await transaction.execute("set_digest_key", digest_key)
        # PostgreSQL can tell by itself that it may have been restored.
        if database.dialect == "sqlite":
            await transaction.execute("begin_era", secrets.randbits(ERA_BITS))
    return found_id, digest_key
