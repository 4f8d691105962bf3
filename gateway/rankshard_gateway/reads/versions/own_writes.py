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


def history_of(manifest: Manifest) -> tuple[int, ...]:
    """Of two manifests with the same history, one has all the commits of the other."""
    if manifest.is_final:
        return manifest.revision, manifest.as_of
    return tuple(era_of(each.nonce) for each in manifest.watermarks)


def has_reached(manifest: Manifest, write: WriteToken) -> bool:
    if manifest.is_final or write.revision:
        return manifest.revision >= write.revision
    return all(manifest.watermarks[n].position >= end for n, end in write.positions.items())


def is_same_history(manifest: Manifest, write: WriteToken) -> bool:
    """False if it is in doubt."""
    history = history_of(manifest)
    if manifest.is_final:
        return history == (write.revision, write.finalized_at)
    return all(not end or history[n] == write.eras.get(n) for n, end in write.positions.items())
