// Failures in an operator's words.

import { sentence } from "./wording.js";

const BY_REASON = {
  LEDGER_UNAVAILABLE: "The ledger is not answering. Check its database.",
  CONTROL_STORE_UNAVAILABLE: "The control store is not answering.",
  OVERLOADED: "The gateway is overloaded.",
  SEASON_NOT_OPEN: "The season is closing. Confirm again once it is final.",
};

export const explain = (error) => BY_REASON[error.reason] ?? sentence(error.message);

// A browser would refuse to send most of these, in words that suggest a broken network.
export function faultInKey(key) {
  if (!key) return "Paste an admin key.";
  if (/[“”‘’„«»]/.test(key)) return "The key has curly quotes in it. Paste it without them.";
  if (/^["']|["']$/.test(key)) return "The key has quotes around it. Paste it without them.";
  if (/^(export )?RANKSHARD_\w+=/.test(key)) return "Paste only what follows the equals sign.";
  const [stray] = key.match(/[^ -~]/u) ?? [];
  if (!stray) return "";
  const code = stray.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
  return `The key has a character that no key has, U+${code}. Copy it again from its source.`;
}

export const explainRefusal = (error) =>
  error.reason === "PERMISSION_DENIED"
    ? "The console needs an admin key that is not limited to some seasons."
    : explain(error);
