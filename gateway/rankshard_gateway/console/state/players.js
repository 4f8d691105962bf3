// Reads about one player.

import { get } from "../api/http.js";
import { playerPath, profilePath } from "../api/paths.js";
import { lookalikes } from "../logic/ids.js";
import { fetched, OFTEN, ONCE, polled, SELDOM, STEADILY } from "./poll.js";

const RADIUS = 2;

// Gives null if the view lacks the player.
const readAbout = (path, query, signal) =>
  get(path, query, signal).catch((error) => {
    if (error.reason === "PLAYER_NOT_FOUND") return null;
    throw error;
  });

const followed = (path, query, pause) =>
  polled([path, query], pause, (signal) => readAbout(path, query, signal));

export const neighborsOf = (season, player, view) =>
  followed(`${playerPath(season, player)}/neighbors`, { ...view, radius: RADIUS }, OFTEN);

export const rankOf = (season, player, view) =>
  followed(`${playerPath(season, player)}/rank`, view, STEADILY);

// It costs a read of every open season that has the prefix.
export const profileOf = (player, prefix) => fetched(profilePath(player), { prefix }, SELDOM);

// Those of an unknown id's lookalikes that are on this board, or with no season on any open one.
export function meantInstead(player, season) {
  const exists = async (id, signal) =>
    season
      ? readAbout(`${playerPath(season, id)}/rank`, {}, signal)
      : (await get(profilePath(id), {}, signal)).seasons.length;
  const search = async (signal) => {
    const found = [];
    for (const id of lookalikes(player)) if (await exists(id, signal)) found.push(id);
    return found;
  };
  return polled(["lookalikes", season, player], ONCE, search).value ?? [];
}
