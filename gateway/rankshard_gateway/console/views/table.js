// A table that fits a phone: there, its minor columns go on a line of their own in each row.

import { html } from "./dom.js";

const { div, tbody, td, th, thead, tr } = html;

// A column has a `title`, a `cell` for a row, and as its `kind` any of "rank", "main", "number",
// "score" and "minor". One that is empty in every row is left out.
export function table(rows, columns, { keyOf, isMarked = () => false }) {
  const filled = columns
    .map((column) => ({ ...column, cells: rows.map((row) => column.cell(row)) }))
    .filter(({ cells }) => cells.some(Boolean));
  const drawRow = (row, index) =>
    tr(
      { "data-key": keyOf(row), "aria-current": isMarked(row) && "true" },
      filled.map(({ title, kind, cells }) =>
        td({ class: kind, "data-title": title }, cells[index]),
      ),
    );
  const head = tr(filled.map(({ title, kind }) => th({ class: kind, scope: "col" }, title)));
  return div(
    { class: "table", "data-key": "table" },
    html.table(thead(head), tbody(rows.map(drawRow))),
  );
}
