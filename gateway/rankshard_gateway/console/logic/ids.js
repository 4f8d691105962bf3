// Ids are exact, so what the eye would miss in one has to be shown.

const MAX_ID_BYTES = 128;

// Emoji and several scripts are spelled with characters that elsewhere only hide a difference.
const NEEDED = [
  String.raw`\u{1F3F4}[\u{E0020}-\u{E007E}]+\u{E007F}`,
  String.raw`(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]\uFE0F?)\u200D(?=\p{Extended_Pictographic})`,
  String.raw`(?<=[\u0600-\u0DFF\u1000-\u109F\u1780-\u18AF])[\u200C\u200D]`,
  String.raw`(?<=\p{Extended_Pictographic})\uFE0F|\uFE0F(?=\u20E3)`,
];
const HIDDEN = [
  String.raw`[\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]`,
  // The ideographic space is too wide to be taken for the plain one.
  String.raw`[^\S \u3000]|^\s|\s$`,
  // Or else an id could pass for the spelling of another.
  String.raw`\\(?=u[0-9a-f]{4})`,
].join("|");
const MARKS = new RegExp(`(${NEEDED.join("|")})|${HIDDEN}`, "gu");

const escaped = (mark) => `\\u${mark.codePointAt(0).toString(16).padStart(4, "0")}`;

export const visible = (text) => text.replace(MARKS, (mark, needed) => needed ?? escaped(mark));

// The ids that someone who typed or pasted this one may have meant.
export function lookalikes(id) {
  const bare = id.replace(MARKS, (_, needed) => needed ?? "").trim();
  const forms = [bare, bare.toLowerCase(), bare.toUpperCase(), bare.normalize()];
  return [...new Set(forms)].filter((form) => form && form !== id && !faultInPlayerId(form));
}

export function faultInPlayerId(id) {
  if (id === "." || id === "..") return "An id cannot be one or two dots.";
  if (/\p{Cc}/u.test(id)) return "An id has no control characters, such as a tab.";
  const isLong = new TextEncoder().encode(id).length > MAX_ID_BYTES;
  return isLong ? `An id has at most ${MAX_ID_BYTES} bytes.` : "";
}

export const exactnessHint = (id) =>
  id === id.trim()
    ? "Ids are exact, letter case included."
    : `This one ${id === id.trimEnd() ? "begins" : "ends"} with a space, and ids are exact.`;
