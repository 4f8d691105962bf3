// Entries as a table, with the tie-breaks, tiers and details that their season has.

import { visible } from "../logic/ids.js";
import { scoreOf, tiebreaksOf } from "../logic/scores.js";
import { moment, whole } from "../logic/wording.js";
import { html } from "./dom.js";
import { badge, link, usersText } from "./parts.js";
import { table } from "./table.js";

const { div } = html;

export const tierBadge = ({ tier }) => tier && badge(usersText(tier), "tier");

function playerCell(entry, place) {
  const player = entry.player_id;
  return [
    link({ ...place, player }, usersText(player)),
    [tierBadge(entry), entry.erased && badge("Erased")].map((mark) => mark && [" ", mark]),
    entry.metadata && div({ class: "detail" }, usersText(entry.metadata)),
  ];
}

export const detailsOf = (entry) => [
  ["Event", usersText(entry.event_id)],
  ["Achieved", entry.achieved_at && moment(entry.achieved_at)],
  ["Metadata", usersText(entry.metadata)],
];

export function entryTable(entries, season, place) {
  const tiebreaks = tiebreaksOf(entries[0], season).map(({ name }, index) => ({
    title: visible(name),
    kind: "minor number",
    cell: (entry) => tiebreaksOf(entry, season)[index].value,
  }));
  const columns = [
    { title: "Rank", kind: "rank", cell: (entry) => whole(entry.rank) },
    { title: "Player", kind: "main", cell: (entry) => playerCell(entry, place) },
    { title: "Score", kind: "number score", cell: scoreOf },
    ...tiebreaks,
  ];
  const keyOf = (entry) => entry.player_id;
  return table(entries, columns, { keyOf, isMarked: (entry) => keyOf(entry) === place.player });
}
