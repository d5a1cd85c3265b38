// The journal's tasks, a page at a time.

import { call } from "./api.js";
import { badge, byId, fillTaskLinks, relative, span } from "./dom.js";

const PAGE_SIZE = 20;

/** The cursor of each page from the second to the one that is shown. @type {string[]} */
let cursors = [];
/** @type {string | null} */
let nextCursor = null;

/** @param {() => void} refresh */
export function setUpRecent(refresh) {
  const turnTo = (pages) => {
    [cursors, nextCursor] = [pages, null];
    refresh();
  };
  byId("filters").addEventListener("input", () => turnTo([]));
  byId("filters").addEventListener("submit", (event) => event.preventDefault());
  byId("newer").addEventListener("click", () => turnTo(cursors.slice(0, -1)));
  byId("older").addEventListener("click", () => nextCursor && turnTo([...cursors, nextCursor]));
}

export async function refreshRecent() {
  const filters = [...new FormData(byId("filters"))].filter(([, value]) => value);
  const query = new URLSearchParams([...filters, ["limit", PAGE_SIZE]]);
  const asked = cursors;
  if (asked.length) query.set("cursor", asked.at(-1));
  const page = await call(`tasks?${query}`);
  if (asked !== cursors) return;

  nextCursor = page.next_cursor;
  fillTaskLinks(byId("recent"), page.tasks, drawTask);
  byId("none-recent").hidden = page.tasks.length > 0;
  byId("none-recent").textContent = filters.length ? "No task matches." : "No task has come in yet.";
  byId("newer").disabled = !cursors.length;
  byId("older").disabled = !nextCursor;
  byId("pages").hidden = !cursors.length && !nextCursor;
}

/** @param {any} task */
function drawTask(task) {
  return [
    span("name", task.title || task.task_id),
    badge(task.actor?.phase ?? task.state),
    span("note", task.caller, " · ", span("id", task.task_id)),
    span("when", relative(task.created_at)),
  ];
}
