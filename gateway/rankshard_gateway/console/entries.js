// Entries as a table, with the scores, tie-breaks, tiers and details that their season has.

import { get, seasonPath } from "./api.js";
import { element, linkTo, place, table, utc, visible, whole } from "./dom.js";

const RULES_MILLISECONDS = 2000;

// The gateway writes a value out, unless its format is "whole".
export const written = (count, text) => text ?? (count === undefined ? "" : whole(count));

// Gives a function from entries, or items of a history, to the names of their tie-breaks. It asks
// for the season only if they have any, and gives none while the ledger is down.
export function tiebreakNames(season) {
  let names;
  const ask = () =>
    get(seasonPath(season), {}, AbortSignal.timeout(RULES_MILLISECONDS)).then(
      (answer) => answer.season.tiebreaks.map((rule) => rule.name),
      () => undefined,
    );
  return async (holders) => {
    if (holders.some((holder) => holder.tiebreaks?.length)) names ??= await ask();
    return names ?? [];
  };
}

// Pairs of a name and a value.
export const tiebreaksOf = (holder, names) =>
  (holder.tiebreaks ?? []).map((count, index) => [
    names[index] ?? `Tie-break ${index + 1}`,
    written(count, holder.tiebreak_texts?.[index]),
  ]);

const usersText = (text) => text && element("bdi", { class: "id" }, visible(text));

// Pairs of a header and a cell, which is empty if the entry lacks it.
function cellsOf(entry, names) {
  const { season, region } = place();
  const player = entry.player_id;
  return [
    ["#Rank", whole(entry.rank)],
    ["Player", element("a", { href: linkTo({ season, region, player }) }, usersText(player))],
    ["#Score", written(entry.score, entry.score_text)],
    ...tiebreaksOf(entry, names).map(([name, value]) => [`#${visible(name)}`, value]),
    ["Tier", usersText(entry.tier)],
    ["Achieved, UTC", entry.achieved_at && utc(entry.achieved_at)],
    ["Event", usersText(entry.event_id)],
    ["Metadata", usersText(entry.metadata)],
  ];
}

export function entryTable(entries, names, markedPlayer) {
  const rows = entries.map((entry) => cellsOf(entry, names));
  const isUsed = (_, column) => rows.some((cells) => cells[column][1]);
  return table(
    rows[0].filter(isUsed).map(([header]) => header),
    rows.map((cells) => cells.filter(isUsed).map(([, cell]) => cell ?? "")),
    entries.findIndex((entry) => entry.player_id === markedPlayer),
  );
}
