"""What the cluster asks of its control store. Nothing here is needed to recover: the ledger is.

Every method raises ControlUnavailable if the store does not answer in time, in which case a write
may still land later. Writes that need the lead raise LeadershipLost once it has passed on.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from rankshard.errors import Unavailable


class LeadershipLost(Unavailable):
    """The store answered, and this coordinator no longer leads."""

    reason = "LEADERSHIP_LOST"


@dataclass(frozen=True)
class LeaderRecord:
    name: str
    address: str
    # 0 until the leader has recorded its term.
    term: int = 0


@dataclass(frozen=True)
class Claim:
    """Proof of a won election. It fences every write, and is void once the leader's key is gone."""

    lease: int
    leader: LeaderRecord


@dataclass(frozen=True)
class Member:
    """A live shard."""

    name: str
    # Drawn at each start, since a restarted shard holds nothing.
    incarnation: int
    address: str
    draining: bool = False


@dataclass(frozen=True)
class Stored:
    """A board's manifest, which the store does not interpret."""

    board: str
    # Rises with each publish of this board.
    version: int
    body: bytes


@dataclass(frozen=True)
class Publication:
    manifest: Stored
    # The version that it replaces, or 0 if the board must have none.
    previous_version: int


@dataclass(frozen=True)
class Cursor:
    """How far a reader has got. The default reads everything."""

    # Differs after the store has been wiped, so that its serials are not mistaken for the old.
    generation: int = 0
    # Rises with each write to the store.
    serial: int = 0
    boards: frozenset[str] = frozenset()
    # Marks the last write seen, which exposes a restored store that has passed `serial` again.
    nonce: int = 0


@dataclass(frozen=True)
class Changes:
    """One consistent cut, so the heartbeat speaks of manifests that the reader now has."""

    # Its `boards` names every board that has a manifest.
    cursor: Cursor
    # Those published since the cursor that was given. All, if the store was wiped or rolled back,
    # or if the cursor is far behind.
    manifests: list[Stored]
    heartbeat: bytes | None
    leader: LeaderRecord | None
    members: list[Member]


class ControlStore(ABC):
    @abstractmethod
    async def grant_lease(self, ttl_seconds: int) -> int: ...

    @abstractmethod
    async def renew_lease(self, lease: int) -> bool:
        """False if the lease has expired, or the store has never heard of it."""

    @abstractmethod
    async def revoke_lease(self, lease: int) -> None:
        """Gives up, at once, the lead or the registration that the lease holds."""

    @abstractmethod
    async def register(self, lease: int, member: Member) -> None:
        """Lists a shard for as long as the lease lives, in place of any other of that name."""

    @abstractmethod
    async def members(self) -> list[Member]:
        """The live shards, by name."""

    @abstractmethod
    async def campaign(self, lease: int, leader: LeaderRecord) -> Claim | None:
        """Takes the lead if nobody has it, or if this lease has it already."""

    @abstractmethod
    async def record_term(self, claim: Claim, term: int) -> None: ...

    @abstractmethod
    async def publish(self, claim: Claim, publications: Sequence[Publication]) -> list[bool]:
        """The commit point of an epoch: a conditional write for each board, of any number.

        True means that the manifest is the board's current one, by this call or by an earlier
        attempt. So a publish that timed out is decided by repeating it, after which no late copy
        can land. False means that the board has some other version.
        """

    @abstractmethod
    async def withdraw(self, claim: Claim, boards: Sequence[str]) -> None:
        """Removes these boards' manifests, if they have any."""

    @abstractmethod
    async def beat(self, claim: Claim, heartbeat: bytes) -> None: ...

    @abstractmethod
    async def changes(self, cursor: Cursor) -> Changes: ...

    @abstractmethod
    async def wait_for_change(self, cursor: Cursor, timeout_seconds: float) -> None:
        """Returns soon after a publish or a beat past the cursor, or at the timeout.

        It is only a hint to call `changes`: it may return early, and never raises.
        """

    @abstractmethod
    async def manifest_at(self, board: str, version: int) -> Stored | None:
        """A version that a listed board had, unless compaction has dropped it."""

    @abstractmethod
    async def compact(self, claim: Claim, serial: int) -> None:
        """Forgets the manifests that were already replaced at this serial of a cursor.

        A store that others use too may leave that to its own upkeep.
        """

    @abstractmethod
    async def close(self) -> None: ...
