"""The group that a read names. No I/O."""

from typing import NamedTuple

from rankshard.errors import InvalidArgument
from rankshard.model.groups import no_such_grouping, value_fault
from rankshard.model.season import REGION, Season
from rankshard.read.views import REGIONS_VIEW


class Group(NamedTuple):
    # As in a request.
    name: str
    grouping: str
    # Empty for all the grouping's groups. A player is then read in their own.
    value: str
    # The grouping's, or a region's own.
    view: int

    @property
    def is_listed(self) -> bool:
        """If not, the manifest does not say where it lies."""
        return not self.value or self.grouping == REGION


def region_view(season: Season, region: str) -> int:
    if region not in season.rules.regions:
        raise InvalidArgument(f"season {season.season_id} has no region {region[:128]!r}")
    return season.rules.regions.index(region) + 1


def group_named(season: Season, name: str, *, may_be_grouping: bool) -> Group:
    rules, (grouping, colon, value) = season.rules, name.partition(":")
    if grouping == REGION and rules.regions:
        view = region_view(season, value) if colon else REGIONS_VIEW
    elif grouping in rules.groupings:
        view = rules.key_format.group_views[rules.groupings.index(grouping)]
        if fault := colon and value_fault(grouping, value, is_read=True):
            raise InvalidArgument(fault)
    else:
        known = [*rules.groupings, *[REGION] * bool(rules.regions)]
        raise InvalidArgument(no_such_grouping(known, grouping))
    if not colon and not may_be_grouping:
        raise InvalidArgument(
            f"group needs a value, as in {grouping}:VALUE, since this read is not about a player"
        )
    return Group(name, grouping, value, view)
