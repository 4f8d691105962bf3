"""GetDistribution: a histogram of the scores, from a few counts rather than from a scan."""

from itertools import pairwise

from rankshard.runtime.tasks import all_of
from rankshard.v1 import leaderboard_pb2 as pb
from rankshard_gateway.call import Call
from rankshard_gateway.fields import page_limit
from rankshard_gateway.reads.versions.driver import Readings
from rankshard_gateway.reads.versions.reading import Reading

DEFAULT_RANGES = 50
# One in this many at each end does not set the scale, or a cheat would flatten the picture.
OUTLIERS_ONE_IN = 1_000


class Distribution:
    def __init__(self, readings: Readings) -> None:
        self._readings = readings

    async def get_distribution(
        self, request: pb.GetDistributionRequest, call: Call
    ) -> pb.GetDistributionResponse:
        limit = page_limit(request.limit, DEFAULT_RANGES)

        async def answer(reading: Reading) -> pb.GetDistributionResponse:
            ranges = await _ranges(reading, limit) if reading.total else []
            response = pb.GetDistributionResponse(ranges=ranges)
            reading.describe(response)
            return response

        return await self._readings.answer(request, request.region, call, answer)


async def _ranges(reading: Reading, limit: int) -> list[pb.ScoreRange]:
    reader, view, total = reading.reader, reading.view, reading.total
    rules, key_format, outliers = reading.season.rules, reader.format, total // OUTLIERS_ONE_IN
    places = 0, outliers, total - 1 - outliers, total - 1
    found = await all_of(*(reader.keys(view, place, place + 1) for place in places))
    lowest, low, high, highest = sorted(int(key_format.scores(keys)[0]) for keys in found)
    width = (high - low) // limit + 1
    cuts = list(range(low + width, high + 1, width))
    if rules.descending:
        from_cut = await reader.count_better(view, [cut - 1 for cut in cuts])
        below = total - from_cut
    else:
        below = await reader.count_better(view, cuts)
    edges = zip([lowest, *cuts, highest + 1], [0, *below.tolist(), total], strict=True)
    return [
        pb.ScoreRange(
            low=start,
            high=stop - 1,
            players=below_stop - below_start,
            low_text=rules.score_text(start),
            high_text=rules.score_text(stop - 1),
        )
        for (start, below_start), (stop, below_stop) in pairwise(edges)
    ]
