// Builds elements, and brings the page in line with them. Text only ever becomes text nodes, so an
// id cannot turn into markup.

const listeners = new WeakMap();

function build(node, given) {
  const attributes = given[0]?.constructor === Object ? given.shift() : {};
  const own = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) own[name] = node[name] = value;
    else if (value !== undefined && value !== false) node.setAttribute(name, value);
  }
  listeners.set(node, own);
  node.append(...present(given));
  return node;
}

const present = (children) => children.flat(Infinity).filter(Boolean);
const builders = (create) =>
  new Proxy(
    {},
    {
      get:
        (_, tag) =>
        (...given) =>
          build(create(tag), given),
    },
  );

// html.p({ class: "quiet" }, "text", [child]). The attributes are optional, and falsy children are dropped.
export const html = builders((tag) => document.createElement(tag));
export const svg = builders((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));

// Changes only what differs, so that an update takes away no focus, selection or typed text.
// Siblings are told apart by their id, data-key or name, and else by their order.
export function render(root, ...children) {
  const stops = [];
  for (let node = document.activeElement; node; node = node.parentElement) stops.push(node);
  updateChildren(root, present(children));
  if (stops[0]?.isConnected) return;
  stops
    .find((node) => node.isConnected && node.hasAttribute("tabindex"))
    ?.focus({ preventScroll: true });
}

const identity = (node) => [node.nodeName, node.id, node.dataset?.key, node.name].join();

function updateChildren(parent, wanted) {
  const unused = Map.groupBy(parent.childNodes, identity);
  const nodes = wanted.map((node) => {
    const old = unused.get(identity(node))?.shift();
    return old ? update(old, node) : node;
  });
  for (const old of [...unused.values()].flat()) old.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    // A node that is moved loses the focus, so the others make way for that one.
    while (node !== next && node.contains(document.activeElement)) {
      next = next.nextSibling;
      next.previousSibling.remove();
    }
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(old, wanted) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== wanted.data) old.data = wanted.data;
    return old;
  }
  const isRefilled = old.getAttribute("value") !== wanted.getAttribute("value");
  updateAttributes(old, wanted);
  for (const name of Object.keys(listeners.get(old) ?? {})) old[name] = null;
  Object.assign(old, listeners.get(wanted));
  listeners.set(old, listeners.get(wanted));
  updateChildren(old, [...wanted.childNodes]);
  if (isRefilled && old.matches("input, select")) old.value = wanted.getAttribute("value") ?? "";
  return old;
}

function updateAttributes(old, wanted) {
  for (const name of old.getAttributeNames()) {
    // The browser sets `open`, on a dialog that it shows.
    if (name !== "open" && !wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}
