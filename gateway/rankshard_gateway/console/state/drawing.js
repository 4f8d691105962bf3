// The whole page is drawn anew at each change. What must outlast one drawing is kept here, for as
// long as every drawing asks for it, so a page that is left stops its own calls.

const held = new Map();
let asked = new Set();
let draw;
let isDue = false;

export function drawWith(drawPage) {
  draw = drawPage;
}

export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    asked = new Set();
    draw();
    for (const [name, { controller }] of held) {
      if (asked.has(name)) continue;
      controller.abort();
      held.delete(name);
    }
  });
}

// Only while drawing. `create` is given a signal, which ends when the value is no longer asked for.
export function kept(key, create) {
  const name = JSON.stringify(key);
  asked.add(name);
  if (!held.has(name)) {
    const controller = new AbortController();
    held.set(name, { controller, value: create(controller.signal) });
  }
  return held.get(name).value;
}
