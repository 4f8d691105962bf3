// A season's rules, state and freshness, and the choice of region.

import { get, repeat, seasonPath } from "./api.js";
import { byId, counted, element, linkTo, place, render, setBadge, short, utc, visible } from "./dom.js";

export function showSummary(season, region, signal) {
  byId("season-name").textContent = season;
  for (const id of ["state", "freshness", "rules", "season-problem"]) byId(id).textContent = "";
  byId("region").onchange = ({ target }) => {
    location.hash = linkTo({ ...place(), region: target.value });
  };

  // A watch is silent on an idle season, whereas `as_of` goes on, so this asks.
  async function refresh() {
    const found = (await get(seasonPath(season), {}, signal)).season;
    drawSeason(found, region);
    const top = await get(`${seasonPath(season)}/leaderboard/top`, { region, limit: 1 }, signal);
    byId("rules").textContent = [counted(top.total, "player"), ...rules(found)].join(" · ");
    const asOf = `as of ${utc(top.as_of)} UTC`;
    if (top.stale) setBadge("freshness", `Stale: ${asOf}`, "bad");
    else setBadge("freshness", top.revision ? `Revision ${top.revision}` : `Fresh ${asOf}`, "good");
  }

  repeat(signal, refresh, (error) => setBadge("freshness", error.message, "bad"));
}

function drawSeason(season, region) {
  setBadge("state", short(season.state), short(season.state));
  byId("season-problem").textContent = season.problem;
  const option = (name) => element("option", { value: name }, name || "All regions");
  render(byId("region"), ...["", ...season.regions].map(option));
  byId("region").hidden = !season.regions.length;
  if (byId("region").value !== region) byId("region").value = region;
}

const tiebreak = (rule) => `${visible(rule.name)} ${short(rule.order).toLowerCase()}`;

function rules(season) {
  return [
    season.order === "ORDER_ASC" ? "lower is better" : "higher is better",
    `operator ${short(season.operator).toLowerCase()}`,
    `ties ${short(season.ties).toLowerCase()}`,
    season.score_format !== "whole" && season.score_format,
    season.tiebreaks.length && `tie-breaks ${season.tiebreaks.map(tiebreak).join(", ")}`,
    season.tiers.length && `tiers ${season.tiers.map((tier) => visible(tier.name)).join(", ")}`,
    season.details && "details",
    season.starts_at && `starts ${utc(season.starts_at)} UTC`,
    season.ends_at && `ends ${utc(season.ends_at)} UTC, grace ${season.grace}`,
  ].filter(Boolean);
}
