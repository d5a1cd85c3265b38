// Finding tasks, a page at a time.

import { addressed, linkTo } from "./address.js";
import { call } from "./api.js";
import { byId, fillSelect } from "./dom.js";
import { poll } from "./poll.js";
import { drawTaskRow, fillRows, isPointedAt, redrawTaskRow } from "./rows.js";

const PAGE_SIZE = 20;
const FILTERS = ["q", "caller", "state", "agent"];
const TYPING_PAUSE_MS = 200;

/** The query whose tasks are shown. */
let drawn = null;
/** Ends the search that is under way, which onit then gives up too. */
let search = new AbortController();

export function setUpList() {
  const [form, refresh] = [byId("filters"), poll(load)];
  let timer = 0;
  form.addEventListener("input", ({ target }) => {
    history.replaceState(null, "", linkTo({ [target.name]: target.value, page: "" }));
    clearTimeout(timer);
    timer = setTimeout(refresh, TYPING_PAUSE_MS);
  });
  form.addEventListener("submit", (event) => event.preventDefault());
}

/** @param {string[]} names */
export function offerAgents(names) {
  fillSelect(byId("filters").elements.agent, [["", "Any agent"], ...names.map((name) => [name, name])]);
}

/** @param {() => boolean} isLatest */
async function load(isLatest) {
  if (document.hidden || document.querySelector("main").hidden) return;
  const filters = FILTERS.map((name) => [name, addressed(name)]);
  for (const [name, value] of filters) {
    const field = byId("filters").elements[name];
    if (field.value !== value) field.value = value;
  }
  // The cursor of each page from the second to this one.
  const cursors = addressed("page").split(".").filter(Boolean);
  const asked = [...filters, ["cursor", cursors.at(-1)]].filter(([, value]) => value);
  const query = String(new URLSearchParams([...asked, ["limit", PAGE_SIZE]]));
  search.abort();
  search = new AbortController();
  const page = await call(`tasks?${query}`, { signal: search.signal }).catch((error) => ({ error }));
  if (!isLatest()) return;
  if (page.error) {
    byId("list-note").textContent = `Not up to date: ${page.error.message}`;
    return;
  }
  const held = fillRows(byId("list"), page.tasks, {
    key: (task) => task.task_id,
    draw: drawTaskRow,
    drawGone: redrawTaskRow,
    isSorted: true,
    isHeld: query === drawn && isPointedAt(byId("list")),
  });
  drawn = query;
  byId("list-note").textContent = held ? `${held} more, once you move away` : "";
  byId("none-listed").textContent = asked.length ? "No task matches." : "No task has come in yet.";
  linkPage(byId("newer"), cursors.length > 0 && cursors.slice(0, -1));
  linkPage(byId("older"), page.next_cursor && [...cursors, page.next_cursor]);
  byId("pages").hidden = !cursors.length && !page.next_cursor;
}

/** @param {any} link @param {string[] | false | null} cursors */
function linkPage(link, cursors) {
  if (cursors) link.href = linkTo({ page: cursors.join(".") });
  else link.removeAttribute("href");
}
