"""Whether a version has the write that a token names.

Positions alone cannot say, since a restored ledger hands them out again. Within an era they can,
and across eras the ledger is asked.
"""

from rankshard.model.manifest import Manifest
from rankshard.model.season import era_of
from rankshard_gateway.tokens import WriteToken


def last_write_in(manifest: Manifest) -> WriteToken:
    if manifest.is_final:
        return WriteToken(manifest.season_uid, {}, manifest.revision, {}, manifest.as_of)
    positions = {number: watermark.position for number, watermark in enumerate(manifest.watermarks)}
    eras = {number: era_of(watermark.nonce) for number, watermark in enumerate(manifest.watermarks)}
    return WriteToken(manifest.season_uid, positions, 0, eras)


def has_reached(shown: WriteToken, write: WriteToken) -> bool:
    if shown.revision or write.revision:
        return shown.revision >= write.revision
    return all(shown.positions[number] >= end for number, end in write.positions.items())


def is_same_history(shown: WriteToken, write: WriteToken) -> bool:
    """False if it is in doubt."""
    if shown.revision:
        return (shown.revision, shown.finalized_at) == (write.revision, write.finalized_at)
    return all(
        not end or shown.eras[number] == write.eras.get(number)
        for number, end in write.positions.items()
    )
