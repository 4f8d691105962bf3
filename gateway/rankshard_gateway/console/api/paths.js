const part = encodeURIComponent;

export const STATUS_PATH = "/internal/v1/status";
export const seasonPath = (season) => `/v1/seasons/${part(season)}`;
export const seriesPath = (series) => `/v1/series/${part(series)}`;
export const profilePath = (player) => `/v1/players/${part(player)}`;
export const topPath = (season) => `${seasonPath(season)}/leaderboard/top`;
export const playerPath = (season, player) => `${seasonPath(season)}/players/${part(player)}`;
export const historyPath = (season, player) => `/internal${playerPath(season, player)}/history`;
