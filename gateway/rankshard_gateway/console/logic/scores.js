// Scores in a season's format. A score counts the format's smallest unit, and is never a double.

import { counted, whole } from "./wording.js";

const LOWEST = -(2n ** 63n);
const HIGHEST = 2n ** 63n - 1n;
const WRITTEN = /^([-+]?)(?=\.?\d)(\d*)((?::[0-5]\d){0,2})(?:\.(\d*))?$/;
// As the console shows a whole score. In any other format, a comma may be meant as the point.
const IN_THOUSANDS = /^[-+]?\d{1,3}(,\d{3})+$/;

const decimalsOf = (format) => Number(format.match(/\d$/) ?? 0);
const isTime = (format) => format.startsWith("time");
const padded = (value, width = 2) => String(value).padStart(width, "0");

// For a value that the gateway has written out, which it does unless the format is "whole".
export const written = (count, text) => text || (count === undefined ? "" : whole(count));

export const scoreOf = (holder) => written(holder.score, holder.score_text);

// Each has a name and a value. The season's rules are missing while the ledger is down.
export const tiebreaksOf = (holder, season) =>
  (holder.tiebreaks ?? []).map((count, index) => ({
    name: season?.tiebreaks[index]?.name ?? `Tie-break ${index + 1}`,
    value: written(count, holder.tiebreak_texts?.[index]),
  }));

export function writeScore(count, format) {
  if (format === "whole") return whole(count);
  const [value, decimals] = [BigInt(count), decimalsOf(format)];
  const [size, scale] = [value < 0n ? -value : value, 10n ** BigInt(decimals)];
  const units = isTime(format) ? writeSeconds(size / scale) : size / scale;
  return `${value < 0n ? "-" : ""}${units}${decimals ? `.${padded(size % scale, decimals)}` : ""}`;
}

function writeSeconds(total) {
  const [hours, minutes, seconds] = [total / 3600n, (total / 60n) % 60n, total % 60n];
  return `${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(seconds)}`;
}

export function exampleOf(format) {
  if (format === "whole") return "12";
  return writeScore(89_179_000_000n / 10n ** BigInt(9 - decimalsOf(format)), format);
}

// Gives the count as digits, or throws a RangeError that says what is wrong with `what`.
export function readScore(typed, format, what, { lowest = LOWEST, highest = HIGHEST } = {}) {
  let text = typed.trim();
  if (format === "whole" && IN_THOUSANDS.test(text)) text = text.replaceAll(",", "");
  const [isWritten, sign, first, sixties, fraction = ""] = text.match(WRITTEN) ?? [];
  if (!isWritten || (sixties && !isTime(format))) {
    const kind = isTime(format) ? "a time" : "a number";
    throw new RangeError(`${what} must be ${kind}, such as ${exampleOf(format)}`);
  }
  const decimals = decimalsOf(format);
  if (/[1-9]/.test(fraction.slice(decimals))) {
    const most = decimals ? `at most ${counted(decimals, "decimal")}` : "no decimals";
    throw new RangeError(`${what} can have ${most}`);
  }
  const units = (first + sixties).split(":").reduce((sum, part) => 60n * sum + BigInt(part), 0n);
  const value = BigInt(`${sign}${units}${fraction.slice(0, decimals).padEnd(decimals, "0")}`);
  if (value > BigInt(highest)) {
    throw new RangeError(`${what} is too large: the most is ${writeScore(highest, format)}`);
  }
  if (value < BigInt(lowest)) {
    throw new RangeError(`${what} is too small: the least is ${writeScore(lowest, format)}`);
  }
  return String(value);
}

// Bounds that leave nothing out are undefined.
export function boundsOf(lowest, highest) {
  const unless = (limit, bound) => (bound === String(limit) ? undefined : bound);
  return { lowest: unless(LOWEST, lowest), highest: unless(HIGHEST, highest) };
}

// A correction sets a total.
export const correctionBounds = (season) =>
  boundsOf(season.min_total ?? season.min_score, season.max_total ?? season.max_score);
