// Holds the Node example's merged reads to single calls. It runs in a copy of the example's folder,
// on a season of the players p0 to p59, grouped by country.

import assert from "node:assert/strict";
import grpc from "@grpc/grpc-js";
import { connect } from "./connection.js";
import { mergedReads } from "./merging.js";

const seasonId = process.argv[2];
const gateway = connect(process.env.RANKSHARD_ADDRESS, process.env.RANKSHARD_READ_KEY);
const batchSizes = [];
const reads = mergedReads((method, request, deadline) => {
  batchSizes.push(request.playerIds.length);
  return gateway.read(method, request, deadline);
});
const { leaderboardVersion } = await gateway.read("getTop", { seasonId });
const board = { seasonId, version: leaderboardVersion };
const players = [...Array.from({ length: 60 }, (_, index) => `p${index}`), "absent", "é".repeat(64)];

async function alone(kind, request) {
  try {
    const reply = await gateway.read(kind === "rank" ? "getRank" : "getNeighbors", request);
    const { seasonId, leaderboardVersion, total, entry, entries, topEntries } = reply;
    const own = entry ? { rank: entry.rank, score: entry.score } : { entries, topEntries };
    return { seasonId, leaderboardVersion, total, ...own };
  } catch (error) {
    if (error.code === grpc.status.NOT_FOUND) return null;
    throw error;
  }
}

// Calls for several views at once get the answers of single calls, in one batch for each view.
const calls = [
  ["rank", {}],
  ["rank", { group: "country" }],
  ["screen", { top: 3 }],
  ["screen", { radius: 1, top: 2, group: "country" }],
  ["screen", { radius: 0, top: 1, group: "country:jp" }],
].flatMap(([kind, view]) => players.map((playerId) => [kind, { ...board, ...view, playerId }]));
const merged = await Promise.all(calls.map(([kind, request]) => reads[kind](request)));
// One at a time, since a busy gateway would shed some of so many.
for (const [index, call] of calls.entries()) assert.deepEqual(merged[index], await alone(...call));
assert.deepEqual(batchSizes.splice(0), Array(5).fill(players.length));
assert.equal(merged[0].score, "9223372036854775807");
assert.equal(merged[players.indexOf("absent")], null);

// More than fit are split, also when there are more batches than lanes.
const many = Array.from({ length: 5_500 }, (_, index) => index % players.length);
const ranks = await Promise.all(many.map((at) => reads.rank({ ...board, playerId: players[at] })));
assert.deepEqual(ranks, many.map((at) => merged[at]));
assert.deepEqual(batchSizes.splice(0), [1_000, 1_000, 1_000, 1_000, 1_000, 500]);
const wide = { ...board, playerId: "absent", radius: 100 };
await Promise.all(many.slice(0, 300).map(() => reads.screen(wide)));
assert.deepEqual(batchSizes.splice(0), [248, 52]);

// A bad id fails alone, and a failed batch fails each of its callers and no others.
const badIds = ["", "..", "a\n", "a\x85", "\ud800", "é".repeat(65), 7];
await Promise.all([
  ...badIds.map((playerId) => assert.rejects(reads.rank({ ...board, playerId }), TypeError)),
  ...["p0", "p1"].map((playerId) =>
    assert.rejects(reads.rank({ seasonId: "missing", playerId }), { code: grpc.status.NOT_FOUND }),
  ),
  reads.rank({ ...board, playerId: "p0" }).then((answer) => assert.deepEqual(answer, merged[0])),
]);

gateway.close();
console.log("all agree");
