"""All that a run observes. Times are seconds since 1970, on the clock that the ledger shares."""

from typing import Literal, NamedTuple

from msgspec import Struct

from chaos.checker.findings import Check
from chaos.checker.model import Details, Entry, Result, Write
from chaos.checker.rules import Groups, Tiers, Values

ReadKind = Literal[
    "top", "page", "by rank", "rank", "ranks", "neighbors", "screens", "score", "friends", "export"
]
# The one player who may be erased. Nobody ties with them, so an alias changes no position.
LEAVER = "leaver"
ALIAS_PREFIX = "erased-"


class Cut(NamedTuple):
    """What a version holds: a position in each partition, or else a FINAL revision."""

    positions: tuple[int, ...] = ()
    revision: int = 0

    def includes(self, partition: int | None, position: int) -> bool:
        """With no partition, the position is the number of a revision."""
        if partition is None:
            return self.revision >= position
        return self.revision > 0 or self.positions[partition] >= position


class Record(Struct, tag=True, omit_defaults=True):
    at: float


class Violation(Record):
    check: Check
    detail: str


class Fault(Record):
    """`at` is when it was healed."""

    began_at: float
    name: str


class Undone(Record):
    """Commits that were made from `began_at` on may be gone. By `at` the boards have followed."""

    began_at: float
    # Whether acknowledged ones may be among them.
    loses_writes: bool
    # The first version that is sure to be of the history that remains.
    first_version: int = 0


class Sent(Record):
    writes: list[Write]
    season_id: str = ""


class SeasonResult(NamedTuple):
    season_id: str
    result: Result
    score_text: str = ""


class Attempt(Record):
    """The end of one attempt at one call. With an error it has no results."""

    sent_at: float
    gateway: str
    writes: list[Write]
    results: list[Result] = []
    error: str = ""
    # Each result's score as it is written, if any has that.
    score_texts: list[str] = []
    # Where it was sent. For a series, each result is also given for each season.
    season_id: str = ""
    seasons: list[list[SeasonResult]] = []


class BanSent(Record):
    """Of a ban or an unban in every season."""

    write: Write


class BanSet(Record):
    """The end of one attempt at that."""

    write: Write
    error: str = ""


class TiersSent(Record):
    tiers: Tiers


class TiersSet(Record):
    """The end of one attempt to replace a season's tiers."""

    sent_at: float
    gateway: str
    tiers: Tiers
    error: str = ""


class Question(Struct, omit_defaults=True):
    kind: ReadKind
    region: str = ""
    # The version that the answer must be from, named by the request or by its page token.
    version: int = 0
    players: list[str] = []
    # A position, or a rank.
    start: int = 1
    # How many positions or ranks, or a radius.
    size: int = 0
    # How many of the top a screen has.
    top: int = 0
    score: int = 0
    revision: int = 0
    as_windows: bool = False
    # Writes of the call whose token was sent.
    after: list[Write] = []
    tiebreaks: Values = ()
    # For the score and each tie-break: a text that is sent in its place, unless it is empty.
    texts: list[str] = []
    # As in "country:jp". A grouping alone is each player's own group, or in an export every group.
    group: str = ""
    # The name that was asked for, or for a page the season that its token holds.
    season_id: str = ""

    @property
    def grouping(self) -> str:
        """If each player is ranked in a group of their own."""
        return "" if ":" in self.group else self.group


class Extras(NamedTuple):
    """All that an answer says of one entry beyond its score, rank and position."""

    player_id: str
    score_text: str = ""
    tiebreaks: Values = ()
    tiebreak_texts: tuple[str, ...] = ()
    details: Details = Details()
    tier: str = ""
    # None in an answer that is in columns.
    top_percent: float | None = None
    is_erased: bool = False
    # Whether the answer had an alias in place of the id.
    is_alias: bool = False


class Answer(Struct, omit_defaults=True):
    version: int
    total: int
    as_of: float
    entries: list[Entry]
    revision: int = 0
    is_final: bool = False
    is_stale: bool = False
    has_next_page: bool = False
    # Of a friends board.
    global_ranks: list[int] = []
    # For each of the entries, and of the top.
    extras: list[Extras] = []
    # Of screens: their top, and in a batch how many of the entries are each player's.
    top: list[Entry] = []
    counts: list[int] = []
    season_id: str = ""
    # The groups that it says were read: one, or one for each window.
    views: list[str] = []
    # Of a batch that reads each player's own group: their sizes.
    totals: list[int] = []
    # Of each player who was asked about, and of any other whose groups it shows.
    groups: list[tuple[str, Groups]] = []


class Read(Record):
    sent_at: float
    gateway: str
    question: Question
    answer: Answer | None = None
    error: str = ""


class Prepared(Record):
    """A shard has a version of a replica ready, with this count and checksum."""

    replica: int
    version: int
    content: tuple[int, int]


class PieceClaim(NamedTuple):
    content: tuple[int, int]
    # Each one's id, and the version to ask it for.
    replicas: list[tuple[int, int]]


class Proposed(Record):
    """A leader is about to publish a manifest, which readers will know by this version."""

    season_uid: int
    version: int
    cut: Cut
    pieces: list[PieceClaim]


class Published(Record):
    """The control store accepted a manifest. Its version rises with each one of its board."""

    sent_at: float
    season_uid: int
    board: str
    version: int
    cut: Cut


class Reached(Record):
    """A server is at an armed failpoint."""

    point: str


JournalRecord = Prepared | Proposed | Published | Reached


class Row(NamedTuple):
    """Of the ledger's table of players."""

    player_id: str
    score: int | None
    is_banned: bool = False
    tiebreaks: Values = ()
    metadata: str = ""
    groups: Groups = ()


class Stored(NamedTuple):
    """An event as the ledger keeps it."""

    write: Write
    result: Result
    received_at: int = 0
    # The league in which it placed the player, if it did.
    league: str = ""


class Commit(Record):
    """What one transaction did to a season: to one partition, or else to its revisions."""

    season_uid: int
    partition: int | None
    # Where it left the partition, or the latest revision if it wrote the season's record.
    position: int
    events: list[Stored] = []
    rows: list[Row] = []
    # Why the season's close failed.
    problem: str = ""
    # The season's, if it wrote the season's record.
    tiers: Tiers | None = None


class Made(Record):
    """The ledger has a new season."""

    season_id: str
    season_uid: int
    starts_at: int | None
    ends_at: int | None


class SeriesCommit(Record):
    """What one transaction did to one partition of a series. Seasons are named by their ids."""

    series_id: str
    partition: int
    # Each as it is in each of its seasons.
    events: list[dict[str, Stored]]
    # Of the seasons whose partitions it wrote.
    positions: dict[str, int]
    rows: dict[str, list[Row]]
