// One player on every open board, and the ban that covers them all.

import { ACTIONS } from "../logic/actions.js";
import { goTo } from "../logic/address.js";
import { exactnessHint, faultInPlayerId } from "../logic/ids.js";
import { scoreOf, tiebreaksOf } from "../logic/scores.js";
import { counted } from "../logic/wording.js";
import { beginDraft } from "../state/moderation.js";
import { meantInstead, profileOf } from "../state/players.js";
import { html } from "./dom.js";
import { tierBadge } from "./entries.js";
import { describeGroups } from "./history.js";
import {
  badge,
  button,
  card,
  emptyState,
  inParts,
  link,
  loading,
  notice,
  pageHead,
  playerSearch,
  pollFailure,
  usersText,
} from "./parts.js";
import { everywhereNotices, placingWithPercent, suggestions } from "./player.js";
import { table } from "./table.js";

const { div, span } = html;

const NOBODY = "No open board has this id.";

const COLUMNS = [
  {
    title: "Season",
    kind: "main",
    cell: ({ season_id: season, entry, stale }) => [
      link({ season, player: entry.player_id }, season),
      stale && [" ", badge("Stale", "bad")],
    ],
  },
  { title: "Rank", kind: "minor", cell: ({ entry, total }) => placingWithPercent(entry, total) },
  { title: "Tier", kind: "minor", cell: ({ entry }) => tierBadge(entry) },
  { title: "Groups", kind: "minor", cell: ({ entry }) => describeGroups(entry.groups) },
  { title: "Score", kind: "number score", cell: ({ entry }) => scoreOf(entry) },
  {
    title: "Tie-breaks",
    kind: "minor number",
    cell: ({ entry }) =>
      tiebreaksOf(entry)
        .map(({ value }) => value)
        .join(" · "),
  },
];

const isUnknown = (profile) => !profile.seasons.length && !profile.banned && !profile.erased;

function boards(player, profile) {
  if (isUnknown(profile)) {
    const caveat = " Final seasons are not searched, nor those in which the id is banned.";
    return emptyState(NOBODY, exactnessHint(player), caveat, suggestions(meantInstead(player), {}));
  }
  if (!profile.seasons.length)
    return emptyState("On no open board", "Their history is on each season's page.");
  return inParts("profile", profile.seasons, (rows) =>
    table(rows, COLUMNS, { keyOf: (row) => row.season_id }),
  );
}

// A ban does not need the boards, so it is offered when they cannot be read too.
function banButton(player, { value: profile, error }) {
  const action = profile?.banned ? ACTIONS.unbanEverywhere : ACTIONS.banEverywhere;
  const doubt = profile
    ? isUnknown(profile) && NOBODY
    : "The boards cannot be read, so this id is unchecked.";
  const ask = () => beginDraft({ action, player, doubt });
  return (
    (profile || error) && button(action.verb, ask, { class: action.isHarsh ? "end harsh" : "end" })
  );
}

function profileCard(player) {
  const fault = faultInPlayerId(player);
  if (fault) return notice("warn", fault);
  const poll = profileOf(player);
  const profile = poll.value;
  return card(
    "profile",
    usersText(player),
    [
      profile && span({ class: "quiet" }, `on ${counted(profile.seasons.length, "open board")}`),
      banButton(player, poll),
    ],
    pollFailure(poll),
    div({ id: "status" }, profile && everywhereNotices(profile)),
    profile ? boards(player, profile) : loading(poll),
  );
}

export const profilePage = ({ player }) => [
  pageHead([], "Players"),
  playerSearch(player, (typed) => goTo({ player: typed })),
  player
    ? profileCard(player)
    : div(
        { class: "card" },
        emptyState(
          "Look a player up",
          "See their place on every open board, and ban or unban them everywhere.",
        ),
      ),
];
