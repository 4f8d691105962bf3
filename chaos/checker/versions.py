"""What the leaders published, held against what the shards had prepared and against each other."""

from collections import deque

from cachetools import LRUCache

from chaos.checker.findings import Broken, require
from chaos.history import Prepared, Proposed, Published

# A minute and a half of versions, and readers go back a few seconds.
KEPT_VERSIONS = 180
KEPT_PREPARATIONS = 20_000


class Versions:
    def __init__(self) -> None:
        self._proposed: dict[int, Proposed] = {}
        self._prepared: LRUCache[tuple[int, int], int] = LRUCache(KEPT_PREPARATIONS)
        self._published: deque[Published] = deque(maxlen=KEPT_VERSIONS)

    def prepare(self, record: Prepared) -> None:
        self._prepared[record.replica, record.version] = record.count

    def propose(self, record: Proposed) -> None:
        first = self._proposed.setdefault(record.version, record)
        is_retry = (first.marks, first.pieces) == (record.marks, record.pieces)
        require(is_retry, "order", f"version {record.version} names two boards")
        for piece in record.pieces:
            counts = [self._prepared.get(holder) for holder in piece.holders]
            require(
                set(counts) == {piece.members},
                "complete",
                f"version {record.version} has a piece of {piece.members} members, "
                f"and its replicas had prepared {counts}",
            )

    def publish(self, record: Published) -> None:
        self._published.append(record)
        for other in self._published:
            if other.version > record.version and other.at < record.sent_at:
                raise Broken("fencing", f"{record.version} was published over {other.version}")

    def marks_of(self, version: int) -> list[int]:
        if not (record := self._proposed.get(version)):
            raise Broken("order", "no leader has proposed that version lately")
        return record.marks

    def between(self, oldest: int, newest: int, at: float) -> list[Proposed]:
        """Those proposed by that time. 0 is no bound, and FINAL has a number of its own."""
        return [
            record
            for version, record in self._proposed.items()
            if record.at <= at and (record.revision or oldest <= version <= (newest or version))
        ]

    def forget_before(self, first: int) -> None:
        self._proposed = {key: each for key, each in self._proposed.items() if key >= first}

    def forget(self) -> list[int]:
        """Returns the marks that no kept version is behind."""
        for version in sorted(self._proposed)[:-KEPT_VERSIONS]:
            del self._proposed[version]
        marks = [record.marks for record in self._proposed.values() if not record.revision]
        return [min(positions) for positions in zip(*marks, strict=True)]
