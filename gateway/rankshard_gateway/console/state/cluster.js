// What every page knows of the cluster.

import { ping } from "../api/http.js";
import { STATUS_PATH } from "../api/paths.js";
import { fetched, OFTEN, polled, STEADILY } from "./poll.js";

export const clusterStatus = () => fetched(STATUS_PATH, {}, STEADILY);

// Apart from the status, which is slow when the leader or the ledger is.
export const heartbeat = () => polled("heartbeat", OFTEN, ping);

// Whether what this poll has read may be called current.
export const isTrusted = (poll) => !poll.isInDoubt && !heartbeat().isInDoubt;
