// A histogram of the scores. Beneath it are the buckets, with the shards that hold each.

import { seasonPath } from "../api/paths.js";
import { bucketSpans } from "../logic/buckets.js";
import { writeScore } from "../logic/scores.js";
import { counted } from "../logic/wording.js";
import { viewAt } from "../state/board.js";
import { fetched, STEADILY } from "../state/poll.js";
import { html, svg } from "./dom.js";
import { card, loading, pollFailure } from "./parts.js";

const { div, span } = html;

const RANGES = 60;
const BARS_HEIGHT = 110;
const BAND = { y: BARS_HEIGHT + 4, height: 22 };
// The share of the width that a letter takes on a phone.
const LETTER_SHARE = 0.021;

const percent = (share) => `${100 * share}%`;

function bars(ranges, write) {
  const most = Math.max(1, ...ranges.map((range) => Number(range.players)));
  return ranges.map(({ low, high, players }, index) => {
    const height = Math.ceil((BARS_HEIGHT * Number(players)) / most);
    const across = { x: percent(index / ranges.length), width: percent(1 / ranges.length) };
    const tip = svg.title(`${write(low)} to ${write(high)}: ${counted(players, "player")}`);
    return svg.rect({ class: "bar", ...across, y: BARS_HEIGHT - height, height }, tip);
  });
}

function bucketBox({ bucket, cut, left, width }, write) {
  const [shards, hasCut] = [bucket.shards.join(", "), cut !== undefined];
  const tip = `${shards}: ${counted(bucket.members, "key")}${hasCut ? `, from ${write(bucket.first_score)}` : ""}`;
  return [
    svg.rect({ class: "bucket", x: percent(left), width: percent(width), ...BAND }, svg.title(tip)),
    width > LETTER_SHARE * shards.length &&
      svg.text({ x: percent(left + width / 2), y: BAND.y + 15 }, shards),
    hasCut && svg.line({ x1: percent(cut), x2: percent(cut), y1: 0, y2: BARS_HEIGHT }),
  ];
}

function chart(ranges, spans, format) {
  const write = (count) => writeScore(count, format);
  const height = spans.length ? BAND.y + BAND.height : BARS_HEIGHT;
  const labels = [ranges[0].low, ranges[Math.floor(ranges.length / 2)].low, ranges.at(-1).high].map(
    write,
  );
  if (ranges.length < 3 || labels.join().length * LETTER_SHARE > 0.8) labels.splice(1, 1);
  return [
    svg.svg(
      { height, role: "img", "aria-label": "Players by score" },
      bars(ranges, write),
      spans.map((each) => bucketBox(each, write)),
    ),
    div(
      { class: "axis" },
      labels.map((text) => span(text)),
    ),
  ];
}

export function distributionCard(season, place) {
  const path = seasonPath(season.season_id);
  const poll = fetched(
    `${path}/leaderboard/distribution`,
    { ...viewAt(place), limit: RANGES },
    STEADILY,
  );
  // The layout is the newest version's, and does not say where a group begins.
  const layout =
    !place.group && !place.revision && fetched(`/internal${path}/layout`, {}, STEADILY).value;
  const ranges = poll.value?.ranges;
  if (ranges?.length === 0) return null;
  const spans = layout && ranges ? bucketSpans(layout, season, place.region, ranges) : [];
  return card(
    "distribution",
    "Scores",
    spans.length > 0 && span({ class: "quiet" }, `in ${counted(spans.length, "bucket")}`),
    pollFailure(poll),
    ranges ? chart(ranges, spans, season.score_format) : loading(poll),
  );
}
