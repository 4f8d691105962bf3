// Submits a score, reads ranks and a screen, and watches the top.
//
//   node client.js SEASON PLAYER SCORE
//
// It needs RANKSHARD_ADDRESS and RANKSHARD_WRITE_KEY.

import { randomUUID } from "node:crypto";
import { connect } from "./connection.js";
import { mergedReads } from "./merging.js";

const [seasonId, playerId, score] = process.argv.slice(2);
const { RANKSHARD_ADDRESS: address, RANKSHARD_WRITE_KEY: key } = process.env;
// The loader would round a fraction and wrap a number that is too large.
const isWhole = /^-?\d+$/.test(score) && BigInt.asIntN(64, BigInt(score)) === BigInt(score);
if (!isWhole || !address || !key) {
  console.error("Set RANKSHARD_ADDRESS and RANKSHARD_WRITE_KEY, and then run:");
  console.error("node client.js SEASON PLAYER WHOLE_SCORE");
  process.exit(2);
}

const gateway = connect(address, key);
const reads = mergedReads(gateway.read);

try {
  // After UNAVAILABLE, send the same event again: its id makes that harmless.
  const events = [{ eventId: randomUUID(), playerId, score }];
  const { results, writeToken: after } = await gateway.write("applyScores", { seasonId, events });
  console.log(`${results[0].outcome} ${results[0].message}`.trim());

  const screen = await reads.screen({ seasonId, playerId, radius: 1, after });
  if (!screen) throw new Error(`${playerId} is not on the board`);

  // Each asks for one player, as a service's handlers would, and they travel as one call.
  const lines = screen.entries.map(async ({ playerId }) => {
    const found = await reads.rank({ seasonId, playerId, version: screen.leaderboardVersion });
    return `${playerId} is rank ${found.rank} of ${found.total} with ${found.score}`;
  });
  console.log((await Promise.all(lines)).join("\n"));

  // A watch sends the present top at once, and then each change. This stops at the first.
  const watch = gateway.watch("watchTop", { seasonId, limit: 3 });
  for await (const top of watch) {
    for (const each of top.entries) console.log(`#${each.rank} ${each.playerId} ${each.score}`);
    watch.cancel();
    break;
  }
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  gateway.close();
}
