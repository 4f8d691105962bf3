// Values as people read them.

export const whole = (digits) => BigInt(digits).toLocaleString("en");

export const counted = (digits, noun) =>
  `${whole(digits)} ${noun}${BigInt(digits) === 1n ? "" : "s"}`;

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const sentence = (text) => capitalized(text).replace(/(?<![.?])$/, ".");

// ACTION_SET_METADATA is "set metadata".
export const enumWords = (name) =>
  name
    .slice(name.indexOf("_") + 1)
    .toLowerCase()
    .replaceAll("_", " ");

export const moment = (time) => `${time.slice(0, 10)} ${timeOfDay(time)}`;
export const timeOfDay = (time) => `${time.slice(11, 19)} UTC`;

const UNITS = [
  ["d", 86_400],
  ["h", 3_600],
  ["min", 60],
];

// Of the API's "300s".
export function duration(text) {
  const seconds = parseFloat(text);
  const [unit, size] = UNITS.find(([, each]) => seconds && seconds % each === 0) ?? ["s", 1];
  return `${seconds / size} ${unit}`;
}

// Rounded up, since rank 434 of 43,354 is not in the top 1%.
const PERCENT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, roundingMode: "ceil" });
export const topPercent = (percent) => `top ${PERCENT.format(String(percent))}%`;

export const megabytes = (bytes) => `${(Number(bytes) / 1e6).toFixed(1)} MB`;
