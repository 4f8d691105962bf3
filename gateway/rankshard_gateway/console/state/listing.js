// Lists of series and seasons. There may be 10,000, so only a short one is polled. When the status
// counts other seasons, a short one is read again at once, and a long one if the operator asks.

import { pages } from "../api/http.js";
import { clusterStatus } from "./cluster.js";
import { kept, redraw } from "./drawing.js";
import { Poll, SELDOM } from "./poll.js";

const SHORT_LIST = 200;

const countsIn = (status) =>
  status?.leader
    ? [status.open_seasons, status.closing_seasons, status.final_seasons].join()
    : undefined;

class Listing {
  items;
  isOutdated = false;
  isDue = true;
  poll;
  #read;
  // The status' counts as they were at the last read.
  #counts;

  constructor(read) {
    this.#read = read;
  }

  get #isShort() {
    return (this.items?.length ?? 0) <= SHORT_LIST;
  }

  open(signal) {
    const readIfDue = () => (this.isDue ||= this.#isShort) && this.#readAgain(signal);
    this.poll = new Poll(readIfDue, SELDOM, signal);
    return this;
  }

  compareWith(status) {
    const counts = countsIn(status);
    this.#counts ??= counts;
    this.isOutdated = Boolean(counts) && counts !== this.#counts;
    if (this.isOutdated && this.#isShort && !this.isDue) this.refresh();
    return this;
  }

  refresh() {
    this.isDue = true;
    this.poll.refresh();
    redraw();
  }

  async #readAgain(signal) {
    this.#counts = undefined;
    this.items = await this.#read(signal);
    this.isDue = false;
  }
}

async function readAll(path, field, query, signal) {
  const items = [];
  for await (const page of pages(path, query, signal)) items.push(...page[field]);
  return items;
}

const readSeasons = (query, signal) => readAll("/v1/seasons", "seasons", query, signal);

// It outlasts its page, so that coming back costs nothing.
const everything = new Listing(async (signal) => [
  ...(await readAll("/v1/series", "series", {}, signal)),
  ...(await readSeasons({}, signal)),
]);

// Every series, and every season.
export const allBoards = () =>
  kept("all boards", (signal) => everything.open(signal)).compareWith(clusterStatus().value);

export function seasonsOfPeriod(series, period) {
  const query = { series_id: series, prefix: `${series}.${period}` };
  const open = (signal) => new Listing(() => readSeasons(query, signal)).open(signal);
  return kept(["seasons", query], open).compareWith(clusterStatus().value);
}
