// Signing in and out.

import { get } from "../api/http.js";
import { STATUS_PATH } from "../api/paths.js";
import { session } from "../api/session.js";
import { explainRefusal, faultInKey } from "../logic/failures.js";
import { redraw } from "./drawing.js";
import { moderation } from "./moderation.js";

export const access = { problem: "", isChecking: false };

export async function signIn(typed) {
  const key = typed.trim();
  session.end();
  access.problem = faultInKey(key);
  access.isChecking = !access.problem;
  redraw();
  if (access.problem) return;
  try {
    await get(STATUS_PATH, {}, undefined, key);
    session.begin(key);
  } catch (error) {
    access.problem = explainRefusal(error);
  }
  access.isChecking = false;
  redraw();
}

export function signOut(refusal) {
  session.end();
  moderation.draft?.cancel();
  const warning = moderation.report?.tone === "warn" ? moderation.report.text : "";
  moderation.report = undefined;
  access.problem = refusal ? `${explainRefusal(refusal)} ${warning}`.trim() : "";
  redraw();
}
