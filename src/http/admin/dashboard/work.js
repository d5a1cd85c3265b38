// A view into a task's work: its change so far, and its tool calls if they are logged.

import { call, taskPath } from "./api.js";
import { diff } from "./diff.js";
import { act, badge, byId, element, fillList, span, visible } from "./dom.js";
import { clock } from "./time.js";

/** As many as onit keeps. */
const CALLS_SHOWN = 1000;

let shown = { id: "", revision: 0, calls: new Map() };

export function setUpWork() {
  byId("show-change").addEventListener("click", ({ target }) => act(target, byId("change-error"), loadChange));
}

/** @param {any} task @param {boolean} hasPatch whether its result shows the change */
export function drawWork({ task_id, branch }, hasPatch) {
  if (shown.id !== task_id) {
    shown = { id: task_id, revision: 0, calls: new Map() };
    for (const part of ["change", "change-time", "change-error", "calls"]) byId(part).replaceChildren();
    [byId("log").hidden, byId("show-change").textContent] = [true, "Show"];
  }
  byId("work").hidden = !branch || hasPatch;
}

/** Only on request, since git must read the whole checkout. */
async function loadChange() {
  const own = shown;
  const { patch, note } = await call(`${taskPath(own.id)}/diff`);
  if (own !== shown) return;
  const text = new TextDecoder().decode(Uint8Array.from(atob(patch), (it) => it.charCodeAt(0)));
  const words = [text ? "" : "Nothing has changed.", note ?? ""].join(" ").trim();
  byId("change").replaceChildren(element("p", { className: "quiet" }, words), text && diff(text));
  byId("change-time").replaceChildren("as of ", clock(new Date().toISOString()));
  byId("show-change").textContent = "Refresh";
}

export async function loadLog() {
  const own = shown;
  const { calls } = await call(`${taskPath(own.id)}/log?after=${own.revision}`);
  if (own !== shown || !calls.length) return;
  for (const it of calls.filter(({ number, revision }) => !(own.calls.get(number)?.revision > revision))) {
    own.calls.set(it.number, it);
    own.revision = Math.max(own.revision, it.revision);
  }
  byId("log").hidden = false;
  fillList(byId("calls"), [...own.calls.values()].slice(-CALLS_SHOWN), drawCall);
}

/** @param {any} logged */
function drawCall({ at, tool, line, status }) {
  const words = span("", element("strong", {}, visible(tool)), " ", element("code", {}, visible(line)), " ");
  words.append(status ? badge(status) : "");
  return [element("div", { className: "entry" }, clock(at), words)];
}
