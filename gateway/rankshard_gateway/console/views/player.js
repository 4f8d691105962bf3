// One player in one season: their status, their places, and what can be done to them.

import { ACTIONS } from "../logic/actions.js";
import { exactnessHint, faultInPlayerId } from "../logic/ids.js";
import { groupingsOf } from "../logic/rules.js";
import { moment, topPercent, whole } from "../logic/wording.js";
import { viewAt } from "../state/board.js";
import { absenceOf, historyOf } from "../state/history.js";
import { beginDraft } from "../state/moderation.js";
import { meantInstead, neighborsOf, profileOf, rankOf } from "../state/players.js";
import { html } from "./dom.js";
import { detailsOf, entryTable, tierBadge } from "./entries.js";
import { auditOf, historyList } from "./history.js";
import {
  button,
  card,
  facts,
  link,
  loading,
  notice,
  pollFailure,
  quiet,
  usersText,
} from "./parts.js";
import { placeOfGroup, splitGroup } from "./view-picker.js";

const { code, div, h3, p, strong } = html;

const NOBODY = "Nobody in this season has this id.";

const ABSENCES = {
  banned: ["bad", "Banned in this season.", "They are hidden, and their results are refused."],
  removed: ["warn", "Removed.", "They have no score, and a later result will count."],
  scoreless: ["warn", "Not on the board.", "None of their results counts. The history says why."],
  unpublished: ["accent", "Not on this version of the board.", "The ledger has a score for them."],
};

export const suggestions = (ids, place) =>
  ids.map((player) => [" Did you mean ", link({ ...place, player }, usersText(player)), "?"]);

export const everywhereNotices = (profile, isSpared) => [
  profile.banned &&
    notice(
      "bad",
      strong("Banned everywhere."),
      isSpared && " That does not reach this season, which had closed or has unbanned them.",
      facts(
        [
          ["Since", moment(profile.banned_at)],
          ["By", profile.ban_actor],
          ["Reason", usersText(profile.ban_reason)],
        ],
        "inline",
      ),
    ),
  profile.erased &&
    notice(
      "warn",
      strong("Erased."),
      " Every season refuses this id, until ",
      code("rankshard player readmit"),
      ".",
    ),
];

function absenceNotice({ kind, cause }, place) {
  if (kind === "unknown") {
    const meant = suggestions(meantInstead(place.player, place.season), place);
    return notice("warn", strong(NOBODY), " ", exactnessHint(place.player), meant);
  }
  const [tone, title, meaning] = ABSENCES[kind];
  const audit = cause && facts([["Since", moment(cause.received_at)], ...auditOf(cause)], "inline");
  return notice(tone, strong(title), " ", meaning, audit);
}

const placing = (entry, total) => `${whole(entry.rank)} of ${whole(total)}`;

export const placingWithPercent = (entry, total) =>
  `${placing(entry, total)}, ${topPercent(entry.top_percent)}`;

function ownGroups(season, place) {
  const inOwn = (grouping) => {
    const { value } = rankOf(place.season, place.player, {
      group: grouping,
      revision: place.revision,
    });
    if (!value) return [];
    const name = link(placeOfGroup(place, value.group), usersText(splitGroup(value.group)[1]));
    return [
      usersText(grouping),
      [name, ` · rank ${placing(value.entry, value.total)} `, tierBadge(value.entry)],
    ];
  };
  return groupingsOf(season).map(inOwn);
}

const standing = (entry, total, season, place) => [
  p(
    { id: "standing", class: "lead" },
    `Rank ${placingWithPercent(entry, total)} `,
    tierBadge(entry),
  ),
  entry.erased && notice("warn", "This is the alias of an erased player."),
  facts([...(season ? ownGroups(season, place) : []), ...detailsOf(entry)]),
];

function neighbors(season, place) {
  const { value } = neighborsOf(place.season, place.player, viewAt(place));
  const view = usersText(place.group ?? place.region);
  return div(
    { id: "neighbors" },
    h3("Neighbours", view && [" in ", view]),
    value && entryTable(value.entries, season, place),
    value === null && quiet("They are not in this view."),
  );
}

function actionButtons(intent, { isBanned, mayHaveEntry }) {
  const { entry, season } = intent;
  const doubtOf = (action) => action !== ACTIONS.unban && intent.doubt;
  const offer = (name, action = ACTIONS[name]) =>
    button(action.verb, () => beginDraft({ ...intent, action, doubt: doubtOf(action) }), {
      name,
      class: action.isHarsh && "harsh",
    });
  return [
    offer("correct"),
    entry && season.details && offer("metadata"),
    mayHaveEntry && offer("remove"),
    offer("ban", isBanned ? ACTIONS.unban : ACTIONS.ban),
  ];
}

function playerContent(season, place) {
  const { player, revision } = place;
  const everyone = neighborsOf(place.season, player, { revision });
  const entry = everyone.value?.entries.find((each) => each.player_id === player);
  const told = (everyone.value === null || everyone.error) && absenceOf(place.season, player);
  // While the board cannot be read, the history still tells of a ban.
  const absence = (everyone.value === null || told?.kind === "banned") && told;
  const profile = profileOf(player, place.season).value;
  const history = historyOf(place.season, player);
  const doubt = told?.isNobody && NOBODY;
  const isChecked = entry || told;
  // A ban everywhere is written into a season only at the player's first event there.
  const isKeptOut = profile?.banned && absence?.kind === "unknown" && !season?.revision;
  const isBanned = absence?.kind === "banned" || isKeptOut;
  const mayHaveEntry = !absence && (entry || everyone.error);
  const isLatest = !revision || Number(revision) === season?.revision;
  const intent = season && isChecked && isLatest && { season, player, entry, doubt };
  return [
    pollFailure(everyone),
    div(
      { id: "status" },
      profile && everywhereNotices(profile, entry && !isBanned),
      absence && !isKeptOut && absenceNotice(absence, place),
    ),
    entry ? standing(entry, everyone.value.total, season, place) : !absence && loading(everyone),
    div(
      { id: "actions", class: "row" },
      intent && actionButtons(intent, { isBanned, mayHaveEntry }),
    ),
    entry && neighbors(season, place),
    historyList(history, season, intent),
  ];
}

export function playerCard(season, place) {
  const { player } = place;
  const fault = faultInPlayerId(player);
  const links = div(
    { class: "row end" },
    !fault && link({ player }, "On all boards"),
    link({ ...place, player: "" }, "Close"),
  );
  return card(
    "player",
    usersText(player),
    links,
    fault ? notice("warn", fault) : playerContent(season, place),
  );
}
