// Lists whose rows stay where they are while someone may be about to press one.

import { addressed, linkTo } from "./address.js";
import { call, taskPath } from "./api.js";
import { badgeOf, element, fill, partiesOf, span, titleOf } from "./dom.js";
import { relative } from "./time.js";

/** A finger gives no warning, so a second tap must find what the first one did. */
const HELD_MS = 1500;

let pointer = { target: null, isMouse: false, until: 0 };
for (const type of ["pointermove", "pointerdown"]) {
  addEventListener(type, ({ target, pointerType }) => {
    pointer = { target, isMouse: pointerType === "mouse", until: Date.now() + HELD_MS };
  });
}

/** Whether the pointer has just moved or pressed there. @param {Element} list */
export const isInUse = (list) =>
  Date.now() < pointer.until && (pointer.isMouse ? list.matches(":hover") : list.contains(pointer.target));

/** A mouse that rests there counts too. @param {Element} list */
export const isPointedAt = (list) => isInUse(list) || (pointer.isMouse && list.matches(":hover"));

/** A row keeps its element, and so the keyboard's focus. In a list that is held, one that is gone
 * stays with its buttons off, and a new one is added only at the end. Gives how many had to wait, which only those of a sorted list do.
 * @param {Element} list @param {any[]} items
 * @param {{key: (item: any) => string, draw: (row: Element, item: any) => void, drawGone?: (row: any) => any, isHeld?: boolean, isSorted?: boolean}} how */
export function fillRows(list, items, { key, draw, drawGone, isHeld = isPointedAt(list), isSorted }) {
  const known = new Map([...list.children].map((row) => [row.dataset.key, row]));
  const rows = items.map((item) => {
    const row = known.get(key(item)) ?? element("li", {});
    row.dataset.key = key(item);
    draw(row, item);
    return row;
  });
  for (const [index, row] of [...known.values()].entries()) {
    if (!rows.includes(row) && (isHeld || row.dataset.isKept)) drawGone?.(row);
    if (!rows.includes(row) && row.dataset.isKept) rows.splice(index, 0, row);
    row.classList.toggle("gone", !rows.includes(row));
    row.inert = row.matches(".gone:has(button)");
  }
  if (isHeld || [...list.children].every((row, index) => row === rows[index])) {
    const from = isSorted ? rows.findLastIndex((row) => row.isConnected) + 1 : 0;
    list.append(...rows.slice(from).filter((row) => !row.isConnected));
    return rows.filter((row) => !row.isConnected).length;
  }
  const focused = list.contains(document.activeElement) && document.activeElement;
  list.replaceChildren(...rows);
  if (focused) focused.focus({ preventScroll: true });
  return 0;
}

/** A task that has left its list is looked up, so that its row stays true. @param {any} row */
export async function redrawTaskRow(row) {
  const task = await call(`${taskPath(row.dataset.task)}/brief`).catch(() => null);
  if (task) drawTaskRow(row, task);
}

/** A link to a task, on two lines. @param {Element} row @param {any} task @param {string} [note] */
export function drawTaskRow(row, task, note) {
  const link = row.firstChild ?? row.appendChild(element("a", { className: "row" }));
  row.dataset.task = task.task_id;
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
