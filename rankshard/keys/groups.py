"""A player's groups, as their standing, their entry key and their directory record have them.

    groups     value MARK value ...    one for each grouping, less any marks at the end
    in a key   player_id MARK groups   or the id alone, if they have none

No id or value has the mark. Where a group is a prefix of bucket keys, its value is a label.
"""

from collections.abc import Sequence
from functools import reduce
from hashlib import blake2b

import numpy as np

from rankshard.kernels.records.blobs import part_lengths
from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import Keys, side_by_side

MARK = b"\2"
LABEL_BYTES = 14
# No UTF-8 has this byte, so no value passes for a digest.
_DIGEST_MARK = 0xFF


def join_groups(values: Sequence[Keys]) -> Keys:
    """From a column for each grouping."""
    joined = reduce(lambda left, right: np.strings.add(np.strings.add(left, MARK), right), values)
    return np.strings.rstrip(joined, MARK)


def split_groups(groups: Keys, count: int) -> list[Keys]:
    """Into a column for each of so many groupings."""
    if count == 1:
        return [groups]
    return [part.padded() for part in _parts(groups, (0,) * count)[:count]]


def with_groups(player_ids: Keys, groups: Keys) -> Keys:
    own = side_by_side(np.array([MARK]), groups)
    own[groups == b""] = b""
    return np.strings.add(player_ids, own)


def cut_groups(keys: Keys, id_offset: int) -> tuple[Blobs, Blobs]:
    """For keys without details: each up to the end of its id, and its groups."""
    stems, groups = _parts(keys, (id_offset,))
    return stems, groups


def labels_of(values: Keys) -> Keys:
    """A value that fits is its own label. Any other's is a digest, too wide for two to share.

    No label ends in the highest byte, so adding one to that gives a bound just after the group.
    """
    labels = values.astype(f"S{LABEL_BYTES}")
    if values.itemsize <= LABEL_BYTES:
        return labels
    long = np.flatnonzero(np.strings.str_len(values) > LABEL_BYTES)
    texts = values[long].tolist()
    digests = {text: blake2b(text, digest_size=LABEL_BYTES).digest() for text in set(texts)}
    rows = np.frombuffer(bytearray().join(map(digests.__getitem__, texts)), np.uint8)
    rows[::LABEL_BYTES] = _DIGEST_MARK
    rows[LABEL_BYTES - 1 :: LABEL_BYTES] >>= 1
    labels[long] = rows.view(labels.dtype)
    return labels


def _parts(keys: Keys, fixed: tuple[int, ...]) -> list[Blobs]:
    whole, parts = Blobs.of_keys(keys), []
    starts = whole.starts
    for lengths in part_lengths(whole, ord(MARK), fixed):
        parts.append(Blobs(whole.data, starts, lengths))
        starts = np.minimum(starts + lengths + 1, whole.starts + whole.lengths)
    return parts
