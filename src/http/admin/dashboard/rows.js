// Lists whose rows stay where they are while someone may be about to press one.

import { addressed, linkTo } from "./address.js";
import { badgeOf, element, fill, partiesOf, span, titleOf } from "./dom.js";
import { relative } from "./time.js";

/** A finger gives no warning, so a second tap must find what the first one did. */
const HELD_AFTER_TOUCH_MS = 1500;

let pointer = { target: null, until: 0 };
for (const type of ["pointerover", "pointerdown"]) {
  addEventListener(type, ({ target, pointerType }) => {
    pointer = { target, until: pointerType === "mouse" ? Infinity : Date.now() + HELD_AFTER_TOUCH_MS };
  });
}

/** @param {Element} list */
export function isPointedAt(list) {
  return pointer.until === Infinity
    ? list.matches(":hover")
    : Date.now() < pointer.until && list.contains(pointer.target);
}

/** A row keeps its element, and so the keyboard's focus. In a list that is held, one that is gone
 * stays with its buttons off, and a new one is added only at the end. Gives how many had to wait.
 * @param {Element} list @param {any[]} items
 * @param {{key: (item: any) => string, draw: (row: Element, item: any) => void, isHeld?: boolean}} how */
export function fillRows(list, items, { key, draw, isHeld = isPointedAt(list) }) {
  const known = new Map([...list.children].map((row) => [row.dataset.key, row]));
  const rows = items.map((item) => {
    const row = known.get(key(item)) ?? element("li", {});
    row.dataset.key = key(item);
    draw(row, item);
    return row;
  });
  // One that has only moved to the next page is still as true as it was.
  for (const row of known.values()) row.inert = !rows.includes(row) && row.matches(":has(button)");
  if (isHeld) {
    list.append(...rows.slice(rows.findLastIndex((row) => row.isConnected) + 1));
    return rows.filter((row) => !row.isConnected).length;
  }
  if (rows.length !== list.children.length || rows.some((row, index) => row !== list.children[index])) {
    const focused = list.contains(document.activeElement) && document.activeElement;
    list.replaceChildren(...rows);
    if (focused) focused.focus({ preventScroll: true });
  }
  return 0;
}

/** A link to a task, on two lines. @param {Element} row @param {any} task @param {string} [note] */
export function drawTaskRow(row, task, note) {
  const link = row.firstChild ?? row.appendChild(element("a", { className: "row" }));
  link.href = linkTo({ task: task.task_id });
  link.ariaCurrent = task.task_id === addressed("task") ? "true" : null;
  const shown = [titleOf(task), badgeOf(task).textContent, partiesOf(task), note];
  fill(link, shown, () => [
    span("name", titleOf(task)),
    badgeOf(task),
    span("note", partiesOf(task), " · ", note ?? span("id", task.task_id)),
    span("when", relative(task.created_at)),
  ]);
}
