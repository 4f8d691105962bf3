"""Players among their neighbours, with the top: one a call, or many."""

from collections.abc import Awaitable

from rankshard import limits
from rankshard.errors import InvalidArgument
from rankshard.model.ranking import Windows
from rankshard.runtime.tasks import Background
from rankshard.v1 import leaderboard_pb2 as pb
from rankshard_gateway.call import Call
from rankshard_gateway.reads import entries
from rankshard_gateway.reads.lookups import Lookups
from rankshard_gateway.reads.own_groups import own_groups
from rankshard_gateway.reads.recent import Once
from rankshard_gateway.reads.replies import Screen, Serialized, Top
from rankshard_gateway.reads.versions.driver import Readings
from rankshard_gateway.reads.versions.reading import Reading

_Batch = pb.BatchGetNeighborsResponse


class Screens:
    def __init__(self, readings: Readings, lookups: Lookups, background: Background) -> None:
        self._readings = readings
        self._lookups = lookups
        self._tops: Once[Top] = Once(background)

    async def get_neighbors(self, request: pb.GetNeighborsRequest, call: Call) -> Screen:
        player_id, (radius, top) = request.player_id, _sizes(request)
        limits.check_player_id(player_id)

        async def answer(reading: Reading) -> Screen:
            table, start, stop, own = await self._lookups.window(reading, player_id, radius, top)
            first = own.top if own else await self._top(reading, top)
            return Screen(reading.header, table, start, stop, first, own)

        return await self._readings.answer(request, request.region, call, answer)

    async def batch_get_neighbors(
        self, request: pb.BatchGetNeighborsRequest, call: Call
    ) -> Serialized[_Batch]:
        limits.check_at_most("ids a call", len(request.player_ids), limits.MAX_SCREENS)
        player_ids, (radius, top) = entries.id_column(request.player_ids), _sizes(request)
        encode = _as_windows if request.as_windows else _as_columns

        async def answer(reading: Reading) -> Serialized[_Batch]:
            if reading.season.rules.details:
                most = len(player_ids) * (2 * radius + 1)
                limits.check_at_most(
                    "entries with details a call", most, limits.MAX_DETAILED_ENTRIES
                )
            if reading.is_divided and top and not request.as_windows:
                raise InvalidArgument("top needs as_windows, since each player's group has its own")
            windows = await self._lookups.windows(reading, player_ids, radius)
            if request.as_windows and (groups := await own_groups(reading, windows, top)):
                table = reading.presenter.table(windows.with_groups())
                return Serialized(_Batch, groups.as_windows(reading.header, table, windows.counts))
            before = reading.header + (await self._top(reading, top)).in_batch
            return Serialized(_Batch, encode(reading, before, windows))

        return await self._readings.answer(request, request.region, call, answer)

    def _top(self, reading: Reading, count: int) -> Awaitable[Top]:
        return self._tops.get(
            (reading.key, count), reading.weight_of(count), _read_top, reading, count
        )


def _sizes(request: pb.GetNeighborsRequest | pb.BatchGetNeighborsRequest) -> tuple[int, int]:
    radius, top = (
        request.radius if request.HasField("radius") else limits.DEFAULT_RADIUS,
        request.top,
    )
    if radius < 0 or top < 0:
        raise InvalidArgument(f"{'radius' if radius < 0 else 'top'} cannot be negative")
    limits.check_at_most("radius", radius, limits.MAX_RADIUS)
    limits.check_at_most("top", top, limits.MAX_PAGE)
    return radius, top


async def _read_top(reading: Reading, count: int) -> Top:
    rows = await reading.reader.page(reading.view, 0, count)
    return Top(reading.presenter.table(rows), len(rows.keys))


def _as_columns(reading: Reading, before: bytes, windows: Windows) -> bytes:
    presenter, rows = reading.presenter, windows.rows
    columns = presenter.columns(rows)
    columns |= {"player_ids": presenter.player_ids(rows), "positions": rows.positions}
    totals = windows.own.totals if windows.own else None
    columns |= presenter.groupings() | presenter.group_columns(windows.groups, totals)
    return entries.encode_columns(_Batch, before, counts=windows.counts, **columns)


def _as_windows(reading: Reading, before: bytes, windows: Windows) -> bytes:
    table = reading.presenter.table(windows.with_groups())
    numbers = _Batch.WINDOWS_FIELD_NUMBER, pb.Window.ENTRIES_FIELD_NUMBER
    return before + table.nested(*numbers, 0, windows.counts)
