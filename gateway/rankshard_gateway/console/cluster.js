// The cluster's health: problems, leader, shards, builds and jobs.

import { get, repeat } from "./api.js";
import { byId, counted, element, render, setBadge, table, whole } from "./dom.js";

const REFRESH_MILLISECONDS = 2000;

export function showCluster(signal) {
  const refresh = async () => draw(await get("/internal/v1/status", {}, signal));
  const onError = (error) => {
    setBadge("health", "Health unknown", "bad");
    render(byId("cluster"), element("p", { class: "error" }, error.message));
  };
  repeat(signal, refresh, onError, REFRESH_MILLISECONDS);
}

function draw(status) {
  if (status.healthy) setBadge("health", "Healthy", "good");
  else setBadge("health", counted(status.problems.length, "problem"), "bad");
  const shards = status.shards.map((shard) => [
    shard.name + (shard.draining ? " (draining)" : ""),
    whole(shard.keys),
    (shard.memory_bytes / 1e6).toFixed(1),
  ]);
  const seasons = ["open", "closing", "final"].map(
    (state) => `${whole(status[`${state}_seasons`])} ${state}`,
  );
  render(
    byId("cluster"),
    ...status.problems.map((problem) => element("p", { class: "error" }, problem)),
    element("p", {}, `Leader: ${status.leader || "none"}`),
    element("p", {}, `Seasons: ${seasons.join(", ")}`),
    table(["Shard", "#Keys", "#MB"], shards),
    ...[...status.builds, ...status.jobs].map((work) => element("p", { class: "quiet" }, work)),
  );
}
