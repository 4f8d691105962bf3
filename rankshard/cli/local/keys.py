"""The local cluster's three keys, made once and kept beside the ledger."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rankshard.cli.local.folder import write_variables
from rankshard.cli.terminal.output import warn
from rankshard.client.arguments import to_enum
from rankshard.client.target import KEY_VARIABLES, read_variables
from rankshard.errors import AlreadyExists
from rankshard.v1.operations_pb2 import Role

KEYS = {variable: role for role, variable in KEY_VARIABLES.items()}


async def ensure_keys(data: Path, dsns: Sequence[str]) -> dict[str, str]:
    """The secrets, by variable. A key that the ledger no longer accepts is replaced."""
    # Imported here, so that other commands start without NumPy and the database drivers.
    from rankshard.ledger import open_ledger

    path = data / "keys.env"
    saved = read_variables(path)
    secrets: dict[str, str] = {}
    ledger = await open_ledger(str(data), list(dsns), warn)
    try:
        for variable, role in KEYS.items():
            if variable in saved and await ledger.api_keys.is_valid(saved[variable]):
                secrets[variable] = saved[variable]
            number = 0
            while variable not in secrets:
                number += 1
                # A key's name is never reused.
                with suppress(AlreadyExists):
                    name = f"local-{role}-{number}" if number > 1 else f"local-{role}"
                    _, secrets[variable] = await ledger.api_keys.create(name, to_enum(Role, role))
    finally:
        await ledger.close()
    write_variables(path, secrets)
    return secrets
