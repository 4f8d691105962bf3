// A season: its state, its board, a player on it, its revisions and its rules.

import { goTo, linkTo } from "../logic/address.js";
import { describeRules } from "../logic/rules.js";
import { sentence, timeOfDay } from "../logic/wording.js";
import { workIn } from "../logic/work.js";
import { boardAt } from "../state/board.js";
import { clusterStatus, isTrusted } from "../state/cluster.js";
import { isGone, seasonNamed, seriesNamed } from "../state/seasons.js";
import { boardCard } from "./board.js";
import { distributionCard } from "./distribution.js";
import { html } from "./dom.js";
import {
  badge,
  card,
  emptyState,
  facts,
  link,
  notice,
  pageHead,
  playerSearch,
  pollFailure,
  stateBadge,
  tabs,
} from "./parts.js";
import { playerCard } from "./player.js";
import { revisionCards } from "./revisions.js";
import { viewPicker } from "./view-picker.js";
import { workList } from "./work.js";

const { div } = html;

function freshness({ top }) {
  const show = (text, tone) => badge(text, tone, "freshness");
  if (!top.value) return null;
  const { stale, revision, as_of: asOf } = top.value;
  if (!isTrusted(top)) return show("Not updating", "bad");
  if (stale) return show(`Stale since ${timeOfDay(asOf)}`, "bad");
  return revision
    ? show(`Revision ${revision}`, "accent")
    : show(`Fresh at ${timeOfDay(asOf)}`, "good");
}

// The other periods' seasons have the same views and players, so those stay chosen.
function periodTabs(season, place) {
  const current = seriesNamed(season.series_id).value?.series.current ?? [];
  const placeOf = (other) => ({ ...place, season: other.season_id, revision: "" });
  const choices = current.map((other) => ({
    text: other.period,
    place: placeOf(other),
    isCurrent: other.season_id === season.season_id,
  }));
  const all = { text: "All seasons", place: { series: season.series_id, period: season.period } };
  const successor = current.find(
    (other) => other.period === season.period && other.season_id !== season.season_id,
  );
  return [
    tabs("Periods", [...choices, all]),
    successor &&
      notice(
        "accent",
        `The current ${season.period} season is `,
        link(placeOf(successor), successor.season_id),
        ".",
      ),
  ];
}

function seasonNotices(season, place) {
  const isEarlier = place.revision && Number(place.revision) < season.revision;
  return [
    season.problem && notice("bad", `The reconciliation has failed. ${sentence(season.problem)}`),
    isEarlier &&
      notice(
        "warn",
        "This is an earlier revision. ",
        link({ ...place, revision: "" }, `The latest is revision ${season.revision}`),
        ".",
      ),
  ];
}

function missingPage(id, wasSeen) {
  const title = wasSeen ? "This season has been deleted" : "No season has this id";
  if (!wasSeen && seriesNamed(id).value) location.replace(linkTo({ series: id }));
  return [
    pageHead([link({}, "Boards")], id, wasSeen && badge("Deleted", "bad", "state")),
    div({ class: "card" }, emptyState(title, link({}, "See all boards"))),
  ];
}

// The board does not wait for the rules, which cannot be read while the ledger is down.
export function seasonPage(place) {
  const poll = seasonNamed(place.season);
  const season = poll.value?.season;
  if (isGone(poll)) return missingPage(place.season, Boolean(season));
  if (season && season.season_id !== place.season) {
    // ID.daily gives way to the season's own id, so that no reset swaps the board under an operator.
    location.replace(linkTo({ ...place, season: season.season_id }));
    return pageHead([link({}, "Boards")], place.season);
  }
  const board = boardAt(place);
  const series = season?.series_id;
  const work = workIn(clusterStatus().value).filter((job) => job.season === place.season);
  return [
    pageHead(
      [link({}, "Boards"), series && link({ series }, series)],
      place.season,
      season && stateBadge(season, "state"),
      freshness(board),
      playerSearch(place.player, (player) => goTo({ ...place, player })),
    ),
    pollFailure(poll),
    series && periodTabs(season, place),
    season && seasonNotices(season, place),
    work.length > 0 && card("work", "Under way", null, workList(work)),
    div(
      { id: "season", class: "columns" },
      div(
        { class: "stack" },
        boardCard(board, season, place, season && viewPicker(season, place)),
        season?.revision > 0 && revisionCards(season, place),
      ),
      div(
        { class: "stack" },
        place.player && playerCard(season, place),
        season && board.page && distributionCard(season, place),
        season && card("rules", "Rules", null, facts(describeRules(season))),
      ),
    ),
  ];
}
