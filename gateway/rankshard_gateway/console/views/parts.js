// The pieces that every page is made of.

import { linkTo } from "../logic/address.js";
import { explain } from "../logic/failures.js";
import { visible } from "../logic/ids.js";
import { capitalized, enumWords, whole } from "../logic/wording.js";
import { heartbeat } from "../state/cluster.js";
import { kept, redraw } from "../state/drawing.js";
import { html } from "./dom.js";

const { a, bdi, dd, div, dl, dt, form, h1, h2, input, nav, p, section, span, strong } = html;

const STATE_TONES = { STATE_OPEN: "good", STATE_CLOSING: "warn" };
const FIRST_ROWS = 25;
const MORE_ROWS = 100;

// Whatever a player, a game or an operator has chosen.
export const usersText = (text) => text && bdi({ class: "users" }, visible(text));

export const link = (place, ...children) => a({ href: linkTo(place) }, ...children);
export const quiet = (...children) => p({ class: "quiet" }, ...children);
export const badge = (text, tone = "", id) => span({ id, class: `badge ${tone}` }, text);

export function stateBadge({ state, problem, starts_at: start }, id) {
  if (problem && state === "STATE_CLOSING") return badge("Cannot close", "bad", id);
  if (state === "STATE_OPEN" && Date.parse(start) > Date.now())
    return badge("Upcoming", "accent", id);
  return badge(capitalized(enumWords(state)), STATE_TONES[state], id);
}

// One that is unavailable stays in the order of tabs, since a disabled one would drop the focus.
export const button = (label, onclick, attributes = {}) =>
  html.button(
    {
      type: "button",
      onclick: onclick || null,
      "aria-disabled": !onclick && "true",
      ...attributes,
    },
    label,
  );

export const notice = (tone, ...children) =>
  div(
    { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status", "data-key": "notice" },
    ...children,
  );

export const failure = (error) => error && notice("bad", explain(error));

// The frame speaks of a gateway that does not answer, once for the whole page.
export const pollFailure = ({ error }) =>
  !(error?.reason === "NO_ANSWER" && heartbeat().isInDoubt) && failure(error);

export const emptyState = (title, ...advice) =>
  div({ class: "empty" }, strong(title), p(...advice));

export const loading = (poll) => !poll.error && quiet(poll.isLate ? "Still loading…" : "Loading…");

export const card = (id, title, beside, ...children) =>
  section(
    { id, class: "card", tabindex: -1 },
    div({ class: "card-head" }, h2(title), beside),
    ...children,
  );

export const pageHead = (trail, title, ...beside) =>
  div(
    { class: "page-head", "data-key": "head" },
    trail.length > 0 && nav({ class: "trail", "aria-label": "Breadcrumb" }, trail),
    div({ class: "row" }, h1(title), ...beside),
  );

export const tabs = (label, choices) =>
  nav(
    { class: "tabs", "aria-label": label, "data-key": label },
    choices.map(({ text, place, isCurrent }) =>
      a({ href: linkTo(place), "aria-current": isCurrent && "page" }, text),
    ),
  );

// Pairs of a name and a value. Those with no value are left out.
export const facts = (pairs, kind = "facts") =>
  dl(
    { class: kind },
    pairs.map(([name, value]) => value && div(dt(name), " ", dd(value), " ")),
  );

export const onSubmit = (take) => (event) => {
  event.preventDefault();
  take(new FormData(event.target));
};

// A phone must not mend the spelling of an id.
export const EXACT = { autocomplete: "off", autocapitalize: "none", spellcheck: "false" };

export const playerSearch = (player, find) =>
  form(
    {
      id: "find-player",
      class: "row search",
      role: "search",
      onsubmit: onSubmit((typed) => find(typed.get("player"))),
    },
    input({
      ...EXACT,
      name: "player",
      type: "search",
      value: player ?? "",
      required: "",
      placeholder: "Find a player by exact id",
      "aria-label": "Player id",
      "aria-keyshortcuts": "/",
    }),
    html.button("Find"),
  );

// Draws the first rows, and offers the rest a part at a time.
export function inParts(key, rows, drawRows) {
  const shown = kept(["rows", key], () => ({ count: FIRST_ROWS }));
  const showMore = () => {
    shown.count += MORE_ROWS;
    redraw();
  };
  const count = span({ class: "quiet" }, `${whole(shown.count)} of ${whole(rows.length)}`);
  return [
    drawRows(rows.slice(0, shown.count)),
    rows.length > shown.count && div({ class: "row" }, button("Show more", showMore), count),
  ];
}
