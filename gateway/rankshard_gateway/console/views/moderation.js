// The dialog that changes a player. It follows its season, and keeps what is typed whatever happens.

import { ACTIONS } from "../logic/actions.js";
import { exactnessHint } from "../logic/ids.js";
import { exampleOf, scoreOf, tiebreaksOf } from "../logic/scores.js";
import { moment } from "../logic/wording.js";
import { heartbeat } from "../state/cluster.js";
import { kept } from "../state/drawing.js";
import { moderation } from "../state/moderation.js";
import { isGone, seasonNamed } from "../state/seasons.js";
import { html } from "./dom.js";
import { button, EXACT, facts, notice, onSubmit, quiet, usersText } from "./parts.js";

const { dialog, div, form, h2, input, label, span, strong, textarea } = html;

const REQUIRED = { required: "", autocomplete: "off" };

const field = (title, name, attributes) =>
  label({ "data-key": name }, title, input({ name, ...attributes }));

const checkbox = (name, attributes, ...words) =>
  label(
    { class: "check", "data-key": name },
    input({ type: "checkbox", name, ...attributes }),
    span(...words),
  );

// An input would drop the line ends that metadata may have.
const metadataField = (title, text) =>
  label(
    { "data-key": "metadata" },
    title,
    textarea({ name: "metadata", rows: 2, spellcheck: "false" }, text),
  );

function correctionFields({ season, entry }) {
  const scoreField = (title, name, format, value) =>
    field(title, name, {
      ...EXACT,
      required: "",
      value,
      placeholder: `Such as ${exampleOf(format)}`,
    });
  const tiebreaks = tiebreaksOf(entry ?? {}, season);
  return [
    scoreField("New score", "score", season.score_format, entry && scoreOf(entry)),
    season.tiebreaks.map((rule, index) =>
      scoreField(usersText(rule.name), "tiebreak", rule.format, tiebreaks[index]?.value),
    ),
    season.details && metadataField("Metadata, if any", entry?.metadata),
    season.series_id && quiet("Only this season changes. The other periods keep their scores."),
  ];
}

function ownFields(intent) {
  const { action, entry, item } = intent;
  if (action === ACTIONS.correct) return correctionFields(intent);
  if (action === ACTIONS.metadata) return metadataField("Metadata", entry.metadata);
  return (
    item &&
    facts([
      ["Event", usersText(item.event_id)],
      ["Score", scoreOf(item)],
      ["Received", moment(item.received_at)],
    ])
  );
}

// As it is now, which may not be as it was when the dialog opened.
function stateOf(season) {
  const poll = seasonNamed(season.season_id);
  const now = poll.value?.season ?? season;
  return isGone(poll) || now.created_at !== season.created_at ? "deleted" : now.state;
}

function stateNotice(state, season) {
  if (state === "deleted")
    return notice(
      "bad",
      strong("The season has been deleted."),
      " There is nothing left to change.",
    );
  if (state === "STATE_CLOSING") {
    return notice(
      "warn",
      strong("The season is closing."),
      " What you type is kept, and can be sent once it is final.",
    );
  }
  const title =
    season.state === state ? "The season is final." : "The season has closed meanwhile.";
  return (
    state === "STATE_FINAL" &&
    notice(
      "accent",
      strong(title),
      " A change makes a new revision, and needs evidence and an approver.",
    )
  );
}

function draftForm(draft) {
  const { action, player, season, doubt } = draft.intent;
  const state = season && stateOf(season);
  const isBlocked = state === "deleted" || state === "STATE_CLOSING";
  // Also once the season has closed, or else a tick would be dropped in silence.
  const offersSeries = action.suitsSeries && season.series_id && season.state === "STATE_OPEN";
  const wasFinal = kept("dialog was final", () => ({ value: false }));
  wasFinal.value ||= state === "STATE_FINAL";
  const confirm = {
    class: action.isHarsh ? "primary harsh" : "primary",
    "aria-disabled": (isBlocked || draft.isBusy) && "true",
  };
  return form(
    { onsubmit: onSubmit((typed) => isBlocked || draft.confirm(typed)) },
    h2(
      { id: "dialog-title" },
      `${action.title ?? action.verb} `,
      usersText(player),
      season ? ` in ${season.season_id}` : " everywhere",
    ),
    quiet(action.effect),
    season && stateNotice(state, season),
    doubt &&
      notice(
        "warn",
        strong(doubt),
        " ",
        exactnessHint(player),
        action === ACTIONS.correct && " A correction would add a new player.",
      ),
    ownFields(draft.intent),
    field("Reason", "reason", REQUIRED),
    wasFinal.value && [
      field("Evidence", "evidence", REQUIRED),
      field("Approver", "approver", REQUIRED),
    ],
    offersSeries &&
      checkbox(
        "whole-series",
        {},
        `In every open season of the series ${season.series_id}`,
        state !== "STATE_OPEN" && ", and so no longer in this one",
      ),
    doubt && checkbox("despite-doubt", { required: "" }, "I mean this exact id"),
    draft.problem && notice("bad", draft.problem),
    heartbeat().isInDoubt && notice("warn", "The gateway is not answering."),
    div(
      { class: "row buttons", "data-key": "buttons" },
      button("Cancel", () => draft.cancel()),
      html.button(confirm, draft.isBusy ? "Sending…" : action.verb),
    ),
  );
}

export function moderationDialog() {
  const { draft } = moderation;
  return dialog(
    { class: "card", "aria-labelledby": "dialog-title", oncancel: () => draft?.cancel() },
    draft && draftForm(draft),
  );
}

// Closing it gives the focus back to what opened it.
export function syncDialog() {
  const shown = document.querySelector("dialog");
  if (moderation.draft && !shown.open) shown.showModal();
  else if (!moderation.draft && shown.open) shown.close();
}
