// A client built from the .proto files alone. It submits a score, reads the rank, and watches.
//
//   node client.js SEASON PLAYER SCORE
//
// It needs RANKSHARD_ADDRESS and RANKSHARD_WRITE_KEY.

import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const [seasonId, playerId, score] = process.argv.slice(2);
const { RANKSHARD_ADDRESS: address, RANKSHARD_WRITE_KEY: key } = process.env;
// The loader would round a fraction and wrap a number that is too large.
if (!/^-?\d+$/.test(score) || BigInt.asIntN(64, BigInt(score)) !== BigInt(score) || !address) {
  console.error("Set RANKSHARD_ADDRESS, then: node client.js SEASON PLAYER WHOLE_SCORE");
  process.exit(2);
}

const definition = protoLoader.loadSync(
  ["rankshard/v1/leaderboard.proto", "rankshard/v1/scores.proto"],
  {
    includeDirs: [fileURLToPath(new URL("../../proto", import.meta.url))],
    // Scores and versions have 64 bits, which a JavaScript number would round.
    longs: String,
    enums: String,
    defaults: true,
  },
);
const { LeaderboardService, ScoreService } = grpc.loadPackageDefinition(definition).rankshard.v1;
// Without pings, a client would stay on a link that has gone silent.
const keepalive = { "grpc.keepalive_time_ms": 10_000, "grpc.keepalive_timeout_ms": 5_000 };
const scores = new ScoreService(address, grpc.credentials.createInsecure(), keepalive);
const board = new LeaderboardService(address, grpc.credentials.createInsecure(), keepalive);
const metadata = new grpc.Metadata();
metadata.set("authorization", `Bearer ${key}`);

const call = (service, method, request) =>
  new Promise((resolve, reject) => {
    const options = { deadline: Date.now() + 10_000 };
    service[method](request, metadata, options, (error, reply) =>
      error ? reject(error) : resolve(reply),
    );
  });

try {
  // After UNAVAILABLE, send the same event again: its id makes that harmless.
  const events = [{ eventId: randomUUID(), playerId, score }];
  const { results, writeToken } = await call(scores, "applyScores", { seasonId, events });
  console.log(`${results[0].outcome} ${results[0].message}`.trim());

  const { entry, total } = await call(board, "getRank", { seasonId, playerId, after: writeToken });
  console.log(`${entry.playerId} is rank ${entry.rank} of ${total} with ${entry.score}`);

  // A watch sends the present top at once, and then each change. This stops at the first.
  const watch = board.watchTop({ seasonId, limit: 3 }, metadata);
  for await (const top of watch) {
    for (const each of top.entries) console.log(`#${each.rank} ${each.playerId} ${each.score}`);
    watch.cancel();
    break;
  }
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  scores.close();
  board.close();
}
