// The dialog that corrects, bans or unbans a player.

import { post, seasonPath } from "./api.js";
import { byId, short, visible } from "./dom.js";

const ACCEPTED = ["OUTCOME_APPLIED", "OUTCOME_UNCHANGED"];

// crypto.randomUUID is missing on plain HTTP.
const newRequestId = () => `console-${crypto.getRandomValues(new BigUint64Array(1))[0]}`;

export function askToAdjust(season, player, action, verb) {
  const dialog = byId("adjust");
  const form = dialog.querySelector("form");
  const fields = form.elements;
  form.reset();
  byId("adjust-verb").textContent = verb;
  byId("adjust-player").textContent = visible(player);
  byId("adjust-error").textContent = "";
  fields.correction.disabled = action !== "CORRECT";
  fields.revision.disabled = byId("state").textContent !== "FINAL";
  fields.cancel.onclick = () => dialog.close();

  // Confirming the same form again, as after a lost answer, is a retry and counts once.
  let requestId = newRequestId();
  form.oninput = () => (requestId = newRequestId());

  form.onsubmit = async (event) => {
    event.preventDefault();
    const { score, ...note } = Object.fromEntries(new FormData(form));
    const adjustments = [{ player_id: player, action: `ACTION_${action}`, score }];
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
