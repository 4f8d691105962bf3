// Draws the page that the address names, whenever it or any data changes.

import { session } from "./api/session.js";
import { currentPlace, linkTo } from "./logic/address.js";
import { signIn, signOut } from "./state/access.js";
import { drawWith, redraw } from "./state/drawing.js";
import { boardsPage } from "./views/boards.js";
import { clusterPage } from "./views/cluster.js";
import { render } from "./views/dom.js";
import { frame } from "./views/frame.js";
import { moderationDialog, syncDialog } from "./views/moderation.js";
import { profilePage } from "./views/profile.js";
import { seasonPage } from "./views/season.js";
import { seriesPage } from "./views/series.js";
import { signInPage } from "./views/sign-in.js";

let drawn = {};

function pageAt(place) {
  if (place.season) return { section: "boards", title: place.season, draw: seasonPage };
  if (place.series) return { section: "boards", title: place.series, draw: seriesPage };
  if (place.player || place.page === "players") {
    return { section: "players", title: place.player ?? "Players", draw: profilePage };
  }
  if (place.page === "cluster") return { section: "cluster", title: "Cluster", draw: clusterPage };
  return { section: "boards", title: "Boards", draw: boardsPage };
}

function draw() {
  const place = currentPlace();
  if (!session.key) {
    render(document.body, signInPage());
    document.title = "Sign in · rankshard";
    if (drawn.page !== "sign-in") document.querySelector("input").focus();
    drawn = { page: "sign-in" };
    return;
  }
  const { section, title, draw: drawPage } = pageAt(place);
  const page = `${drawPage.name} ${title}`;
  render(document.body, frame(section, page, drawPage(place)), moderationDialog());
  document.title = `${title} · rankshard`;
  syncDialog();
  followWithFocus(page, place.player);
}

// The keyboard and the eye go to what has just been opened.
function followWithFocus(page, player) {
  if (page !== drawn.page) {
    scrollTo(0, 0);
    if (drawn.page) document.querySelector("main").focus({ preventScroll: true });
  }
  if (player && player !== drawn.player) {
    const panel = document.getElementById("player");
    panel?.focus({ preventScroll: true });
    panel?.querySelector("h2").scrollIntoView({ block: "nearest" });
  }
  drawn = { page, player };
}

// The address that the demo prints has a key, which must not stay in the address bar.
function arrive() {
  const { key, ...place } = currentPlace();
  if (key) {
    history.replaceState(null, "", linkTo(place));
    signIn(key);
  }
  redraw();
}

function focusSearch(event) {
  const isTaken = event.target.closest("input, select, textarea, dialog");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || isTaken) return;
  const search = document.querySelector("main input[type=search]");
  if (!search) return;
  event.preventDefault();
  search.focus();
  search.select();
}

drawWith(draw);
session.whenRefused(signOut);
addEventListener("hashchange", arrive);
addEventListener("keydown", focusSearch);
arrive();
