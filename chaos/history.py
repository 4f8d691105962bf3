"""All that a run observes. Times are seconds since 1970, on the clock that the ledger shares."""

from typing import Literal, NamedTuple

from msgspec import Struct

Check = Literal[
    "once",
    "score",
    "rank",
    "complete",
    "lost",
    "doubled",
    "outcome",
    "as-of",
    "pages",
    "final",
    "fencing",
    "order",
    "error",
    "fault",
    "traffic",
    "recovery",
    "promise",
    "memory",
]
ReadKind = Literal[
    "top", "page", "rank", "ranks", "neighbors", "screens", "score", "friends", "export"
]
# A player id and an event id.
EventKey = tuple[str, str]


class Entry(NamedTuple):
    player_id: str
    score: int
    rank: int
    position: int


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


class Result(NamedTuple):
    key: EventKey
    status: Literal["acknowledged", "refused", "unknown"]
    outcome: str = ""
    score: int | None = None
    is_duplicate: bool = False


class Write(Record):
    """One attempt at one call."""

    sent_at: float
    gateway: str
    results: list[Result]
    error: str = ""


class Question(Struct, omit_defaults=True):
    kind: ReadKind
    region: str = ""
    # The version that the answer must be from, named by the request or by its page token.
    version: int = 0
    players: list[str] = []
    start: int = 1
    # A page's length, or a radius.
    size: int = 0
    # How many of the top a screen has.
    top: int = 0
    score: int = 0
    # The write whose token was sent.
    after: EventKey | None = None


class Answer(Struct, omit_defaults=True):
    version: int
    total: int
    as_of: float
    entries: list[Entry]
    revision: int = 0
    is_stale: bool = False
    # Of a friends board.
    global_ranks: list[int] = []
    # Of screens: their top, and in a batch how many of the entries are each player's.
    top: list[Entry] = []
    counts: list[int] = []


class Read(Record):
    sent_at: float
    gateway: str
    question: Question
    answer: Answer | None = None
    error: str = ""


class Prepared(Record):
    """A shard has a version of a replica ready."""

    replica: int
    version: int
    count: int


class PieceClaim(NamedTuple):
    is_directory: bool
    members: int
    # Each replica, and the version to ask it for.
    holders: list[tuple[int, int]]


class Proposed(Record):
    """A leader is about to publish a manifest."""

    season_uid: int
    version: int
    revision: int
    # The ledger position of each partition.
    marks: list[int]
    pieces: list[PieceClaim]


class Published(Record):
    """The control store accepted a manifest."""

    sent_at: float
    season_uid: int
    version: int


class Reached(Record):
    """A server is at an armed crash point."""

    point: str


JournalRecord = Prepared | Proposed | Published | Reached


class Row(NamedTuple):
    """Of the ledger's table of players."""

    player_id: str
    score: int | None
    reached_at: int = 0
    view: int = 0
    is_banned: bool = False


class LedgerEvent(NamedTuple):
    """Of the ledger's table of events. Its times are in microseconds."""

    player_id: str
    event_id: str
    action: str
    score: int | None
    outcome: str
    score_after: int | None
    received_at: int = 0
    completed_at: int | None = None
    score_version: int | None = None


class Commit(Record):
    """What one transaction did to one partition, which it left at `position`."""

    partition: int
    position: int
    events: list[LedgerEvent]
    rows: list[Row]
