// A player's history, newest first. Only its first page is polled.

import { get, pages } from "../api/http.js";
import { historyPath } from "../api/paths.js";
import { absenceIn, settlingItem } from "../logic/standing.js";
import { kept, redraw } from "./drawing.js";
import { Poll, polled, SELDOM, STEADILY } from "./poll.js";

const FIRST_PAGE = 10;
const LATER_PAGES = 100;
// How far back the cause of a ban is looked for.
const SEARCHED_ITEMS = 5_000;

const identity = (item) => [item.received_at, item.action, item.event_id, item.outcome].join();

class History {
  items;
  olderToken = "";
  olderError;
  poll;
  #read;

  constructor(path, signal) {
    this.#read = (query) => get(path, { newest_first: true, ...query }, signal);
    this.poll = new Poll(() => this.#readNewest(), STEADILY, signal);
  }

  async #readNewest() {
    const { items, next_page_token: token } = await this.#read({ limit: FIRST_PAGE });
    const joint = token ? (this.items?.map(identity).indexOf(identity(items.at(-1))) ?? -1) : -1;
    if (joint < 0) Object.assign(this, { items, olderToken: token });
    else this.items = [...items, ...this.items.slice(joint + 1)];
  }

  async showOlder() {
    const token = this.olderToken;
    try {
      const page = await this.#read({ limit: LATER_PAGES, page_token: token });
      if (token !== this.olderToken) return;
      this.items = [...this.items, ...page.items];
      Object.assign(this, { olderToken: page.next_page_token, olderError: undefined });
    } catch (error) {
      this.olderError = error;
    }
    redraw();
  }
}

export const historyOf = (season, player) =>
  kept(["history", season, player], (signal) => new History(historyPath(season, player), signal));

async function searchBack(path, signal) {
  const items = [];
  for await (const page of pages(path, { newest_first: true }, signal)) {
    items.push(...page.items);
    if (settlingItem(page.items) || items.length >= SEARCHED_ITEMS) return absenceIn(items, false);
  }
  return absenceIn(items, true);
}

// Why a player is not on the board, once that is known. A ban may lie behind many refused events.
export function absenceOf(season, player) {
  const { items, olderToken } = historyOf(season, player);
  if (!items) return undefined;
  if (!olderToken || settlingItem(items)) return absenceIn(items, !olderToken);
  const path = historyPath(season, player);
  return polled(["absence", path], SELDOM, (signal) => searchBack(path, signal)).value;
}
