// A series: the season under way in each period, all seasons of one period, and its rules.

import { topPath } from "../api/paths.js";
import { describeCalendar, describeRules } from "../logic/rules.js";
import { newestFirst } from "../logic/search.js";
import { counted, moment } from "../logic/wording.js";
import { seasonsOfPeriod } from "../state/listing.js";
import { fetched, SELDOM } from "../state/poll.js";
import { isGone, seriesNamed } from "../state/seasons.js";
import { html } from "./dom.js";
import {
  badge,
  card,
  emptyState,
  facts,
  link,
  loading,
  pageHead,
  pollFailure,
  quiet,
  stateBadge,
  tabs,
} from "./parts.js";
import { listingNotices, refreshButton, seasonTable } from "./season-list.js";

const { div, p } = html;

function currentSeason(current) {
  const { season_id: season, period, state, ends_at: end } = current;
  // A read of a final board would load all of it.
  const top = state === "STATE_OPEN" && fetched(topPath(season), { limit: 1 }, SELDOM).value;
  return card(
    `current-${period}`,
    period,
    stateBadge(current),
    p({ class: "lead" }, link({ season }, season)),
    quiet(top && `${counted(top.total, "player")} · `, end ? `until ${moment(end)}` : "no end"),
  );
}

function seasonsCard(series, chosen) {
  const listing = seasonsOfPeriod(series.series_id, chosen);
  const choices = series.periods.map((period) => ({
    text: period,
    place: { series: series.series_id, period },
    isCurrent: period === chosen,
  }));
  const seasons = listing.items && newestFirst(listing.items);
  const rows = () =>
    seasons.length
      ? seasonTable(chosen, seasons)
      : emptyState("No seasons", "This period has none now.");
  return card(
    "seasons",
    "Seasons",
    div({ class: "end" }, refreshButton(listing)),
    tabs("Periods", choices),
    listingNotices(listing),
    seasons ? rows() : loading(listing.poll),
  );
}

export function seriesPage(place) {
  const poll = seriesNamed(place.series);
  const series = poll.value?.series;
  const head = (...beside) => pageHead([link({}, "Boards")], place.series, ...beside);
  if (isGone(poll)) {
    const title = series ? "This series has been deleted" : "No series has this id";
    return [head(), div({ class: "card" }, emptyState(title, link({}, "See all boards")))];
  }
  if (!series) return [head(), pollFailure(poll), loading(poll)];
  return [
    head(badge("Series", "accent"), series.stopped_at && badge("Stopped")),
    pollFailure(poll),
    div({ id: "current", class: "tiles" }, series.current.map(currentSeason)),
    seasonsCard(series, series.periods.includes(place.period) ? place.period : series.periods[0]),
    div(
      { id: "about", class: "columns" },
      card("calendar", "Calendar", null, facts(describeCalendar(series))),
      card("rules", "Rules", null, facts(describeRules(series.rules))),
    ),
  ];
}
