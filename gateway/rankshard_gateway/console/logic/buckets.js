// Where a view's buckets lie along its histogram.

// Keys sort by view first, so a view's buckets are those that begin in it and the one before.
function bucketsOfView(buckets, regions, region) {
  const viewOf = (bucket) =>
    bucket.first_grouping ? Infinity : regions.indexOf(bucket.first_region) + 1;
  const view = regions.indexOf(region) + 1;
  const first = Math.max(
    0,
    buckets.findLastIndex((bucket) => viewOf(bucket) < view),
  );
  return buckets.slice(first).filter((bucket) => viewOf(bucket) <= view);
}

// From 0 at the lowest score to 1 at the highest.
function placeOf(ranges, score) {
  const index = ranges.findIndex((range) => score <= BigInt(range.high));
  if (index < 0) return 1;
  const low = BigInt(ranges[index].low);
  const within = Number(score - low) / Number(BigInt(ranges[index].high) - low + 1n);
  return (index + Math.max(0, within)) / ranges.length;
}

// Best first. All but the first have a `cut`, which is the place at which they begin.
export function bucketSpans(layout, season, region, ranges) {
  const buckets = bucketsOfView(layout.buckets, season.regions, region);
  const cuts = buckets.slice(1).map((bucket) => placeOf(ranges, BigInt(bucket.first_score)));
  const edges = season.order === "ORDER_ASC" ? [0, ...cuts, 1] : [1, ...cuts, 0];
  return buckets.map((bucket, index) => ({
    bucket,
    cut: cuts[index - 1],
    left: Math.min(edges[index], edges[index + 1]),
    width: Math.abs(edges[index + 1] - edges[index]),
  }));
}
