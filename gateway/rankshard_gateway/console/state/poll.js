// Values that are asked for again and again, one call at a time, while the tab is in view.

import { get } from "../api/http.js";
import { kept, redraw } from "./drawing.js";

// The times from one call to the next, in milliseconds.
export const OFTEN = 1_000;
export const STEADILY = 2_000;
export const SELDOM = 10_000;
export const ONCE = Infinity;

const LATE_MILLISECONDS = 3_000;
const running = new Set();

export class Poll {
  // The last that was read, which a failure leaves in place.
  value;
  error;
  readAt;
  isLate = false;
  #isWanted = false;
  #wake = () => {};

  constructor(load, pause, signal) {
    running.add(this);
    signal.addEventListener("abort", () => this.#wake());
    this.#run(load, pause, signal).finally(() => running.delete(this));
  }

  get isInDoubt() {
    return this.isLate || Boolean(this.error);
  }

  refresh() {
    this.#isWanted = true;
    this.#wake();
  }

  async #run(load, pause, signal) {
    while (!signal.aborted) {
      this.#isWanted = false;
      await this.#ask(load, signal);
      if (signal.aborted || (pause === ONCE && !this.error)) return;
      if (!this.#isWanted) await this.#rest(this.error ? Math.min(pause, STEADILY) : pause);
    }
  }

  async #ask(load, signal) {
    const lateness = setTimeout(() => {
      this.isLate = true;
      redraw();
    }, LATE_MILLISECONDS);
    try {
      this.value = await load(signal);
      this.error = undefined;
      this.readAt = new Date();
    } catch (error) {
      this.error = error;
    }
    clearTimeout(lateness);
    this.isLate = false;
    if (!signal.aborted) redraw();
  }

  // Polls keep in step, so that the parts of a page are nearly always of one version.
  async #rest(pause) {
    const milliseconds = Math.ceil(pause - (performance.now() % pause));
    let timer;
    await new Promise((resolve) => {
      this.#wake = resolve;
      timer = setTimeout(() => document.hidden || resolve(), milliseconds);
    });
    clearTimeout(timer);
  }
}

export function refreshAll() {
  for (const poll of running) poll.refresh();
}

export const polled = (key, pause, load) => kept(key, (signal) => new Poll(load, pause, signal));

export const fetched = (path, query, pause) =>
  polled([path, query], pause, (signal) => get(path, query, signal));

document.addEventListener("visibilitychange", () => document.hidden || refreshAll());
