// The gateway's HTTP API. 64-bit integers stay strings, since a JavaScript number would round them.
//
// Nothing here streams. A browser has six connections to a host for all its tabs, so six open
// watches would leave none for any other call.

import { session } from "./session.js";
import { takingTurns } from "./turns.js";

// The gateway waits 10 s for a board that is loading, and 30 s for a write.
const READ_MILLISECONDS = 15_000;
const WRITE_MILLISECONDS = 35_000;
// What a proxy answers for a gateway that does not.
const PROXY_FAILURES = [502, 504];

// So that slow reads leave a connection for the heartbeat, and for a write.
const inTurn = takingTurns(5);

// The reason is the API's, or NO_ANSWER.
class CallError extends Error {
  constructor(reason, message, metadata = {}) {
    super(message);
    Object.assign(this, { reason, metadata });
  }
}

const noAnswer = (message) => new CallError("NO_ANSWER", message);

async function exchange(url, options, milliseconds) {
  const deadline = AbortSignal.timeout(milliseconds);
  const signal = AbortSignal.any([deadline, options.signal].filter(Boolean));
  try {
    const response = await fetch(url, { ...options, signal, cache: "no-store" });
    return { response, text: await response.text() };
  } catch {
    throw noAnswer(deadline.aborted ? "no answer came in time" : "cannot reach the gateway");
  }
}

async function call(url, { key = session.key, ...options }, milliseconds) {
  const headers = { Authorization: `Bearer ${key}` };
  const { response, text } = await exchange(url, { ...options, headers }, milliseconds);
  if (!response.headers.get("Content-Type")?.startsWith("application/json")) {
    throw noAnswer(`something other than the gateway answered, with HTTP ${response.status}`);
  }
  const body = JSON.parse(text);
  if (response.ok) return body;
  const { reason, message = `HTTP ${response.status}`, details } = body.error ?? {};
  const error = new CallError(reason, message, details?.[0]?.metadata);
  if ([401, 403].includes(response.status) && key === session.key) session.reportRefusal(error);
  throw error;
}

// Parameters that are empty are left out.
export function get(path, query = {}, signal, key) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return inTurn(() => call(`${path}?${given}`, { signal, key }, READ_MILLISECONDS));
}

export const post = (path, body, signal) =>
  call(path, { method: "POST", body: JSON.stringify(body), signal }, WRITE_MILLISECONDS);

// Returns once the gateway has answered, which it does at once whatever ails the cluster.
export async function ping(signal) {
  const { response } = await exchange("/healthz", { signal }, READ_MILLISECONDS);
  if (PROXY_FAILURES.includes(response.status)) throw noAnswer("cannot reach the gateway");
}

export async function* pages(path, query, signal) {
  let token = "";
  do {
    const page = await get(path, { ...query, page_token: token }, signal);
    yield page;
    token = page.next_page_token;
  } while (token);
}
