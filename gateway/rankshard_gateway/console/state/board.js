// A view of a board. Its top is live, and any other page is of the version that was on screen.

import { get } from "../api/http.js";
import { topPath } from "../api/paths.js";
import { kept, redraw } from "./drawing.js";
import { OFTEN, Poll } from "./poll.js";

const PAGE = 20;

// The fields of a read that choose the view in an address.
export const viewAt = ({ region, group, revision }) => ({ region, group, revision });

class Board {
  top;
  // The page that has been turned to, if any.
  held;
  // Whether its version had expired, so that it is of a newer one than the page before.
  hasSkipped = false;
  turnError;
  #read;
  #turns = 0;

  constructor(season, view, signal) {
    this.#read = (query) => get(topPath(season), query, signal);
    this.top = new Poll(() => this.#read({ ...view, limit: PAGE }), OFTEN, signal);
    this.startAt = (start) => this.#turn({ ...view, limit: PAGE, start });
  }

  get page() {
    return this.held ?? this.top.value;
  }

  turnTo(token) {
    this.#turn({ page_token: token });
  }

  goLive() {
    this.#turns += 1;
    this.#show({});
  }

  async #turn(query) {
    const turn = (this.#turns += 1);
    const shown = await this.#readPage(query).catch((turnError) => ({
      held: this.held,
      turnError,
    }));
    if (turn === this.#turns) this.#show(shown);
  }

  async #readPage(query) {
    try {
      return { held: await this.#read(query) };
    } catch (error) {
      if (error.reason !== "VERSION_EXPIRED" || !error.metadata.page_token) throw error;
      return {
        held: await this.#read({ page_token: error.metadata.page_token }),
        hasSkipped: true,
      };
    }
  }

  #show({ held, hasSkipped = false, turnError }) {
    Object.assign(this, { held, hasSkipped, turnError });
    redraw();
  }
}

export const boardAt = (place) =>
  kept(
    ["board", place.season, viewAt(place)],
    (signal) => new Board(place.season, viewAt(place), signal),
  );
