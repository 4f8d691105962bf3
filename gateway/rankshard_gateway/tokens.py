"""Opaque tokens. They grant nothing, so they are checked for form and are not signed."""

import base64
from typing import Annotated, TypeVar

from msgspec import DecodeError, Meta, Struct, msgpack

from rankshard.errors import InvalidArgument

Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]

LONGEST_TOKEN = 16_384


class Token(Struct, frozen=True, array_like=True):
    pass


class WriteToken(Token, frozen=True, tag=1):
    season_uid: Count
    # By partition.
    positions: dict[Count, Count]
    revision: Count = 0
    # These tell the write from one that took its place after a restore.
    eras: dict[Count, Count] = {}
    finalized_at: Count = 0
    # If the uid is a series': by each season's uid, its positions and its eras.
    seasons: dict[Count, tuple[dict[Count, Count], dict[Count, Count]]] = {}

    def in_season(self, season_uid: int) -> "WriteToken | None":
        """None if the write did not go there."""
        if own := self.seasons.get(season_uid):
            return WriteToken(season_uid, own[0], 0, own[1])
        return self if season_uid == self.season_uid else None


class PageToken(Token, frozen=True, tag=2):
    """Where a page begins: between two entries, by place at one version and by key at any other."""

    season_uid: Count
    # 0 resumes at the key, on the current version.
    version: Count
    view: Count
    place: Count
    key: Annotated[bytes, Meta(max_length=256)]
    is_backward: bool
    limit: Count
    from_rank: Count
    to_rank: Count
    # An erasure reorders a tie within a FINAL version, so places from before it are void.
    rewrites: Count = 0
    # As in a request. The view is then 0.
    group: str = ""


class ExportToken(Token, frozen=True, tag=3):
    season_uid: Count
    version: Count
    view: Count
    place: Count
    rewrites: Count
    tiers_digest: Count = 0
    # As in a page token, or else the grouping whose groups are listed.
    group: str = ""


class HistoryToken(Token, frozen=True, tag=4):
    cursor: Annotated[tuple[Count, ...], Meta(min_length=5, max_length=5)]
    newest_first: bool
    season_uid: Count = 0


class NameToken(Token, frozen=True, tag=5):
    """Resumes a list that is sorted by name."""

    after: Annotated[str, Meta(pattern="^[a-z0-9_.-]{0,64}$")]


class WatchToken(Token, frozen=True, tag=6):
    cursor: Count


class DiffToken(Token, frozen=True, tag=7):
    from_revision: Count
    to_revision: Count
    after: bytes
    season_uid: Count = 0


Kind = TypeVar("Kind", bound=Token)


def encode(token: Token) -> str:
    return base64.urlsafe_b64encode(msgpack.encode(token)).rstrip(b"=").decode()


def decode(kind: type[Kind], text: str, field: str) -> Kind:
    try:
        return msgpack.decode(base64.urlsafe_b64decode(text[:LONGEST_TOKEN] + "=="), type=kind)
    except (DecodeError, ValueError, RecursionError):
        raise InvalidArgument(f"{field} is not a token that was issued for this call") from None


def name_in(page_token: str) -> str:
    """The last that a list has given."""
    return page_token and decode(NameToken, page_token, "page_token").after
