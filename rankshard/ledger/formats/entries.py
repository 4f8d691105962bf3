"""A player's list of events. An entry is a digest of the event's id, and a pointer to the event.

The row has the latest entries. Earlier ones spill, twice over: into pages in time order, for
history, and into chunks by digest, so that a retry is found in one read however many there are.
"""

import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from rankshard.kernels.hashing import hashes
from rankshard.keys.columns import Flags, Ints, Keys

DIGEST_BYTES = 4
ENTRY_BYTES = 10
# How many entries a chunk has, on average. Stored chunks depend on it.
CHUNK_ENTRIES = 64
_ENTRY = np.dtype([("digest", "<u4"), ("low", "<u2"), ("high", "<u4")])
_DIGEST_ALONE = struct.Struct("<I6x")

Digests = NDArray[np.uint32]


def digests_of(event_ids: Keys, are_actions: Flags | bool = False) -> Digests:
    """The lowest bit tells an admin's action from a score event."""
    return ((hashes(event_ids) >> 33 << 1).astype(np.uint32) | are_actions).astype(np.uint32)


def to_entries(digests: Digests, pointers: Ints) -> bytes:
    entries = np.empty(len(digests), _ENTRY)
    entries["digest"], entries["low"], entries["high"] = digests, pointers & 0xFFFF, pointers >> 16
    return entries.tobytes()


def split(entries: bytes, count: int = 1) -> list[bytes]:
    size = count * ENTRY_BYTES
    return [entries[at : at + size] for at in range(0, len(entries), size)]


def pointers_in(entries: bytes) -> list[int]:
    return [int.from_bytes(entry[DIGEST_BYTES:], "little") for entry in split(entries)]


def pointers_with(entries: bytes, digest: int) -> list[int]:
    wanted = digest.to_bytes(DIGEST_BYTES, "little")
    if wanted not in entries:
        return []
    return pointers_in(b"".join(entry for entry in split(entries) if entry.startswith(wanted)))


def only_actions(entries: bytes, but_from: int | None = None) -> bytes:
    """And any entry from that pointer on."""
    if but_from is None and not any(byte & 1 for byte in entries[::ENTRY_BYTES]):
        return b""
    pairs = zip(split(entries), pointers_in(entries), strict=True)
    return b"".join(one for one, pointer in pairs if one[0] & 1 or pointer >= (but_from or 2**63))


def without_digests(entries: bytes) -> bytes:
    blank = np.frombuffer(entries, _ENTRY).copy()
    blank["digest"] &= 1
    return blank.tobytes()


def page_number(page: bytes) -> int:
    """The pointer of its last entry, as it was written."""
    return pointers_in(page[-ENTRY_BYTES:])[0]


def chunk_numbers(digests: Digests, spilled: Ints) -> Ints:
    """Which of their player's chunks has each digest. They count down from -1.

    This is linear hashing: each new chunk takes half of one old chunk, and no other entry moves.
    """
    count = np.maximum(spilled // CHUNK_ENTRIES, 1)
    above = np.int64(1) << np.frexp(count)[1]
    place = (digests >> 1) & (above - 1)
    numbers: Ints = ~np.where(place < count, place, place - above // 2)
    return numbers


def chunks_touched(spilled: int, entries: bytes) -> set[int]:
    """Those that change when these entries spill too."""
    after = spilled + len(entries) // ENTRY_BYTES
    return _split_chunks(spilled, after).union(_chunks_of(_hashes(entries), spilled))


def grown_chunks(chunks: Mapping[int, bytes], spilled: int, entries: bytes) -> dict[int, bytes]:
    """Takes the chunks that are touched, and returns all that change."""
    after = spilled + len(entries) // ENTRY_BYTES
    emptied = _split_chunks(spilled, after) & chunks.keys()
    moving = b"".join([*(chunks[number] for number in sorted(emptied)), entries])
    added = _grouped(_chunks_of(_hashes(moving), after), split(moving))
    kept = {number: b"" if number in emptied else old for number, old in chunks.items()}
    return {number: kept.get(number, b"") + added.get(number, b"") for number in {*added, *emptied}}


def _chunks_of(hashed: Iterable[int], spilled: int) -> list[int]:
    """`chunk_numbers` for one player, for whom NumPy would take longer to start than to work."""
    count = max(spilled // CHUNK_ENTRIES, 1)
    above = 1 << count.bit_length()
    return [~(at if (at := each % above) < count else at - above // 2) for each in hashed]


def _split_chunks(spilled: int, after: int) -> set[int]:
    new_places = range(max(spilled // CHUNK_ENTRIES, 1), after // CHUNK_ENTRIES)
    return set(_chunks_of(new_places, spilled))


def _hashes(entries: bytes) -> list[int]:
    return [digest >> 1 for (digest,) in _DIGEST_ALONE.iter_unpack(entries)]


def _grouped(numbers: Iterable[int], entries: Iterable[bytes]) -> dict[int, bytes]:
    groups = defaultdict(list)
    for number, entry in zip(numbers, entries, strict=True):
        groups[number].append(entry)
    return {number: b"".join(own) for number, own in groups.items()}
