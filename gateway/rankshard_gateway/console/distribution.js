// A histogram of the scores. Beneath it are the buckets, with the shards that hold each.

import { get, repeat, seasonPath } from "./api.js";
import { byId, counted, element, render, shape, whole } from "./dom.js";
import { written } from "./entries.js";

const REFRESH_MILLISECONDS = 2000;
const RANGES = 80;
const BARS = { top: 18, bottom: 120 };
const AXIS_BASELINE = 136;
const BAND = { y: 144, height: 24 };
const LETTER_WIDTH = 7;

export function showDistribution(seasonId, region, signal) {
  const path = seasonPath(seasonId);
  const note = (text, kind) => render(byId("distribution"), element("p", { class: kind }, text));

  async function refresh() {
    const [{ season }, layout, { ranges }] = await Promise.all([
      get(path, {}, signal),
      get(`/internal${path}/layout`, {}, signal),
      get(`${path}/leaderboard/distribution`, { region, limit: RANGES }, signal),
    ]);
    const pieces = [counted(layout.buckets.length, "bucket") + (season.regions.length ? " in all views" : "")];
    pieces.push(counted(layout.directory.length, "directory piece"));
    byId("layout").textContent = pieces.join(", ");
    if (!ranges.length) return note("No scores yet.", "quiet");
    const width = byId("distribution").clientWidth;
    const buckets = bucketsOfView(layout.buckets, season.regions, region);
    const picture = shape(
      "svg",
      { viewBox: `0 0 ${width} ${BAND.y + BAND.height}`, "aria-label": "Players by score" },
      ...bars(ranges, width),
      ...band(buckets, ranges, width, season.order === "ORDER_ASC"),
    );
    render(byId("distribution"), picture);
  }

  render(byId("distribution"));
  repeat(signal, refresh, (error) => note(error.message, "error"), REFRESH_MILLISECONDS);
}

// Keys sort by view first, so a view's buckets are those that begin in it and the one before.
function bucketsOfView(buckets, regions, region) {
  const viewOf = (bucket) => (bucket.first_grouping ? Infinity : regions.indexOf(bucket.first_region) + 1);
  const view = regions.indexOf(region) + 1;
  const first = Math.max(0, buckets.findLastIndex((bucket) => viewOf(bucket) < view));
  return buckets.slice(first).filter((bucket) => viewOf(bucket) <= view);
}

function bars(ranges, width) {
  const most = Math.max(...ranges.map((range) => Number(range.players)));
  const step = width / ranges.length;
  const lowOf = (range) => written(range.low, range.low_text);
  const labelEvery = Math.ceil((LETTER_WIDTH * (lowOf(ranges.at(-1)).length + 8)) / step);
  const shapes = ranges.flatMap((range, index) => {
    const [low, high, players] = [lowOf(range), written(range.high, range.high_text), range.players];
    const height = Math.ceil(((BARS.bottom - BARS.top) * players) / most);
    const x = index * step;
    const box = { x, y: BARS.bottom - height, width: Math.max(step - 1, 1), height };
    const tip = shape("title", {}, `${low} to ${high}: ${counted(players, "player")}`);
    const bar = shape("rect", { class: "bar", ...box }, tip);
    const hasLabel = index % labelEvery === 0 && (!index || index + labelEvery <= ranges.length);
    return hasLabel ? [bar, shape("text", { x, y: AXIS_BASELINE }, low)] : [bar];
  });
  return [...shapes, shape("text", { x: 0, y: 12 }, `Tallest bar: ${counted(most, "player")}`)];
}

// From 0 at the lowest score to 1 at the highest.
function share(ranges, score) {
  const index = ranges.findIndex((range) => score <= BigInt(range.high));
  if (index < 0) return 1;
  const low = BigInt(ranges[index].low);
  const within = Number(score - low) / Number(BigInt(ranges[index].high) - low + 1n);
  return (index + Math.max(0, within)) / ranges.length;
}

function band(buckets, ranges, width, isAscending) {
  const cuts = buckets.slice(1).map((bucket) => width * share(ranges, BigInt(bucket.first_score)));
  const edges = isAscending ? [0, ...cuts, width] : [width, ...cuts, 0];
  const boxes = buckets.flatMap((bucket, index) => {
    const x = Math.min(edges[index], edges[index + 1]);
    const span = Math.abs(edges[index + 1] - edges[index]);
    const shards = bucket.shards.join(", ");
    // A boundary comes only as a count, which in another format is not the score.
    const start = index && !ranges[0].low_text ? `, from score ${whole(bucket.first_score)}` : "";
    const tip = shape("title", {}, `${shards}: ${counted(bucket.members, "key")}${start}`);
    const box = shape("rect", { class: "bucket", x, width: span, ...BAND }, tip);
    const middle = { x: x + span / 2, y: BAND.y + 16, "text-anchor": "middle" };
    const fits = span > LETTER_WIDTH * shards.length;
    return fits ? [box, shape("text", { class: "holder", ...middle }, shards)] : [box];
  });
  const line = (x) => shape("line", { class: "boundary", x1: x, x2: x, y1: BARS.top, y2: BARS.bottom });
  return [...boxes, ...cuts.map(line)];
}
