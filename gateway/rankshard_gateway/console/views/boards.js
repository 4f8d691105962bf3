// The first page: every series, and every season that stands alone. A search covers all seasons.

import { goTo, linkTo } from "../logic/address.js";
import { scoring } from "../logic/rules.js";
import { searchBoards } from "../logic/search.js";
import { whole } from "../logic/wording.js";
import { redraw } from "../state/drawing.js";
import { allBoards } from "../state/listing.js";
import { html } from "./dom.js";
import {
  badge,
  card,
  emptyState,
  EXACT,
  inParts,
  link,
  loading,
  onSubmit,
  pageHead,
} from "./parts.js";
import { listingNotices, refreshButton, seasonTable } from "./season-list.js";
import { table } from "./table.js";

const { a, code, div, form, input, span } = html;

const periodLinks = ({ series_id: series, periods }) =>
  span(
    { class: "row" },
    periods.map((period) =>
      a({ class: "chip", href: linkTo({ season: `${series}.${period}` }) }, period),
    ),
  );

const SERIES_COLUMNS = [
  {
    title: "Series",
    kind: "main",
    cell: ({ series_id: series, stopped_at }) => [
      link({ series }, series),
      stopped_at && [" ", badge("Stopped")],
    ],
  },
  { title: "Scoring", kind: "minor", cell: (series) => scoring(series.rules) },
  { title: "Current seasons", kind: "minor", cell: periodLinks },
];

function searchForm(text, listing, best) {
  // In the address, so that Back returns to the same results.
  const oninput = ({ target }) => {
    history.replaceState(null, "", linkTo({ find: target.value }));
    redraw();
  };
  const open = () =>
    best && goTo(best.season_id ? { season: best.season_id } : { series: best.series_id });
  const hints = {
    placeholder: "Search series and seasons",
    "aria-label": "Search boards",
    "aria-keyshortcuts": "/",
  };
  return form(
    { class: "row search", role: "search", onsubmit: onSubmit(open) },
    input({ ...EXACT, ...hints, type: "search", value: text, oninput }),
    refreshButton(listing),
  );
}

function results(text, { series, seasons }) {
  if (!series.length && !seasons.length)
    return div({ id: "no-boards", class: "card" }, nothingFound(text.trim()));
  const count = (rows) => span({ class: "quiet" }, whole(rows.length));
  const drawSeries = (rows) => table(rows, SERIES_COLUMNS, { keyOf: (each) => each.series_id });
  const title = series.length && !text.trim() ? "Other seasons" : "Seasons";
  return [
    series.length > 0 &&
      card("series", "Series", count(series), inParts(["series", text], series, drawSeries)),
    seasons.length > 0 &&
      card("seasons", title, count(seasons), seasonTable(["seasons", text], seasons)),
  ];
}

const nothingFound = (text) =>
  text
    ? emptyState(
        `No series or season matches “${text}”`,
        "Try a part of its id, or ",
        link({ player: text }, "look for a player with this id"),
        ".",
      )
    : emptyState(
        "No boards yet",
        "Make one with ",
        code("rankshard season create ID"),
        " or ",
        code("rankshard series create ID"),
        ".",
      );

export function boardsPage({ find: text = "" }) {
  const listing = allBoards();
  const found = listing.items && searchBoards(listing.items, text);
  return [
    pageHead([], "Boards"),
    searchForm(text, listing, found?.best),
    listingNotices(listing),
    found ? results(text, found) : loading(listing.poll),
  ];
}
