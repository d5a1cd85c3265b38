// One task: what was said, beside what happened.

import { call, taskPath } from "./api.js";
import { badge, byId, clock, element, fill, fillList, onCompose, relative, selectedId, span } from "./dom.js";

const ENDED = ["completed", "failed", "canceled", "rejected"];
const KINDS = { ask_caller: "question", complete: "result", fail: "failure", earlier_answer: "earlier answer" };
/** A browser takes seconds to lay out the largest answer that a worker may give. */
const CHARACTERS_SHOWN = 20_000;

/** The last brief that was drawn. The whole task is fetched only when that changes. */
let drawn = { id: "", brief: "" };

/** @param {() => void} refresh */
export function setUpTask(refresh) {
  const dialog = byId("confirm");
  byId("cancel").addEventListener("click", () => {
    dialog.returnValue = "";
    dialog.dataset.task = drawn.id;
    dialog.showModal();
  });
  dialog.addEventListener("close", async () => {
    if (dialog.returnValue !== "cancel") return;
    byId("title").focus();
    await call(`${taskPath(dialog.dataset.task)}/cancel`, {}).catch((error) => {
      byId("cancel-error").textContent = `Not canceled: ${error.message}`;
    });
    refresh();
  });
  onCompose(byId("reply"), async (text) => {
    await call(`${taskPath(drawn.id)}/messages`, { text });
    refresh();
  });
}

/** @param {boolean} canSend */
export async function refreshTask(canSend) {
  const id = selectedId();
  const brief = id && (await call(`${taskPath(id)}/brief`).catch(unlessMissing));
  if (brief && JSON.stringify(brief) !== drawn.brief) drawTask(await call(taskPath(id)), canSend);
  byId("no-task-heading").textContent = id ? "There is no such task" : "No task is selected";
  byId("no-task").hidden = Boolean(brief);
  byId("task").hidden = !brief;
  if (brief && id !== drawn.id) {
    byId("reply").reset();
    byId("cancel-error").textContent = "";
    byId("title").focus();
  }
  drawn = { id: brief ? id : "", brief: JSON.stringify(brief) };
}

/** @param {any} error */
function unlessMissing(error) {
  if (error.status !== 404) throw error;
}

/** @param {any} task @param {boolean} canSend */
function drawTask(task, canSend) {
  const isOpen = !ENDED.includes(task.state);
  const isAsking = task.state === "input_required";
  byId("title").textContent = task.title || task.task_id;
  fill(byId("state"), task.actor?.phase ?? task.state, (name) => [badge(name)]);
  // Inkbox lets a worker end only a task that is active.
  byId("cancel").hidden = !isOpen || (isAsking && !canSend);
  byId("reply").hidden = !isOpen || !canSend;
  byId("reply").elements.text.placeholder = isAsking ? "Answer the question…" : "Add a follow-up…";

  const facts = { Caller: task.caller, Task: task.task_id, Context: task.context_id };
  fill(byId("facts"), facts, () =>
    Object.entries(facts).map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", { className: "id" }, value))),
  );
  byId("waiting").hidden = !task.actor && !isAsking;
  byId("waiting").classList.toggle("trouble", Boolean(task.actor?.error));
  fill(byId("waiting"), task.actor, drawWait);
  fillList(byId("messages"), task.messages.map(({ parts, ...rest }) => rest), drawMessage);
  fillList(byId("timeline"), task.timeline, drawEntry);
}

/** @param {any} actor */
function drawWait(actor) {
  if (!actor) return ["Waiting for its caller's answer."];
  const limit = actor.until && actor.until === actor.retry_at ? " Next try " : " Time limit ";
  return [
    `Waiting for ${actor.waiting_for}.`,
    actor.until && span("quiet", limit, relative(actor.until), "."),
    actor.next_update_at && span("quiet", " Next update ", relative(actor.next_update_at), "."),
    actor.tools.length > 0 && span("tools", ...actor.tools.map((tool) => element("code", {}, tool))),
  ];
}

/** @param {any} message */
function drawMessage({ at, role, kind = role, delivery = "delivered", text }) {
  const heading = element("header", {}, KINDS[kind] ?? kind, delivery !== "delivered" && badge(delivery), clock(at));
  return [element("div", { className: `message ${kind}` }, heading, element("p", {}, cut(text)))];
}

/** @param {any} entry */
function drawEntry({ at, description, is_trouble, detail, text }) {
  const more = detail || text;
  const body = element("div", { className: is_trouble ? "error" : "" }, description, more && element("pre", { tabIndex: 0 }, cut(more)));
  return [clock(at), body];
}

/** @param {string} text */
function cut(text) {
  if (text.length <= CHARACTERS_SHOWN) return text;
  return `${text.slice(0, CHARACTERS_SHOWN)}\n… "onit tasks ID --json" shows the rest.`;
}
