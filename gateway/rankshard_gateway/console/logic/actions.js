// What an operator can do to a player, and the request that does it.
//
// An intent has an `action` of this table and a `player`. Unless the action is for everywhere, it
// has the `season` too. It may have the player's `entry`, the history `item` to void, and a `doubt`
// that anyone has this id.

import { seasonPath } from "../api/paths.js";
import { visible } from "./ids.js";
import { correctionBounds, readScore } from "./scores.js";
import { isAccepted } from "./standing.js";
import { counted, sentence } from "./wording.js";

export const ACTIONS = {
  correct: {
    verb: "Correct",
    done: "Corrected",
    effect: "Sets their score, even to a worse one. Results completed before now no longer count.",
    code: "ACTION_CORRECT",
  },
  metadata: {
    verb: "Edit metadata",
    title: "Edit the metadata of",
    done: "Replaced the metadata of",
    effect: "Replaces the metadata of their entry. The score stays as it is.",
    code: "ACTION_SET_METADATA",
  },
  remove: {
    verb: "Remove",
    done: "Removed",
    effect: "Takes their score away. Results completed later count again.",
    code: "ACTION_REMOVE",
    isHarsh: true,
    suitsSeries: true,
  },
  ban: {
    verb: "Ban",
    done: "Banned",
    effect: "Hides them from every view of the season, and refuses their results until an unban.",
    code: "ACTION_BAN",
    isHarsh: true,
    suitsSeries: true,
  },
  unban: {
    verb: "Unban",
    done: "Unbanned",
    effect: "Gives back the score that they had. Results sent during the ban do not count.",
    code: "ACTION_UNBAN",
    suitsSeries: true,
  },
  void: {
    verb: "Void",
    title: "Void an event of",
    done: "Voided an event of",
    effect: "Leaves them as if this event had never counted. A void cannot be undone.",
    code: "ACTION_VOID",
    isHarsh: true,
    suitsSeries: true,
  },
  banEverywhere: {
    verb: "Ban everywhere",
    title: "Ban",
    done: "Banned",
    effect: "Bans them in every open season, present and future. Final seasons do not change.",
    path: "/internal/v1/players:ban",
    isHarsh: true,
  },
  unbanEverywhere: {
    verb: "Unban everywhere",
    title: "Unban",
    done: "Unbanned",
    effect: "Lifts the ban everywhere, and also any ban of theirs in one open season.",
    path: "/internal/v1/players:unban",
  },
};

function changeOf({ action, season, item }, form) {
  if (action === ACTIONS.void) return { event_id: item.event_id };
  const metadata = form.get("metadata") ?? "";
  if (action !== ACTIONS.correct) return { metadata };
  const readTiebreak = (text, index) => {
    const { name, format } = season.tiebreaks[index];
    return readScore(text, format, `The tie-break ${visible(name)}`);
  };
  return {
    score: readScore(form.get("score"), season.score_format, "The score", correctionBounds(season)),
    tiebreaks: form.getAll("tiebreak").map(readTiebreak),
    metadata,
  };
}

// Throws a RangeError if what is typed will not do.
export function requestFor(intent, form) {
  const { action, player, season } = intent;
  const [reason, evidence, approver] = ["reason", "evidence", "approver"].map(
    (name) => form.get(name) ?? "",
  );
  if (!season) return { path: action.path, body: { player_id: player, reason } };
  const target = form.has("whole-series") ? season.series_id : season.season_id;
  const adjustments = [{ player_id: player, action: action.code, ...changeOf(intent, form) }];
  return {
    path: `/internal${seasonPath(target)}/players:adjust`,
    body: { adjustments, reason, evidence, approver },
  };
}

// Throws an Error if the answer is a refusal.
export function reportOn(intent, answer) {
  const [result] = answer.results ?? [];
  // A conflict is the same change with other notes.
  const isRepeat =
    result?.outcome === "OUTCOME_CONFLICT" || (result?.duplicate && isAccepted(result));
  if (!isRepeat) return { tone: "good", text: describeAnswer(intent, answer) };
  const made = `${intent.action.done} ${visible(intent.player)} at the earlier attempt`;
  return { tone: "warn", text: `${made}, whose answer was lost. Nothing more was changed.` };
}

function describeAnswer({ action, player }, answer) {
  const done = `${action.done} ${visible(player)}`;
  if (!answer.results)
    return `${done} everywhere. They have played in ${counted(answer.seasons, "open season")}.`;
  const [result] = answer.results;
  if (!isAccepted(result)) throw new Error(`Nothing was changed: ${result.message}`);
  const where = result.seasons.length
    ? counted(result.seasons.filter(isAccepted).length, "season") + ` of ${answer.season_id}`
    : answer.season_id;
  if (result.outcome === "OUTCOME_UNCHANGED")
    return `Recorded in ${where}. The board is as it was.`;
  const revision = answer.revision ? `The season is at revision ${answer.revision}.` : "";
  return [`${done} in ${where}.`, revision, result.message && sentence(result.message)]
    .join(" ")
    .trim();
}
