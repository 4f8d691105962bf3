// One player: search, standing, neighbours and history.

import { askToAdjust } from "./adjust.js";
import { get, playerPath, repeat } from "./api.js";
import { byId, linkTo, render, short, table, utc, visible, whole } from "./dom.js";
import { entryTable, tiebreakNames, tiebreaksOf, written } from "./entries.js";

const RADIUS = 3;
const HISTORY_PAGE = 200;

export function showPlayer(season, region, player, signal) {
  const search = byId("search").elements.player;
  search.value = player ?? "";
  byId("search").onsubmit = (event) => {
    event.preventDefault();
    location.hash = linkTo({ season, region, player: search.value });
  };
  byId("player").hidden = true;
  byId("player-error").textContent = "";
  if (!player) return;

  const path = playerPath(season, player);
  const namesFor = tiebreakNames(season);
  // Only the last page of the history can grow, so the earlier ones are not read again.
  const earlier = [];
  let historyToken = "";

  async function refresh() {
    const query = { limit: HISTORY_PAGE, page_token: historyToken };
    const [around, history] = await Promise.all([
      neighbors(path, region, signal),
      get(`/internal${path}/history`, query, signal),
    ]);
    const names = await namesFor([...(around?.entries ?? []), ...history.items]);
    if (signal.aborted || query.page_token !== historyToken) return;
    drawStanding(around, player, names);
    drawHistory([...earlier, ...history.items], names);
    byId("more-history").hidden = !history.next_page_token;
    byId("more-history").onclick = () => {
      earlier.push(...history.items);
      historyToken = history.next_page_token;
      byId("more-history").hidden = true;
    };
    byId("player").hidden = false;
    byId("player-error").textContent = "";
  }

  byId("player-name").textContent = visible(player);
  const onError = (error) => (byId("player-error").textContent = error.message);
  for (const button of byId("player").querySelectorAll("[data-action]")) {
    button.onclick = () =>
      askToAdjust(season, player, button.dataset.action, button.textContent).catch(onError);
  }
  repeat(signal, refresh, onError);
}

async function neighbors(path, region, signal) {
  try {
    return await get(`${path}/neighbors`, { region, radius: RADIUS }, signal);
  } catch (error) {
    if (error.reason === "PLAYER_NOT_FOUND") return null;
    throw error;
  }
}

function drawStanding(around, player, names) {
  const own = around?.entries.find((entry) => entry.player_id === player);
  byId("standing").textContent = own
    ? `Rank ${whole(own.rank)} of ${whole(around.total)}, top ${roundedUp(own.top_percent)}%`
    : "Not on this board.";
  render(byId("neighbors"), ...(own ? [entryTable(around.entries, names, player)] : []));
}

function noteOn(item, names) {
  const tiebreaks = tiebreaksOf(item, names).map((pair) => pair.join(" "));
  const words = [item.actor, item.reason, item.match_id, item.message].filter(Boolean).join(": ");
  return [tiebreaks.join(", "), item.metadata, words].filter(Boolean).join(" · ");
}

function drawHistory(items, names) {
  const rows = items.map((item) => [
    utc(item.received_at).slice(5),
    short(item.action).toLowerCase().replaceAll("_", " "),
    written(item.score, item.score_text),
    short(item.outcome).toLowerCase().replaceAll("_", " "),
    visible(noteOn(item, names)),
  ]);
  render(byId("history"), table(["Received, UTC", "Action", "#Score", "Outcome", "Note"], rows));
}

// To three digits. Rank 434 of 43,354 is not in the top 1%.
function roundedUp(percent) {
  const options = { maximumSignificantDigits: 3, roundingMode: "ceil" };
  return new Intl.NumberFormat("en", options).format(String(percent));
}
