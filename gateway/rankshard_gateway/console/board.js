// The board: its top is live, and paging stays on one version.

import { get, latestOnly, repeat, seasonPath, watch } from "./api.js";
import { byId, element, render } from "./dom.js";
import { entryTable, tiebreakNames } from "./entries.js";

const PAGE = 20;
const newMode = latestOnly();

export function showBoard(season, region, viewSignal) {
  const path = `${seasonPath(season)}/leaderboard/top`;
  const begin = () => AbortSignal.any([viewSignal, newMode()]);
  const namesFor = tiebreakNames(season);
  const onError = (error) => (byId("board-error").textContent = error.message);

  async function draw(signal, page, note, previous, next) {
    const names = await namesFor(page.entries);
    if (signal.aborted) return;
    const empty = element("p", { class: "quiet" }, "No scores yet.");
    render(byId("board"), page.entries.length ? entryTable(page.entries, names) : empty);
    byId("board-note").textContent = note;
    byId("board-error").textContent = "";
    offer("previous", previous);
    offer("next", next);
  }

  function offer(id, query) {
    Object.assign(byId(id), { disabled: !query, onclick: () => turnTo(query) });
  }

  function goLive() {
    const signal = begin();
    byId("live").disabled = true;
    async function follow() {
      for await (const top of watch(`${path}:watch`, { region, limit: PAGE }, signal)) {
        // A watch is silent while the top stays the same, so its version may have expired.
        const next = { region, limit: PAGE, start: PAGE + 1 };
        await draw(signal, top, "live", null, Number(top.total) > PAGE && next);
      }
    }
    repeat(signal, follow, onError);
  }

  async function turnTo(query) {
    const signal = begin();
    const byToken = (token) => token && { page_token: token };
    byId("live").disabled = false;
    try {
      const page = await get(path, query, signal);
      const note = `held at version ${page.leaderboard_version}`;
      const [previous, next] = [page.previous_page_token, page.next_page_token].map(byToken);
      await draw(signal, page, note, previous, next);
    } catch (error) {
      if (error.metadata?.page_token) turnTo(byToken(error.metadata.page_token));
      else if (!signal.aborted) onError(error);
    }
  }

  render(byId("board"));
  for (const id of ["previous", "next"]) offer(id, null);
  byId("live").onclick = goLive;
  goLive();
}
