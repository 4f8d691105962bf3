// Seasons as a table, from a listing.

import { moment } from "../logic/wording.js";
import { button, inParts, link, notice, pollFailure, stateBadge } from "./parts.js";
import { table } from "./table.js";

const timeColumn = (title, field) => ({
  title,
  kind: "minor",
  cell: (season) => season[field] && moment(season[field]),
});

const COLUMNS = [
  { title: "Season", kind: "main", cell: ({ season_id: season }) => link({ season }, season) },
  timeColumn("Starts", "starts_at"),
  timeColumn("Ends", "ends_at"),
  {
    title: "Revision",
    kind: "minor number",
    cell: ({ revision }) => revision > 1 && String(revision),
  },
  { title: "State", kind: "number", cell: stateBadge },
];

export const seasonTable = (key, seasons) =>
  inParts(key, seasons, (rows) => table(rows, COLUMNS, { keyOf: (season) => season.season_id }));

export const refreshButton = (listing) =>
  button(listing.isDue && listing.items ? "Reading…" : "Refresh", () => listing.refresh());

export const listingNotices = (listing) => [
  pollFailure(listing.poll),
  listing.isOutdated &&
    !listing.isDue &&
    notice(
      "accent",
      "Seasons have been made, closed or deleted since this list was read. Refresh to see them.",
    ),
];
