// A connection to a gateway, built from the .proto files alone.

import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

export const TIMEOUT_MS = 10_000;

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
const options = {
  // Without pings, a client would stay on a link that has gone silent.
  "grpc.keepalive_time_ms": 10_000,
  "grpc.keepalive_timeout_ms": 5_000,
  // A batch of screens can be over the default of 4 MB.
  "grpc.max_receive_message_length": -1,
};

export function connect(address, key) {
  const scores = new ScoreService(address, grpc.credentials.createInsecure(), options);
  const board = new LeaderboardService(address, grpc.credentials.createInsecure(), options);
  const metadata = new grpc.Metadata();
  metadata.set("authorization", `Bearer ${key}`);

  const call = (service, method, request, deadline = Date.now() + TIMEOUT_MS) =>
    new Promise((resolve, reject) => {
      service[method](request, metadata, { deadline }, (error, reply) =>
        error ? reject(error) : resolve(reply),
      );
    });

  return {
    write: (method, request) => call(scores, method, request),
    read: (method, request, deadline) => call(board, method, request, deadline),
    watch: (method, request) => board[method](request, metadata),
    close() {
      scores.close();
      board.close();
    },
  };
}
