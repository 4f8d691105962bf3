// The list of seasons.

import { get, repeat } from "./api.js";
import { byId, element, linkTo, place, render, short, whole } from "./dom.js";

const REFRESH_MILLISECONDS = 5000;
const MOST_SHOWN = 200;

export function showSeasons(signal) {
  let seasons = [];

  function draw() {
    const filter = byId("season-filter").value.trim().toLowerCase();
    const matching = seasons.filter((season) => season.season_id.includes(filter));
    render(byId("seasons"), ...matching.slice(0, MOST_SHOWN).map(item));
    const more = matching.length - MOST_SHOWN;
    let note = more > 0 ? `${whole(more)} more: type a filter.` : "";
    if (!seasons.length) note = "None yet. Run: rankshard season create ID";
    byId("seasons-note").textContent = note;
  }

  async function refresh() {
    seasons = await listSeasons(signal);
    const first = seasons.find((season) => season.state === "STATE_OPEN") ?? seasons[0];
    if (first && !place().season) location.replace(linkTo({ season: first.season_id }));
    draw();
  }

  byId("season-filter").oninput = draw;
  addEventListener("hashchange", draw, { signal });
  const onError = (error) => (byId("seasons-note").textContent = error.message);
  repeat(signal, refresh, onError, REFRESH_MILLISECONDS);
}

async function listSeasons(signal) {
  const seasons = [];
  let token = "";
  do {
    const page = await get("/v1/seasons", { page_token: token }, signal);
    seasons.push(...page.seasons);
    token = page.next_page_token;
  } while (token);
  return seasons;
}

function item({ season_id: season, state }) {
  const link = element(
    "a",
    { href: linkTo({ season }), "aria-current": season === place().season },
    element("span", { class: "id" }, season),
    element("span", { class: `badge ${short(state)}` }, short(state)),
  );
  return element("li", {}, link);
}
