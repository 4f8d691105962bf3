// What surrounds every page: the sections, the cluster's health, and warnings.

import { linkTo } from "../logic/address.js";
import { counted, timeOfDay } from "../logic/wording.js";
import { workIn } from "../logic/work.js";
import { signOut } from "../state/access.js";
import { clusterStatus, heartbeat, isTrusted } from "../state/cluster.js";
import { moderation, showReport } from "../state/moderation.js";
import { html } from "./dom.js";
import { badge, button, notice, tabs } from "./parts.js";

const { a, div, header, img, main, span, strong } = html;

const SECTIONS = [
  ["boards", "Boards", {}],
  ["players", "Players", { page: "players" }],
  ["cluster", "Cluster", { page: "cluster" }],
];

export const brand = () => span({ class: "brand" }, img({ src: "icon.svg", alt: "" }), "rankshard");

function health() {
  const status = clusterStatus();
  if (!isTrusted(status)) return badge("Health unknown", "bad", "health");
  if (!status.value) return badge("Checking…", "", "health");
  const { healthy, problems } = status.value;
  return healthy
    ? badge("Healthy", "good", "health")
    : badge(counted(problems.length, "problem"), "bad", "health");
}

function silenceWarning() {
  const { isInDoubt, readAt } = heartbeat();
  const since = readAt ? ` What you see is from ${timeOfDay(readAt.toISOString())}.` : "";
  return (
    isInDoubt && notice("bad", strong("The gateway is not answering."), `${since} Still trying…`)
  );
}

function lastReport() {
  const { report } = moderation;
  return (
    report &&
    notice(
      report.tone,
      span(report.text),
      button("Dismiss", () => showReport()),
    )
  );
}

export function frame(section, page, content) {
  const jobs = workIn(clusterStatus().value).length;
  const sections = SECTIONS.map(([name, text, place]) => ({
    text,
    place,
    isCurrent: name === section,
  }));
  const cluster = a(
    { class: "row pulse", href: linkTo({ page: "cluster" }) },
    jobs > 0 && badge(counted(jobs, "job"), "accent", "job-count"),
    health(),
  );
  return [
    header(
      div(
        { class: "row" },
        brand(),
        tabs("Sections", sections),
        cluster,
        button("Sign out", () => signOut()),
      ),
    ),
    div({ id: "silence" }, silenceWarning()),
    main({ tabindex: -1, "data-key": page }, content),
    div({ id: "report", "aria-live": "polite" }, lastReport()),
  ];
}
