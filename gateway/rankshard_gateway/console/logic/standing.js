// What a history says of a player. Items are newest first.

export const isAccepted = ({ outcome }) =>
  ["OUTCOME_APPLIED", "OUTCOME_UNCHANGED"].includes(outcome);

const isDone = (item, ...actions) =>
  isAccepted(item) && actions.some((action) => item.action === `ACTION_${action}`);

// The latest item that shows whether they are banned. A correction does not: it lifts no ban.
export const settlingItem = (items) => items.find((item) => isDone(item, "BAN", "UNBAN", "SCORE"));

// An admin's write to a mistyped id leaves a history too.
const showsAPlayer = (item) =>
  item.action === "ACTION_SCORE" ||
  item.score_after !== undefined ||
  (item.action === "ACTION_REMOVE" && item.outcome === "OUTCOME_APPLIED");

// Why a player is not on the board: a kind, and the action that caused it if that is among these.
export function absenceIn(items, isWhole) {
  const isNobody = isWhole && !items.some(showsAPlayer);
  const settling = settlingItem(items);
  if (settling?.action === "ACTION_BAN") return { kind: "banned", cause: settling, isNobody };
  if (isNobody) return { kind: "unknown", isNobody };
  if (!settling && items.some((item) => item.outcome === "OUTCOME_BANNED"))
    return { kind: "banned" };
  const latest = items.find((item) => isDone(item, "SCORE", "CORRECT", "REMOVE", "VOID"));
  if (latest?.action === "ACTION_REMOVE") return { kind: "removed", cause: latest };
  return { kind: latest?.score_after === undefined ? "scoreless" : "unpublished" };
}

export const voidedEvents = (items) =>
  new Set(items.filter((item) => isDone(item, "VOID")).map((item) => item.voided_event_id));

// An event that only the player's others kept out may count once those are void.
export const couldCount = (item) =>
  item.action === "ACTION_SCORE" &&
  !["OUTCOME_BANNED", "OUTCOME_OUT_OF_SEASON", "OUTCOME_CONFLICT"].includes(item.outcome);
