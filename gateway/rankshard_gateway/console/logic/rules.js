// A season's rules and a series' calendar, as pairs of a name and plain words.

import { visible } from "./ids.js";
import { boundsOf, exampleOf, writeScore } from "./scores.js";
import { capitalized, counted, duration, moment, whole } from "./wording.js";

const OPERATORS = {
  OPERATOR_BEST: "Best result counts",
  OPERATOR_LATEST: "Latest result counts",
  OPERATOR_SUM: "Results add up",
};
const TIES = {
  TIES_SHARED: "Share a rank: 1, 2, 2, 4",
  TIES_FIRST: "Whoever was first wins",
  TIES_DENSE: "Share a rank, and none is skipped: 1, 2, 2, 3",
};

const better = (order) => `${order === "ORDER_ASC" ? "lower" : "higher"} is better`;

export const scoring = (rules) => `${OPERATORS[rules.operator]}, ${better(rules.order)}`;

// Regions come first. They are a grouping whose values are declared.
export const groupingsOf = (season) => [
  ...(season.regions.length ? ["region"] : []),
  ...season.group_by,
  ...(season.league_size ? ["league"] : []),
];

function range({ lowest, highest }, format) {
  const ends = [
    lowest && `from ${writeScore(lowest, format)}`,
    highest && `up to ${writeScore(highest, format)}`,
  ];
  return capitalized(ends.filter(Boolean).join(" "));
}

function tierBand(tier, format) {
  if (tier.rank) return `rank ${whole(tier.rank)} or better`;
  return tier.percent ? `top ${tier.percent}%` : `${writeScore(tier.score, format)} or better`;
}

export function describeRules(rules) {
  const format = rules.score_format;
  const each = (named, describe) =>
    named.map((one) => `${visible(one.name)} (${describe(one)})`).join(", ");
  return [
    ["Scoring", scoring(rules)],
    ["Format", format !== "whole" && `${format}, as in ${exampleOf(format)}`],
    ["Scores", range(boundsOf(rules.min_score, rules.max_score), format)],
    ["Totals", range(boundsOf(rules.min_total, rules.max_total), format)],
    ["Tie-breaks", each(rules.tiebreaks, (rule) => better(rule.order))],
    ["Ties", TIES[rules.ties]],
    ["Tiers", each(rules.tiers, (tier) => tierBand(tier, format))],
    ["Details", rules.details && "Each entry has its event, time and metadata"],
    ["Regions", rules.regions.map(visible).join(", ")],
    ["Groupings", rules.group_by.map(visible).join(", ")],
    ["Leagues", rules.league_size && `Up to ${counted(rules.league_size, "player")} each`],
    ["Public top", rules.public_top && `Anyone may read the first ${whole(rules.public_top)}`],
    ["Starts", rules.starts_at && moment(rules.starts_at)],
    ["Ends", rules.ends_at && moment(rules.ends_at)],
    ["Grace", (rules.ends_at || !rules.season_id) && `${duration(rules.grace)} for late results`],
    ["Pruned", rules.pruned && "Its score events have been dropped"],
  ];
}

export const describeCalendar = (series) => [
  ["Reset", `${series.reset}, ${series.time_zone}`],
  ["Weeks start", series.periods.includes("weekly") && capitalized(series.week_starts)],
  ["Starts", series.starts_at && moment(series.starts_at)],
  ["Stopped", series.stopped_at && moment(series.stopped_at)],
  ["Keeps", series.keep ? `${counted(series.keep, "past season")} of each period` : "Every season"],
];
