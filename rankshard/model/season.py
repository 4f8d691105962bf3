"""A season as the ledger records it. Times are microseconds since 1970, on the ledger's clock."""

import zlib
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from rankshard.keys.columns import Ints, Keys
from rankshard.keys.formats import KeyFormat, key_format_for
from rankshard.limits import DEFAULT_GRACE_SECONDS, MAX_AHEAD_SECONDS, MAX_SCORE, MIN_SCORE
from rankshard.score_formats import FORMATS, WHOLE, ScoreFormat
from rankshard.v1.seasons_pb2 import OPERATOR_BEST, STATE_OPEN, Operator, State

SECOND = 1_000_000
# A nonce is an era, and then some random bits.
ERA_BITS = 31
RANDOM_BITS = 32
# The two groupings that no season names itself.
LEAGUE = "league"
REGION = "region"
# Of a season in its series: the period, and the index.
Place = tuple[int, int]


class Tiebreak(Struct, frozen=True):
    name: str
    descending: bool = True
    format_name: str = WHOLE.name

    @property
    def format(self) -> ScoreFormat:
        return FORMATS[self.format_name]


class Tier(Struct, frozen=True, omit_defaults=True):
    """It has one of the three bounds."""

    name: str
    rank: int | None = None
    percent: float | None = None
    score: int | None = None


class Rules(Struct, frozen=True, omit_defaults=True):
    """What never changes."""

    descending: bool = True
    operator: Operator.ValueType = OPERATOR_BEST
    first_wins: bool = False
    min_score: int = MIN_SCORE
    max_score: int = MAX_SCORE
    # Region n is view n + 1.
    regions: tuple[str, ...] = ()
    dense: bool = False
    format_name: str = WHOLE.name
    tiebreaks: tuple[Tiebreak, ...] = ()
    min_total: int | None = None
    max_total: int | None = None
    details: bool = False
    group_by: tuple[str, ...] = ()
    # 0 for no leagues.
    league_size: int = 0

    @property
    def format(self) -> ScoreFormat:
        return FORMATS[self.format_name]

    @property
    def key_format(self) -> KeyFormat:
        orders = tuple(each.descending for each in self.tiebreaks) if self.tiebreaks else ()
        order = self.first_wins, self.descending, orders
        return key_format_for(
            len(self.regions), *order, self.dense, self.details, len(self.groupings)
        )

    @property
    def groupings(self) -> tuple[str, ...]:
        """Those whose groups need no declaring. Their views follow the regions'."""
        return (*self.group_by, LEAGUE) if self.league_size else self.group_by

    @property
    def view_count(self) -> int:
        return 1 + len(self.regions) + len(self.groupings)

    @property
    def score_range(self) -> tuple[int, int]:
        """Of an event."""
        return self.min_score, self.max_score

    @property
    def total_range(self) -> tuple[int, int]:
        """Of what a player may have."""
        return (
            self.min_score if self.min_total is None else self.min_total,
            self.max_score if self.max_total is None else self.max_total,
        )

    @property
    def has_tiebreak_texts(self) -> bool:
        return not all(each.format.is_whole for each in self.tiebreaks)

    def score_text(self, score: int | None) -> str | None:
        """What a reply has beside the number, if anything."""
        return None if score is None or self.format.is_whole else self.format.write(score)

    def tiebreak_texts(self, tiebreaks: Sequence[int]) -> list[str]:
        pairs = zip(self.tiebreaks, tiebreaks, strict=False) if self.has_tiebreak_texts else ()
        return [rule.format.write(value) for rule, value in pairs]

    def is_better(self, values: Sequence[int], than: Sequence[int]) -> bool:
        """Each is a score and its tie-breaks."""
        orders = self.descending, *(each.descending for each in self.tiebreaks)
        parts = zip(values, than, orders, strict=True)
        return next(
            ((one > other) == higher for one, other, higher in parts if one != other), False
        )

    def region_of(self, view: int) -> str:
        return self.regions[view - 1] if 0 < view <= len(self.regions) else ""


class PlayWindow(Struct, frozen=True):
    starts_at: int | None = None
    ends_at: int | None = None
    grace: int = DEFAULT_GRACE_SECONDS * SECOND

    def holds(self, moment: int) -> bool:
        has_begun = self.starts_at is None or self.starts_at <= moment
        return has_begun and (self.ends_at is None or moment < self.ends_at)

    def is_over(self, now: int) -> bool:
        return self.ends_at is not None and now >= self.ends_at + self.grace


class InSeries(Struct, frozen=True):
    """Which series made a season, and where that has it."""

    series_uid: int
    series_id: str
    period_name: str
    # The period's place in the series' list, and the season's in the period.
    period: int
    index: int

    @property
    def place(self) -> Place:
        return self.period, self.index

    def is_of_period(self, other: "InSeries") -> bool:
        return (self.series_uid, self.period) == (other.series_uid, other.period)


class Season(Struct, frozen=True):
    # Positive, and random.
    uid: int
    season_id: str
    rules: Rules
    window: PlayWindow
    # The database of each partition.
    databases: tuple[int, ...]
    created_at: int
    state: State.ValueType = STATE_OPEN
    # The latest FINAL revision, or 0.
    revision: int = 0
    # The leaderboard_version of revision 1. Each later revision has the next number.
    final_version: int = 0
    # How often an erasure has rewritten its revisions.
    rewrites: int = 0
    problem: str = ""
    pruned: bool = False
    deleted: bool = False
    # When the latest revision was made, which tells it from one that a restore has undone.
    finalized_at: int = 0
    # Whether the heads in other databases than the first may still have an earlier window.
    is_window_pending: bool = False
    # Whether a prune is under way, and how many events those that have ended dropped.
    is_pruning: bool = False
    events_pruned: int = 0
    # They are applied as a board is read, so they are no part of any version.
    tiers: tuple[Tier, ...] = ()
    # How many of the first entries anyone may read.
    public_top: int = 0
    in_series: InSeries | None = None

    @property
    def is_final(self) -> bool:
        return self.revision > 0

    @property
    def is_settled(self) -> bool:
        """FINAL, with nothing left for the leader to do."""
        return self.is_final and not (self.is_pruning or self.is_window_pending or self.deleted)

    def partition_of(self, player_id: str) -> int:
        return zlib.crc32(player_id.encode()) % len(self.databases)

    def partitions_of(self, player_ids: Keys) -> Ints:
        hashed = np.fromiter(map(zlib.crc32, player_ids.tolist()), np.int64, len(player_ids))
        return hashed % len(self.databases)

    def version_of(self, revision: int) -> int:
        return self.final_version + revision - 1


def era_of(nonce: int) -> int:
    """A database begins an era whenever it may have been restored. Within one, nothing is lost."""
    return nonce >> RANDOM_BITS


class Watermark(Struct, frozen=True, array_like=True, gc=False):
    """How far a partition had got at one commit, and what its players then added up to."""

    position: int = 0
    # Drawn at that commit, so that a restored ledger cannot pass for the one that was lost.
    nonce: int = 0
    count: int = 0
    checksum: int = 0


class Note(Struct, frozen=True):
    """Why an admin acted."""

    reason: str = ""
    evidence: str = ""
    approver: str = ""


class Revision(Struct, frozen=True):
    season_uid: int
    number: int
    count: int
    checksum: int
    finalized_at: int
    actor: str = ""
    note: Note = Note()

    @property
    def watermark(self) -> Watermark:
        """What a FINAL board has in place of its partitions' watermarks."""
        return Watermark(count=self.count, checksum=self.checksum)


def latest_time(now: int) -> int:
    """That a valid event may have."""
    return now + MAX_AHEAD_SECONDS * SECOND
