// Finds series and seasons by parts of their ids.

const STATE_ORDER = ["STATE_CLOSING", "STATE_OPEN", "STATE_FINAL"];

function matcher(text) {
  const words = text.toLowerCase().split(/\s+/);
  return (id) => words.every((word) => id.includes(word));
}

// With nothing typed, a series stands for all its seasons.
export function searchBoards(items, text) {
  const [exact, matches] = [text.trim().toLowerCase(), matcher(text)];
  const precedence = (season) =>
    season.season_id === exact ? -1 : STATE_ORDER.indexOf(season.state);
  const series = items
    .filter((item) => !item.season_id && matches(item.series_id))
    .sort((one, other) => (other.series_id === exact) - (one.series_id === exact));
  const seasons = items
    .filter((item) => item.season_id && (exact ? matches(item.season_id) : !item.series_id))
    .sort((one, other) => precedence(one) - precedence(other));
  return {
    series,
    seasons,
    best: seasons[0]?.season_id === exact ? seasons[0] : (series[0] ?? seasons[0]),
  };
}

// By time, since by id ID.14d.10 would come before ID.14d.9.
export const newestFirst = (seasons) =>
  seasons.toSorted((one, other) => Date.parse(other.starts_at) - Date.parse(one.starts_at));
