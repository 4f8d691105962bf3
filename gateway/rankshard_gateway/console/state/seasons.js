// Reads about seasons and series.

import { seasonPath, seriesPath } from "../api/paths.js";
import { fetched, OFTEN, STEADILY } from "./poll.js";

export const seasonNamed = (id) => fetched(seasonPath(id), {}, OFTEN);
export const seriesNamed = (id) => fetched(seriesPath(id), {}, STEADILY);

// The id is all that these reads send, so one that is invalid names nothing either.
export const isGone = (poll) =>
  ["SEASON_NOT_FOUND", "SERIES_NOT_FOUND", "INVALID_ARGUMENT"].includes(poll.error?.reason);
