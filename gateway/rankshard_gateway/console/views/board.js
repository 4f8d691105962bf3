// A page of a board, and the ways to turn it.

import { counted, timeOfDay, whole } from "../logic/wording.js";
import { isTrusted } from "../state/cluster.js";
import { html } from "./dom.js";
import { entryTable } from "./entries.js";
import {
  badge,
  button,
  card,
  emptyState,
  failure,
  loading,
  notice,
  onSubmit,
  pollFailure,
  usersText,
} from "./parts.js";

const { div, form, input, span } = html;

const SKIPPED =
  "The version that you were reading has expired. This page goes on from the same score in the " +
  "newest one, so players who have moved may repeat or be missed.";

function mode({ top, held }) {
  const show = (text, tone) => badge(text, tone, "mode");
  if (held)
    return show(
      held.revision ? `Held at revision ${held.revision}` : `Held at ${timeOfDay(held.as_of)}`,
      "warn",
    );
  if (!top.value || top.value.revision) return null;
  return isTrusted(top) && !top.value.stale ? show("Live", "good") : show("Not live", "bad");
}

function pager(board) {
  const { page, held } = board;
  if (!held && !page?.next_page_token) return null;
  const turn = (token) => token && (() => board.turnTo(token));
  return div(
    { class: "row end" },
    button(page.revision ? "Top" : "Live top", held && (() => board.goLive())),
    button("Previous", turn(page.previous_page_token)),
    button("Next", turn(page.next_page_token)),
  );
}

function foot(board) {
  const { entries, total } = board.page;
  if (BigInt(total) === BigInt(entries.length)) return null;
  const [first, last] = [entries[0], entries.at(-1)].map((entry) => entry && whole(entry.position));
  return form(
    {
      id: "jump",
      class: "row",
      onsubmit: onSubmit((typed) => board.startAt(typed.get("start"))),
    },
    span({ class: "quiet" }, first && `${first} to ${last} of ${whole(total)}`),
    input({
      class: "end",
      name: "start",
      type: "number",
      min: 1,
      max: total,
      required: "",
      placeholder: "Position",
      "aria-label": "Position",
    }),
    html.button("Go"),
  );
}

function nobody({ page }, place) {
  if (page.total !== "0") return emptyState("Nobody is this far down", "Choose another position.");
  if (place.group)
    return emptyState("Nobody is in this group", "Values are exact, letter case included.");
  return emptyState(
    "No scores",
    page.revision ? "It closed with nobody on it." : "Players appear here as their results arrive.",
  );
}

export function boardCard(board, season, place, picker) {
  const { page } = board;
  const rows = () =>
    page.entries.length ? entryTable(page.entries, season, place) : nobody(board, place);
  return card(
    "board",
    usersText(place.group ?? place.region) ?? "Board",
    [page && span({ class: "quiet" }, counted(page.total, "player")), mode(board)],
    div({ id: "board-controls", class: "row" }, picker, pager(board)),
    failure(board.turnError) || pollFailure(board.top),
    board.hasSkipped && notice("warn", SKIPPED),
    page ? [rows(), foot(board)] : loading(board.top),
  );
}
