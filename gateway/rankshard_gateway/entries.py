"""Player ids into columns, and rows into the API's entries. No I/O."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rankshard.columns import NO_KEYS, Keys, from_texts, to_texts
from rankshard.keys import KeyFormat
from rankshard.limits import MAX_ID_BYTES, check_player_id
from rankshard.reader import Rows


def id_column(player_ids: Sequence[str]) -> Keys:
    """Refuses an id that no player can have: with a NUL at its end it would pass for another."""
    texts = player_ids[:]
    if not texts:
        return NO_KEYS
    joined = "".join(texts)
    if joined.isascii() and len(joined) <= MAX_ID_BYTES * len(texts):
        data, lengths = joined.encode(), set(map(len, texts))
        codes = np.frombuffer(data, np.uint8)
        # Longer than "..", and all printable.
        if (
            min(lengths) > 2
            and max(lengths) <= MAX_ID_BYTES
            and codes.min() > 31
            and codes.max() < 127
        ):
            width = f"S{max(lengths)}"
            return np.frombuffer(data, width) if len(lengths) == 1 else np.array(texts, width)
    for text in texts:
        check_player_id(text)
    return from_texts(texts)


def add_entries(entries: Any, key_format: KeyFormat, rows: Rows) -> None:
    columns = zip(
        to_texts(key_format.player_ids(rows.keys)),
        key_format.scores(rows.keys).tolist(),
        rows.ranks.tolist(),
        rows.positions.tolist(),
        strict=True,
    )
    for player_id, score, rank, position in columns:
        entries.add(player_id=player_id, score=score, rank=rank, position=position)
