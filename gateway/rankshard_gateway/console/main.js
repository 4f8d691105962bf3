// Signs in, and points each panel at what the address names.

import { get, latestOnly, session } from "./api.js";
import { showBoard } from "./board.js";
import { showCluster } from "./cluster.js";
import { showDistribution } from "./distribution.js";
import { byId, place } from "./dom.js";
import { showPlayer } from "./player.js";
import { showSeasons } from "./seasons.js";
import { showSummary } from "./summary.js";

const newSession = latestOnly();
const newView = latestOnly();
const newPlayer = latestOnly();
let shownView = null;

function reveal(isSignedIn) {
  for (const id of ["console", "health", "sign-out"]) byId(id).hidden = !isSignedIn;
  byId("sign-in").hidden = isSignedIn;
}

function signOut(why) {
  session.end();
  for (const end of [newSession, newView, newPlayer]) end();
  shownView = null;
  byId("adjust").close();
  byId("sign-in-error").textContent = why;
  reveal(false);
}

async function signIn(key) {
  session.begin(key);
  try {
    await get("/internal/v1/status");
  } catch (error) {
    signOut(error.message);
    return;
  }
  reveal(true);
  const signal = newSession();
  showCluster(signal);
  showSeasons(signal);
  navigate();
}

function navigate() {
  const { key, season, region = "", player } = place();
  if (key) {
    // As in the address that the demo prints. The key must not stay in the address bar.
    history.replaceState(null, "", location.pathname);
    signIn(key);
    return;
  }
  if (byId("console").hidden) return;
  byId("season").hidden = !season;
  const view = JSON.stringify([season, region]);
  if (view !== shownView) {
    shownView = view;
    const signal = newView();
    for (const show of season ? [showSummary, showBoard, showDistribution] : []) {
      show(season, region, signal);
    }
  }
  showPlayer(season, region, season && player, newPlayer());
}

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn(event.target.elements.key.value.trim());
  event.target.reset();
};
byId("sign-out").onclick = () => {
  session.end();
  location.reload();
};
addEventListener("key-refused", (event) => signOut(event.detail));
addEventListener("hashchange", navigate);

if (place().key) navigate();
else if (session.key) signIn(session.key);
else reveal(false);
