// Builds elements. Text only ever becomes text nodes, so an id cannot turn into markup.

export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const element = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Changes only what differs, so that a refresh does not take away a click, focus or selection.
export function render(parent, ...children) {
  for (const [index, wanted] of children.entries()) {
    const old = parent.childNodes[index];
    if (!old) parent.append(wanted);
    else if (!old.cloneNode().isEqualNode(wanted.cloneNode())) old.replaceWith(wanted);
    else if (!old.isEqualNode(wanted)) render(old, ...wanted.childNodes);
  }
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

export function setBadge(id, text, tone) {
  Object.assign(byId(id), { textContent: text, className: `badge ${tone}` });
}

// A header that begins with "#" heads a column of numbers.
export function table(headers, rows, markedRow) {
  const kind = (column) => ({ class: headers[column].startsWith("#") ? "number" : "" });
  const head = headers.map((text, column) => element("th", kind(column), text.replace("#", "")));
  const body = rows.map((cells, row) =>
    element(
      "tr",
      { "aria-current": row === markedRow },
      ...cells.map((cell, column) => element("td", kind(column), cell)),
    ),
  );
  return element(
    "table",
    {},
    element("thead", {}, element("tr", {}, ...head)),
    element("tbody", {}, ...body),
  );
}

export const whole = (digits) => BigInt(digits).toLocaleString("en");
export const counted = (digits, noun) => `${whole(digits)} ${noun}${Number(digits) === 1 ? "" : "s"}`;
// STATE_OPEN is OPEN.
export const short = (name) => name.slice(name.indexOf("_") + 1);
export const utc = (time) => time.slice(0, 19).replace("T", " ");
export const visible = (id) =>
  id.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]|^\s|\s$/gu, (mark) => `\\u${mark.codePointAt(0).toString(16).padStart(4, "0")}`);

// The address says what is shown, so that it can be shared and Back works.
export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const linkTo = (wanted) =>
  `#${new URLSearchParams(Object.entries(wanted).filter(([, value]) => value))}`;
