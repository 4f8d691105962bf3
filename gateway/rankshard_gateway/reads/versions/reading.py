"""A reading: one view of the chosen version, and the header that each answer from it has."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from rankshard.model.season import SECOND, Season
from rankshard.read.reader import BoardReader
from rankshard.read.views import View
from rankshard.v1.leaderboard_pb2 import GetRankResponse
from rankshard_gateway import tuning
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.reads.entries import Presenter
from rankshard_gateway.reads.versions.choice import STALE_AFTER
from rankshard_gateway.reads.versions.groups import Group


@dataclass(slots=True)
class Reading:
    season: Season
    reader: BoardReader
    view: View
    as_of: int
    is_stale: bool
    is_newest: bool
    # If the request named the view so.
    group: Group | None = None
    # Fields 1 to 6 of a response, its season and its group.
    header: bytes = field(init=False)
    # For caches: the season, the version, the view and the tiers.
    key: Hashable = field(init=False)
    presenter: Presenter = field(init=False)

    def __post_init__(self) -> None:
        manifest, group = self.reader.manifest, self.group
        self.key = manifest.season_uid, manifest.version, group or self.view, self.season.tiers
        self.presenter = Presenter(self.season, self.reader.format, self.total, self.reader.aliases)
        self.header = GetRankResponse(
            leaderboard_version=manifest.leaderboard_version,
            state=manifest.state,
            revision=manifest.revision,
            total=manifest.totals[0] if self.is_divided else self.total,
            as_of=Timestamp(seconds=self.as_of // SECOND, nanos=self.as_of % SECOND * 1_000),
            stale=self.is_stale,
            season_id=self.season.season_id,
            group=group.name if group and group.value else None,
        ).SerializeToString()

    @property
    def total(self) -> int:
        return self.reader.span(self.view).total

    @property
    def is_divided(self) -> bool:
        """Whether it is a whole grouping, in which each player is read in their own group."""
        return self.group is not None and not self.group.value

    @property
    def region_view(self) -> int:
        """0 unless the request named a region."""
        return 0 if self.group else self.reader.span(self.view).number

    @property
    def group_name(self) -> str:
        return self.group.name if self.group else ""

    def weight_of(self, entries: int) -> int:
        """For caches and queues."""
        return entries * self.reader.format.weight

    def describe(self, response: Any) -> None:
        response.MergeFromString(self.header)


class NewestReadings:
    """The newest version of each view that is being read, until anything that it rests on moves."""

    def __init__(self, cluster: Cluster) -> None:
        self._catalog = cluster.catalog
        self._manifests = cluster.manifests
        self._adoptions = 0
        # By season id and region, with the ledger's time at which each must be chosen again.
        self._kept: dict[tuple[str, str], tuple[Reading, int]] = {}

    def get(self, season_id: str, region: str) -> Reading | None:
        kept = self._kept.get((season_id, region))
        if not kept or self._adoptions != self._manifests.adoptions:
            return None
        reading, until = kept
        is_same_season = self._catalog.by_id.get(season_id) is reading.season
        return reading if is_same_season and self._catalog.now() <= until else None

    def keep(self, region: str, reading: Reading) -> None:
        if self._adoptions != self._manifests.adoptions:
            self._adoptions, self._kept = self._manifests.adoptions, {}
        until = self._catalog.now() + int(tuning.NEWEST_READING_SECONDS * SECOND)
        if not (reading.is_stale or reading.reader.manifest.is_final):
            until = min(until, reading.as_of + STALE_AFTER)
        self._kept[reading.season.season_id, region] = reading, until
