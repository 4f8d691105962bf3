// The cluster: its problems, its long jobs and its shards.

import { megabytes, sentence, whole } from "../logic/wording.js";
import { workIn } from "../logic/work.js";
import { clusterStatus } from "../state/cluster.js";
import { html } from "./dom.js";
import { badge, card, loading, notice, pageHead, pollFailure, quiet } from "./parts.js";
import { table } from "./table.js";
import { workList } from "./work.js";

const { div, p } = html;

const SHARD_COLUMNS = [
  {
    title: "Shard",
    kind: "main",
    cell: (shard) => [shard.name, shard.draining && [" ", badge("Draining", "warn")]],
  },
  { title: "Address", kind: "minor", cell: (shard) => shard.address },
  { title: "Pieces", kind: "minor number", cell: (shard) => whole(shard.pieces) },
  { title: "Keys", kind: "minor number", cell: (shard) => whole(shard.keys) },
  { title: "Memory", kind: "number", cell: (shard) => megabytes(shard.memory_bytes) },
];

const figure = (name, value) => div({ class: "card" }, quiet(name), p({ class: "lead" }, value));

function leadersAccount(status) {
  const work = workIn(status);
  const shards = status.shards.length
    ? table(status.shards, SHARD_COLUMNS, { keyOf: (shard) => shard.address })
    : quiet("No shard is running.");
  return [
    div(
      { id: "figures", class: "tiles figures" },
      figure("Leader", status.leader),
      figure("Open seasons", whole(status.open_seasons)),
      figure("Closing", whole(status.closing_seasons)),
      figure("Final", whole(status.final_seasons)),
      figure("Boards in memory", whole(status.loaded_boards)),
    ),
    card(
      "work",
      "Jobs",
      null,
      work.length
        ? workList(work)
        : quiet("No close, build, ban, erasure, prune or deletion is under way."),
    ),
    card("shards", "Shards", null, shards),
  ];
}

export function clusterPage() {
  const poll = clusterStatus();
  const status = poll.value;
  if (!status) return [pageHead([], "Cluster"), pollFailure(poll), loading(poll)];
  return [
    pageHead([], "Cluster"),
    pollFailure(poll),
    status.problems.length > 0 &&
      div(
        { id: "problems", class: "stack" },
        status.problems.map((text) => notice("bad", sentence(text))),
      ),
    status.leader
      ? leadersAccount(status)
      : quiet("Shards and jobs are known only while a coordinator leads."),
  ];
}
