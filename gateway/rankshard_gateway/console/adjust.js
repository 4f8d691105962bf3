// The dialog that corrects, bans or unbans a player.

import { get, post, seasonPath } from "./api.js";
import { byId, element, short, visible } from "./dom.js";

const ACCEPTED = ["OUTCOME_APPLIED", "OUTCOME_UNCHANGED"];

// crypto.randomUUID is missing on plain HTTP.
const newRequestId = () => `console-${crypto.getRandomValues(new BigUint64Array(1))[0]}`;

function scoreField(label, name, format) {
  const rules = { name, required: "", pattern: "[\\-+]?[0-9:.]+" };
  const hints = { placeholder: format, title: "As it is written, such as 1200, 7.587 or 1:29.179" };
  return element("label", {}, `${label} `, element("input", { ...rules, ...hints }));
}

async function correctionFields(seasonId) {
  const { season } = await get(seasonPath(seasonId));
  const metadata = element("label", {}, "Metadata ", element("input", { name: "metadata" }));
  return [
    scoreField("New score", "score", season.score_format),
    ...season.tiebreaks.map((rule) => scoreField(visible(rule.name), "tiebreak", rule.format)),
    ...(season.details ? [metadata] : []),
  ];
}

export async function askToAdjust(season, player, action, verb) {
  const asked = action === "CORRECT" ? await correctionFields(season) : [];
  const dialog = byId("adjust");
  const form = dialog.querySelector("form");
  const fields = form.elements;
  form.reset();
  byId("adjust-verb").textContent = verb;
  byId("adjust-player").textContent = visible(player);
  byId("adjust-error").textContent = "";
  fields.correction.replaceChildren(...asked);
  fields.revision.disabled = byId("state").textContent !== "FINAL";
  fields.cancel.onclick = () => dialog.close();

  // Confirming the same form again, as after a lost answer, is a retry and counts once.
  let requestId = newRequestId();
  form.oninput = () => (requestId = newRequestId());

  form.onsubmit = async (event) => {
    event.preventDefault();
    const given = new FormData(form);
    const { score, tiebreak, metadata, ...note } = Object.fromEntries(given);
    const change = { score_text: score, tiebreak_texts: given.getAll("tiebreak"), metadata };
    const adjustments = [{ player_id: player, action: `ACTION_${action}`, ...change }];
    fields.confirm.disabled = true;
    try {
      const body = { request_id: requestId, adjustments, ...note };
      const [result] = (await post(`/internal${seasonPath(season)}/players:adjust`, body)).results;
      if (ACCEPTED.includes(result.outcome)) dialog.close();
      else byId("adjust-error").textContent = `${short(result.outcome)}: ${result.message}`;
    } catch (error) {
      byId("adjust-error").textContent = error.message;
    } finally {
      fields.confirm.disabled = false;
    }
  };
  dialog.showModal();
}
