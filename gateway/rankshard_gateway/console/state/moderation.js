// The change to a player that is being written or sent, and the word on the last one.

import { get, ping, post } from "../api/http.js";
import { topPath } from "../api/paths.js";
import { reportOn, requestFor } from "../logic/actions.js";
import { currentPlace, goTo } from "../logic/address.js";
import { explain } from "../logic/failures.js";
import { redraw } from "./drawing.js";
import { refreshAll } from "./poll.js";

// After these, the ledger may have the change or not.
const UNSURE = ["NO_ANSWER", "DEADLINE_EXCEEDED", "UNAVAILABLE", "LEDGER_UNAVAILABLE", "INTERNAL"];

// crypto.randomUUID is missing on plain HTTP.
const newRequestId = () => `console-${crypto.getRandomValues(new BigUint64Array(1))[0]}`;

// By change, while it is not known to have been made. The notes are no part of the key, so that it
// counts once though evidence is added, or its dialog is opened again.
const unsureRequestIds = new Map();

export const moderation = { draft: undefined, report: undefined };

export function beginDraft(intent) {
  Object.assign(moderation, { draft: new Draft(intent), report: undefined });
  redraw();
}

export function showReport(report) {
  moderation.report = report;
  redraw();
}

// A warning stays until it is dismissed.
addEventListener("hashchange", () => moderation.report?.tone === "good" && showReport());

class Draft {
  problem = "";
  isBusy = false;
  #mayBeApplied = false;
  #controller = new AbortController();
  #requestIds;

  constructor(intent) {
    this.intent = intent;
    // The answer to a ban everywhere would not tell a repeat, and to make one twice does no harm.
    this.#requestIds = intent.season ? unsureRequestIds : new Map();
  }

  async confirm(form) {
    if (this.isBusy) return;
    Object.assign(this, { isBusy: true, problem: "" });
    redraw();
    try {
      const answer = await this.#send(requestFor(this.intent, form));
      this.#end(reportOn(this.intent, answer));
      this.#showOnceReadable(answer);
    } catch (error) {
      const advice = " The change may have been made. Confirmed again as it is, it counts once.";
      this.problem = explain(error) + (this.#mayBeApplied ? advice : "");
    }
    this.isBusy = false;
    redraw();
  }

  cancel() {
    this.#controller.abort();
    const text =
      "The change had been sent already, and may still be made. Check the player's history.";
    this.#end(this.#mayBeApplied ? { tone: "warn", text } : undefined);
  }

  async #send({ path, body }) {
    const [{ signal }, request] = [this.#controller, JSON.stringify([path, body.adjustments])];
    if (!this.#requestIds.has(request)) this.#requestIds.set(request, newRequestId());
    // A write that is handed to a hung gateway cannot be taken back, and would land when it wakes.
    await ping(signal);
    const wasUnsure = this.#mayBeApplied;
    this.#mayBeApplied = true;
    try {
      const answer = await post(
        path,
        { ...body, request_id: this.#requestIds.get(request) },
        signal,
      );
      this.#mayBeApplied = false;
      this.#requestIds.delete(request);
      return answer;
    } catch (error) {
      this.#mayBeApplied = wasUnsure || UNSURE.includes(error.reason);
      throw error;
    }
  }

  #end(report) {
    if (moderation.draft !== this) return;
    moderation.draft = undefined;
    showReport(report);
  }

  // A write to every season has no token, and the boards have it within an epoch or two.
  async #showOnceReadable({ write_token: after }) {
    if (currentPlace().revision) goTo({ ...currentPlace(), revision: "" });
    refreshAll();
    if (!after) return [1_000, 3_000].forEach((delay) => setTimeout(refreshAll, delay));
    const read = get(topPath(this.intent.season.season_id), { limit: 1, after });
    await read.then(refreshAll, refreshAll);
  }
}
