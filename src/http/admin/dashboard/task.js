// One task, and what the operator can do to it.

import { addressed, linkTo } from "./address.js";
import { call, newMessageId, taskPath } from "./api.js";
import { drawApproval, drawOver } from "./approvals.js";
import { Composer } from "./composer.js";
import { badgeOf, byId, describeFailure, element, fill, partiesOf, span, titleOf } from "./dom.js";
import { drawFacts } from "./facts.js";
import { focusOn } from "./focus.js";
import { drawHistory } from "./history.js";
import { poll, refreshAll } from "./poll.js";
import { drawResult, patchIn, resultOf } from "./result.js";
import { fillRows } from "./rows.js";
import { clock, relative } from "./time.js";
import { drawWork, loadLog, setUpWork } from "./work.js";

const ENDED = ["completed", "failed", "canceled", "rejected"];

/** The task that is shown, and its brief. The whole is fetched only when that changes. */
let shown = { task: null, brief: "" };
let overview = { agents: [], approvals: [] };
/** What has gone wrong with each task's last action. Unless that was refused, a change of state may mean that it took effect. */
const failures = new Map();
/** The id of each retry that is not confirmed, so that pressing again starts no second one. */
const retries = new Map();
let reply;
/** How far down the page was when a task took its place. */
let scrolledTo = 0;
/** What had the focus then. */
let opener = null;

export function setUpTask() {
  const dialog = byId("confirm");
  poll(load);
  setUpWork();
  reply = new Composer(byId("reply"), addressOf, open);
  addEventListener("hashchange", () => dialog.close(""));
  byId("need-count").addEventListener("click", () => {
    [scrolledTo, opener] = [0, byId("needs")];
    scrollTo(0, 0);
    setTimeout(focusOn, 0, opener);
  });
  byId("cancel").addEventListener("click", () => {
    const { task } = shown;
    byId("confirm-task").replaceChildren(
      element("strong", {}, titleOf(task)),
      span("note", partiesOf(task), " · ", span("id", task.task_id)),
    );
    dialog.onclose = () =>
      dialog.returnValue === "cancel" && perform(task, () => call(`${taskPath(task.task_id)}/cancel`, { body: {} }));
    dialog.returnValue = "";
    dialog.showModal();
  });
  byId("retry").addEventListener("click", ({ detail }) => detail < 2 && perform(shown.task, retry));
}

/** @param {any} latest */
export function noteOverview(latest) {
  overview = latest;
  if (shown.task) drawControls(shown.task);
}

export const forgetFailures = () => failures.clear();

/** @param {string} id */
function open(id) {
  if (addressed("task") === shown.task?.task_id) location.hash = linkTo({ task: id });
}

/** @param {string} text */
function addressOf(text) {
  const { task_id, state } = shown.task;
  return ENDED.includes(state)
    ? { path: "tasks", body: { text, after: task_id } }
    : { path: `${taskPath(task_id)}/messages`, body: { text } };
}

/** @param {string} id */
async function retry(id) {
  if (!retries.has(id)) retries.set(id, newMessageId());
  const { task_id } = await call(`${taskPath(id)}/retry`, { body: { message_id: retries.get(id) } });
  retries.delete(id);
  if (addressed("task") === id) open(task_id);
}

/** @param {any} task @param {(id: string) => Promise<any>} action */
async function perform({ task_id, state }, action) {
  failures.delete(task_id);
  await action(task_id).catch((error) =>
    failures.set(task_id, { state, isRefusal: error.isRefusal, words: describeFailure(error) }),
  );
  if (shown.task) drawControls(shown.task);
  refreshAll();
}

/** @param {() => boolean} isLatest */
async function load(isLatest) {
  const id = addressed("task");
  makeRoom(Boolean(id));
  Object.assign(byId("back"), { hidden: !id || document.querySelector("main").hidden, href: linkTo({ task: "" }) });
  if (id !== shown.task?.task_id) showNone(id && ((byId("task").hidden && byId("no-task").textContent) || "Loading…"));
  if (!id || document.hidden || document.querySelector("main").hidden) return;
  try {
    const brief = JSON.stringify(await call(`${taskPath(id)}/brief`));
    const task = brief !== shown.brief && (await call(`${taskPath(id)}?parts=false`));
    if (!isLatest()) return;
    byId("task-note").textContent = "";
    if (task) show(task, brief);
    await loadLog();
  } catch (error) {
    if (!isLatest()) return;
    if (error.status === 404) showNone("There is no such task.");
    else if (shown.task) byId("task-note").textContent = `Not up to date: ${error.message}.`;
    else showNone(`The task cannot be shown yet: ${error.message}.`);
  }
}

/** @param {boolean} isOpen */
function makeRoom(isOpen) {
  if (isOpen === document.body.classList.contains("with-task")) return;
  if (isOpen) [scrolledTo, opener] = [scrollY, document.activeElement];
  document.body.classList.toggle("with-task", isOpen);
  if (isOpen) return;
  scrollTo(0, scrolledTo);
  focusOn(opener, byId("tasks"));
}

/** @param {string} words */
function showNone(words) {
  shown = { task: null, brief: "" };
  Object.assign(byId("no-task"), { hidden: !words, textContent: words });
  byId("task").hidden = true;
}

/** @param {any} task @param {string} brief */
function show(task, brief) {
  const [isNew, result] = [!shown.task, resultOf(task)];
  shown = { task, brief };
  [byId("no-task").hidden, byId("no-task").textContent, byId("task").hidden] = [true, "", false];
  byId("title").textContent = titleOf(task);
  byId("state").replaceChildren(badgeOf(task));
  fill(byId("byline"), [task.task_id, task.caller], () => [partiesOf(task), " · ", clock(task.created_at)]);
  fill(byId("waiting"), task.actor, drawWait);
  byId("waiting").classList.toggle("trouble", Boolean(task.actor?.error));
  fill(byId("result"), result, drawResult);
  drawFacts(task);
  drawWork(task, Boolean(result && patchIn(result.message)));
  drawHistory(task, result?.message);
  drawControls(task, isNew);
  if (isNew) reply.show(`task ${task.task_id}`);
  reply.confirm(task.messages.map((it) => it.message_id));
  if (!isNew) return;
  scrollTo(0, 0);
  if (!document.activeElement.matches("input, textarea")) byId("title").focus({ preventScroll: true });
}

/** @param {any} task @param {boolean} [isNew] */
function drawControls({ task_id, agent, state }, isNew) {
  const canSend = overview.agents.some((it) => it.name === agent && it.takes_messages);
  const [hasEnded, isAsking] = [ENDED.includes(state), state === "input_required"];
  const approvals = overview.approvals.filter((it) => it.task_id === task_id);
  // Inkbox lets a worker end only a task that is active.
  byId("cancel").hidden = hasEnded || (isAsking && !canSend);
  byId("retry").hidden = !hasEnded || !canSend;
  byId("reply").hidden = !canSend;
  const [hint, label] = hasEnded
    ? ["Go on in this conversation…", "Send as a new task"]
    : isAsking
      ? ["Answer the question…", "Answer"]
      : ["Add a follow-up…", "Send"];
  byId("reply").elements.text.placeholder = hint;
  byId("reply").querySelector("[type=submit]").textContent = label;
  const failure = failures.get(task_id);
  byId("task-error").textContent = failure?.isRefusal || failure?.state === state ? failure.words : "";
  if (isNew) byId("task-approvals").replaceChildren();
  fillRows(byId("task-approvals"), approvals, { key: (it) => it.id, draw: drawApproval, drawGone: drawOver });
}

/** @param {any} actor */
function drawWait(actor) {
  if (!actor) return [];
  const limit = actor.until === actor.retry_at ? " Next try " : " At the latest ";
  return [
    `Waiting for ${actor.waiting_for}.`,
    actor.until && span("quiet", limit, relative(actor.until), "."),
    actor.next_update_at && span("quiet", " Next update ", relative(actor.next_update_at), "."),
    actor.tools.length > 0 && span("tools", ...actor.tools.map((tool) => element("code", {}, tool))),
  ];
}
