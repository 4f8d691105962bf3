"""One player's entry on each of many boards, in two hops for them all. It does no I/O itself.

A reader works in columns of players, and its NumPy calls would cost more than all the rest here. So
each board's queries are made of plain bytes, and only the answers are put in columns, of boards.
"""

from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from rankshard.internal.v2.cluster_pb2 import Query
from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import Keys, from_texts
from rankshard.keys.details import split_details
from rankshard.keys.formats import GLOBAL_VIEW, KeyFormat, player_hashes
from rankshard.model.manifest import Piece
from rankshard.model.ranking import Rows, has_ties
from rankshard.read.pieces import Ask, window_weight
from rankshard.read.queries import Question
from rankshard.read.reader import BoardReader
from rankshard.read.wire import Answer, get_ints
from rankshard.runtime.tasks import all_of

_LOW = attrgetter("low")


class OnBoards(NamedTuple):
    # For each row, the index of its board.
    boards: list[int]
    # Of the whole board, with any groups.
    rows: Rows


async def find_player(readers: Sequence[BoardReader], player_id: str, ask: Ask) -> OnBoards | None:
    """The boards have one key format. Those that lack the player are left out."""
    key_format, column = readers[0].manifest.rules.key_format, from_texts([player_id])
    records = await ask([_directory_question(reader, column) for reader in readers])
    if not (boards := [number for number, record in enumerate(records) if record.column[0]]):
        return None
    centres = _centres(key_format, [records[number] for number in boards], column)
    weight, questions, offsets = window_weight(0, key_format.has_details), [], []
    for number, centre in zip(boards, centres.tolist(), strict=True):
        buckets, query = readers[number].manifest.buckets, Query()
        query.windows.centres.width, query.windows.centres.data = len(centre), centre
        own = _piece_with(buckets, centre)
        questions.append((buckets[own], query, weight))
        offsets.append(sum(each.count for each in buckets[:own]))
    windows = await ask(questions)

    first, before, _, better = get_ints(b"".join([one.column for one in windows])).reshape(-1, 4).T
    starts, details, groups = np.array(offsets), None, None
    if key_format.has_details:
        whole = Blobs.of([one.ragged.tobytes() for one in windows if one.ragged])
        _, details = split_details(whole, key_format.in_buckets.head_bytes)
    if key_format.group_views:
        groups = np.concatenate([records[number].keys for number in boards])
    ranks, positions = starts + better + 1, starts + first + before + 1

    # A bucket cannot tell these ranks alone, and a reader keeps what it learns of the others.
    is_unsure = (starts > 0) & (key_format.is_dense | (has_ties(key_format) & (better == 0)))
    if len(unsure := np.flatnonzero(is_unsure)):
        own_reads = (readers[boards[row]].windows(GLOBAL_VIEW, column, 0) for row in unsure)
        ranks[unsure] = [each.rows.ranks[0] for each in await all_of(*own_reads)]
    return OnBoards(boards, Rows(centres, ranks, positions, details, groups=groups))


def _directory_question(reader: BoardReader, player_id: Keys) -> Question:
    manifest, query = reader.manifest, Query()
    probe = player_hashes(player_id, manifest.season_uid).tobytes() + player_id.item()
    query.find.width, query.find.data = len(probe), probe
    return manifest.directory[_piece_with(manifest.directory, probe)], query, 1


def _piece_with(pieces: Sequence[Piece], key: bytes) -> int:
    return bisect_right(pieces, key, 1, key=_LOW) - 1


def _centres(key_format: KeyFormat, records: Sequence[Answer], player_id: Keys) -> Keys:
    """The player's bucket keys, without details."""
    own, end = player_id.item(), 1 + key_format.head_bytes
    entries = np.array([record.column[1:end] + own for record in records])
    return key_format.behind(key_format.in_buckets.prefixes(GLOBAL_VIEW), entries)
