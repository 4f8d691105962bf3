"""What the leaders published, held against what the shards had prepared and against each other."""

from collections import defaultdict, deque

from cachetools import LRUCache

from chaos.checker.findings import require
from chaos.checker.history import Cut, Prepared, Proposed, Published

# A minute and a half of versions, and readers go back a few seconds.
KEPT_VERSIONS = 180
KEPT_PREPARATIONS = 20_000


class Preparations(LRUCache[tuple[int, int], tuple[int, int]]):
    """What each replica had at each version. A shard does not say of which season it is."""

    def __init__(self) -> None:
        super().__init__(KEPT_PREPARATIONS)

    def add(self, record: Prepared) -> None:
        self[record.replica, record.version] = record.content


class Versions:
    def __init__(self, prepared: Preparations) -> None:
        # By the version that readers see, the first proposal of each.
        self.proposed: dict[int, Proposed] = {}
        self._prepared = prepared
        self._published: defaultdict[str, deque[Published]] = defaultdict(deque)
        self._first_version = 0

    def propose(self, record: Proposed) -> None:
        if record.version < self._first_version:
            return
        first = self.proposed.setdefault(record.version, record)
        is_same = first.cut == record.cut and (first.cut.revision or first.pieces == record.pieces)
        require(is_same, "order", f"version {record.version} names two boards")
        for piece in record.pieces:
            made = {self._prepared.get(replica) for replica in piece.replicas}
            detail = f"version {record.version} has {piece}, whose replicas had prepared {made}"
            require(made == {piece.content}, "complete", detail)

    def publish(self, new: Published) -> None:
        if new.version < self._first_version:
            return
        published = self._published[new.board]
        published.append(new)
        for old in published:
            if old.version > new.version:
                require(old.at > new.sent_at, "fencing", f"{new} was published over {old}")
            else:
                require(_follows(new.cut, old.cut), "order", f"{new} goes back from {old}")
        if len(published) > KEPT_VERSIONS:
            published.popleft()

    def cut_of(self, version: int) -> Cut:
        require(version in self.proposed, "order", "no leader has proposed that version lately")
        return self.proposed[version].cut

    def start_again(self, first_version: int) -> None:
        """Earlier ones may be of a history that has been undone."""
        self._first_version = first_version
        self.proposed = {key: each for key, each in self.proposed.items() if key >= first_version}
        self._published.clear()

    def forget(self) -> list[int]:
        """Returns the positions that no kept version is behind."""
        for version in sorted(self.proposed)[:-KEPT_VERSIONS]:
            del self.proposed[version]
        live = [each.cut.positions for each in self.proposed.values() if not each.cut.revision]
        return [min(positions) for positions in zip(*live, strict=True)]


def _follows(new: Cut, old: Cut) -> bool:
    reached = [(None, old.revision), *enumerate(old.positions)]
    return all(new.includes(*each) for each in reached)
