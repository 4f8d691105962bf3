// Long jobs, and how far each has got in its present step.

import { capitalized } from "../logic/wording.js";
import { html } from "./dom.js";

const { div, li, ol, progress, span, strong } = html;

const job = ({ name, step, done, total }) =>
  li(
    { "data-key": name },
    div({ class: "row" }, strong(capitalized(name)), span({ class: "quiet end" }, step)),
    progress({ "aria-label": name, value: total ? done : undefined, max: total || undefined }),
  );

export const workList = (work) => ol(work.map(job));
