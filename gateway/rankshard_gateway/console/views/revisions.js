// A final season's revisions, and who differs between the chosen one and the one before.

import { get } from "../api/http.js";
import { seasonPath } from "../api/paths.js";
import { scoreOf, tiebreaksOf } from "../logic/scores.js";
import { counted, moment, whole } from "../logic/wording.js";
import { ONCE, polled } from "../state/poll.js";
import { html } from "./dom.js";
import { auditOf, describeGroups } from "./history.js";
import { card, facts, inParts, link, loading, pollFailure, quiet, usersText } from "./parts.js";
import { table } from "./table.js";

const { code, div, li, ol, span, time } = html;

// A revision never changes, so each of these is read once.
const readOnce = (key, path, query) =>
  polled([path, query, key], ONCE, (signal) => get(path, query, signal));

const revisionRow = (each, place, shown) =>
  li(
    { "data-key": each.revision, "aria-current": each.revision === shown && "true" },
    div(
      { class: "row" },
      link({ ...place, revision: each.revision }, `Revision ${each.revision}`),
      span({ class: "quiet" }, counted(each.total, "player")),
      time({ class: "quiet end", datetime: each.finalized_at }, moment(each.finalized_at)),
    ),
    facts([...auditOf(each), ["Checksum", code(each.checksum)]], "inline"),
  );

function side(entry, region, groups) {
  if (!entry) return "Not on the board";
  const values = [scoreOf(entry), ...tiebreaksOf(entry).map(({ value }) => value)].join(" · ");
  const details = [usersText(region), describeGroups(groups), usersText(entry.metadata)];
  return [
    `${values}, rank ${whole(entry.rank)}`,
    details.map((each) => each && div({ class: "detail" }, each)),
  ];
}

function changesCard(season, place, revision) {
  const poll = readOnce(revision, `${seasonPath(season.season_id)}/revisions:diff`, {
    to_revision: revision,
  });
  const columns = [
    {
      title: "Player",
      kind: "main",
      cell: ({ player_id: player }) => link({ ...place, player }, usersText(player)),
    },
    {
      title: "Before",
      kind: "minor",
      cell: (row) => side(row.before, row.region_before, row.groups_before),
    },
    {
      title: "After",
      kind: "minor",
      cell: (row) => side(row.after, row.region_after, row.groups_after),
    },
  ];
  const draw = (rows) => table(rows, columns, { keyOf: (row) => row.player_id });
  return card(
    "changes",
    `Changes in revision ${revision}`,
    null,
    pollFailure(poll),
    poll.value ? inParts(["changes", revision], poll.value.differences, draw) : loading(poll),
    poll.value?.next_page_token &&
      quiet("There are more, which ", code("rankshard season diff"), " lists."),
  );
}

export function revisionCards(season, place) {
  const poll = readOnce(season.revision, `${seasonPath(season.season_id)}/revisions`, {});
  const chosen = Number(place.revision);
  const draw = (rows) =>
    ol(rows.map((each) => revisionRow(each, place, chosen || season.revision)));
  return [
    card(
      "revisions",
      "Revisions",
      season.revision > 1 && span({ class: "quiet" }, "Choose one to see its board and changes"),
      pollFailure(poll),
      poll.value ? inParts("revisions", poll.value.revisions.toReversed(), draw) : loading(poll),
    ),
    // Only when asked for, since it loads the revision before as a board of its own.
    chosen > 1 && changesCard(season, place, chosen),
  ];
}
