// Lists of series and seasons. There may be 10,000, so a list is never polled. It is read again
// when the status counts other seasons: a short one at once, and a long one if the operator asks.

import { pages } from "../api/http.js";
import { clusterStatus } from "./cluster.js";
import { kept, redraw } from "./drawing.js";
import { OFTEN, Poll } from "./poll.js";

const SHORT_LIST = 200;

const countsIn = (status) =>
  status?.leader ? [status.open_seasons, status.closing_seasons, status.final_seasons].join() : undefined;

class Listing {
  items;
  isOutdated = false;
  isDue = true;
  poll;
  #counts;
  #read;

  constructor(read) {
    this.#read = read;
  }

  get #isShort() {
    return (this.items?.length ?? 0) <= SHORT_LIST;
  }

  follow(status, signal) {
    this.isDue ||= this.#isShort;
    this.poll = new Poll(() => this.#check(countsIn(status.value), signal), OFTEN, signal);
    return this;
  }

  refresh() {
    this.isDue = true;
    this.poll.refresh();
    redraw();
  }

  async #check(counts, signal) {
    this.#counts ??= counts;
    this.isOutdated ||= Boolean(counts) && counts !== this.#counts;
    this.isDue ||= this.isOutdated && this.#isShort;
    if (!this.isDue) return;
    this.items = await this.#read(signal);
    this.#counts = counts;
    this.isDue = this.isOutdated = false;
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
export function allBoards() {
  const status = clusterStatus();
  return kept("all boards", (signal) => everything.follow(status, signal));
}

export function seasonsOfPeriod(series, period) {
  const [status, query] = [clusterStatus(), { series_id: series, prefix: `${series}.${period}` }];
  const read = (signal) => readSeasons(query, signal);
  return kept(["seasons", query], (signal) => new Listing(read).follow(status, signal));
}
