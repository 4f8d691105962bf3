// The gateway's HTTP API. 64-bit integers stay strings, since a JavaScript number would round them.

const KEY = "rankshard-key";
const RETRY_MILLISECONDS = 1000;

export const session = {
  get key() {
    return sessionStorage.getItem(KEY);
  },
  begin: (key) => sessionStorage.setItem(KEY, key),
  end: () => sessionStorage.removeItem(KEY),
};

export const seasonPath = (season) => `/v1/seasons/${encodeURIComponent(season)}`;
export const playerPath = (season, player) =>
  `${seasonPath(season)}/players/${encodeURIComponent(player)}`;

function failure({ error }) {
  if (error.code === 401 || error.code === 403) {
    dispatchEvent(new CustomEvent("key-refused", { detail: error.message }));
  }
  const metadata = error.details[0].metadata;
  return Object.assign(new Error(error.message), { reason: error.reason, metadata });
}

async function send(path, query, options) {
  const headers = { Authorization: `Bearer ${session.key}` };
  const url = `${path}?${new URLSearchParams(query)}`;
  const response = await fetch(url, { ...options, headers, cache: "no-store" }).catch(() => {
    throw new Error("Cannot reach the gateway.");
  });
  if (response.ok) return response;
  if (response.headers.get("Content-Type") === "application/json") {
    throw failure(await response.json());
  }
  throw new Error(`The answer was HTTP ${response.status}.`);
}

export const get = async (path, query, signal) => (await send(path, query, { signal })).json();

export const post = async (path, body) =>
  (await send(path, {}, { method: "POST", body: JSON.stringify(body) })).json();

// Yields the data of server-sent events. EventSource would do, but it cannot send a key.
export async function* watch(path, query, signal) {
  const response = await send(path, query, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop();
    const newest = lines.findLast((line) => line.startsWith("data: "));
    if (!newest) continue;
    const data = JSON.parse(newest.slice("data: ".length));
    if (data.error) throw failure(data);
    yield data;
  }
}

// Runs a step again and again until the signal, and reports each failure.
export async function repeat(signal, step, onError, milliseconds = RETRY_MILLISECONDS) {
  while (!signal.aborted) {
    try {
      await step();
    } catch (error) {
      if (!signal.aborted) onError(error);
    }
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}

// Work of which only the latest matters. Each call ends the one before, and gives a new signal.
export function latestOnly() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
