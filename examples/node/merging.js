// Concurrent reads of ranks and screens travel as batches. Share one mergedReads in a process.

import { TIMEOUT_MS } from "./connection.js";

// Batches in progress, for each view. The calls that come meanwhile make the next batch.
const LANES = 4;
const RANKS_A_BATCH = 1_000;
const SCREENS_A_BATCH = 500;
// The gateway's limit in a season with details.
const ENTRIES_A_BATCH = 50_000;

// `rank` takes a GetRankRequest, and `screen` a GetNeighborsRequest. Each gives null for a player
// who is not on the board.
export function mergedReads(read) {
  async function ranks(view, playerIds, deadline) {
    const batch = await read("batchGetRanks", { ...view, playerIds }, deadline);
    const { seasonId, leaderboardVersion, scores, totals } = batch;
    return batch.ranks.map((rank, index) => {
      if (rank === "0") return null;
      // In a read of each player's own group, each has their own total.
      const total = totals[index] ?? batch.total;
      return { seasonId, leaderboardVersion, total, rank, score: scores[index] };
    });
  }

  async function screens(view, playerIds, deadline) {
    const request = { ...view, playerIds, asWindows: true };
    const batch = await read("batchGetNeighbors", request, deadline);
    const { seasonId, leaderboardVersion } = batch;
    return batch.windows.map((window) => {
      if (!window.entries.length) return null;
      const { total, topEntries } = window.group ? window : batch;
      return { seasonId, leaderboardVersion, total, entries: window.entries, topEntries };
    });
  }

  return { rank: merge(ranks, () => RANKS_A_BATCH), screen: merge(screens, mostScreens) };
}

function mostScreens({ radius, top }) {
  const entries = 2 * (radius ?? 10) + 1 + (top ?? 0);
  const fitting = Math.floor(ENTRIES_A_BATCH / entries);
  return fitting > 1 ? Math.min(fitting, SCREENS_A_BATCH) : 1;
}

// Turns `send`, which reads many players, into a function that reads one.
function merge(send, batchSize) {
  // By view: only calls that differ in nothing but the player may share a batch.
  const queues = new Map();

  async function runLane(key, view, queue) {
    while (queue.callers.length) {
      // Formed as it is sent, so nobody is answered from a call that began before they asked.
      const batch = queue.callers.splice(0, batchSize(view));
      try {
        const playerIds = batch.map((caller) => caller.playerId);
        const answers = await send(view, playerIds, batch.at(-1).deadline);
        batch.forEach((caller, index) => caller.resolve(answers[index]));
      } catch (error) {
        for (const caller of batch) caller.reject(error);
      }
    }
    if (--queue.lanes === 0) queues.delete(key);
  }

  return ({ playerId, ...view }) =>
    new Promise((resolve, reject) => {
      checkPlayerId(playerId);
      const key = JSON.stringify(view);
      if (!queues.has(key)) queues.set(key, { callers: [], lanes: 0 });
      const queue = queues.get(key);
      queue.callers.push({ playerId, deadline: Date.now() + TIMEOUT_MS, resolve, reject });
      if (queue.lanes < LANES) {
        queue.lanes++;
        // No timer: it waits only for the calls of this turn of the event loop.
        setImmediate(runLane, key, view, queue);
      }
    });
}

// The gateway refuses a whole batch for one bad id, so that id must fail before it joins.
function checkPlayerId(id) {
  const isValid =
    typeof id === "string" &&
    !["", ".", ".."].includes(id) &&
    !/[\p{Control}\p{Surrogate}]/u.test(id) &&
    Buffer.byteLength(id) <= 128;
  if (!isValid) throw new TypeError(`${JSON.stringify(id)} cannot be a player's id`);
}
