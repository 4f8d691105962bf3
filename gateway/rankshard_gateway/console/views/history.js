// A player's events and the admins' actions on them, newest first.

import { ACTIONS } from "../logic/actions.js";
import { visible } from "../logic/ids.js";
import { scoreOf, tiebreaksOf, written } from "../logic/scores.js";
import { couldCount, isAccepted, voidedEvents } from "../logic/standing.js";
import { capitalized, enumWords, moment } from "../logic/wording.js";
import { beginDraft } from "../state/moderation.js";
import { html } from "./dom.js";
import { badge, button, facts, failure, loading, pollFailure, quiet, usersText } from "./parts.js";

const { div, h3, li, ol, span, strong, time } = html;

export const auditOf = (note) => [
  ["By", note.actor],
  ["Reason", usersText(note.reason)],
  ["Evidence", usersText(note.evidence)],
  ["Approver", usersText(note.approver)],
];

export const describeGroups = (groups) =>
  usersText(
    Object.entries(groups ?? {})
      .map((pair) => pair.join(":"))
      .sort()
      .join(", "),
  );

function notesOn(item, season) {
  const after = written(item.score_after, item.score_after_text);
  return [
    [isAccepted(item) ? "Note" : "Cause", usersText(item.message)],
    ...tiebreaksOf(item, season).map(({ name, value }) => [usersText(name), value]),
    ["Score after", after !== scoreOf(item) && after],
    ["Event", usersText(item.action === "ACTION_SCORE" ? item.event_id : item.voided_event_id)],
    ["Match", usersText(item.match_id)],
    ["Completed", item.completed_at && moment(item.completed_at)],
    ["Ranked as of", item.assumed_at && moment(item.assumed_at)],
    ["Score version", item.score_version],
    ["Profile version", item.profile_version],
    ["Region", usersText(item.region)],
    ["Groups", describeGroups(item.groups)],
    ["Metadata", usersText(item.metadata)],
    ...auditOf(item),
    ["Revision", item.revision > 0 && String(item.revision)],
  ];
}

function outcomeBadge(item) {
  const tone = item.outcome === "OUTCOME_APPLIED" ? "good" : isAccepted(item) ? "" : "bad";
  return badge(capitalized(enumWords(item.outcome)), tone);
}

function row(item, season, intent, voided) {
  const isVoid = couldCount(item) && voided.has(item.event_id);
  const askToVoid = () => beginDraft({ ...intent, action: ACTIONS.void, item });
  return li(
    { "data-key": `${item.received_at} ${item.event_id}` },
    div(
      { class: "row" },
      strong(capitalized(enumWords(item.action))),
      item.score && span({ class: isVoid ? "score void" : "score" }, scoreOf(item)),
      isVoid ? badge("Voided", "warn") : outcomeBadge(item),
      time({ class: "quiet end", datetime: item.received_at }, moment(item.received_at)),
    ),
    div(
      { class: "notes" },
      facts(notesOn(item, season), "inline"),
      intent &&
        couldCount(item) &&
        !isVoid &&
        button("Void", askToVoid, {
          class: "small",
          "aria-label": `Void ${visible(item.event_id)}`,
        }),
    ),
  );
}

// With no intent, nothing can be voided.
export function historyList(history, season, intent) {
  const { items } = history;
  const voided = voidedEvents(items ?? []);
  return div(
    { id: "history", tabindex: -1 },
    h3("History"),
    pollFailure(history.poll),
    season?.pruned && quiet("The season has been pruned, so only admins' actions are left."),
    items ? ol(items.map((item) => row(item, season, intent, voided))) : loading(history.poll),
    items?.length === 0 && quiet("Nothing is recorded for this id."),
    failure(history.olderError),
    history.olderToken && button("Show older", () => history.showOlder()),
  );
}
