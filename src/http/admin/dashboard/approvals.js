// A request that waits for a decision.

import { linkTo } from "./address.js";
import { call, taskPath } from "./api.js";
import { act, button, complaint, element, fill, partiesOf, span, titleOf } from "./dom.js";
import { refreshAll } from "./poll.js";
import { relative } from "./time.js";

/** What is typed for each request, which is shown both in the overview and with its task. */
const reasons = new Map();

/** @param {any} row @param {any} approval */
export function drawApproval(row, approval) {
  const { id, task_id, task, tool, request, expires_at } = approval;
  row.className = "approval";
  fill(row, id, () => [
    element("a", { className: "name" }, task ? titleOf(task) : task_id),
    element(
      "p",
      { className: "note" },
      task && `${partiesOf(task)} · `,
      "asks to use ",
      element("code", {}, tool),
      " · ",
      span("lapse", "lapses ", relative(expires_at)),
    ),
    // Never clipped, and numbered by the line, so that a wrapped line cannot pass for two.
    element(
      "pre",
      {},
      ...request.split("\n").map((line, index, all) => span("line", line, index < all.length - 1 && "\n")),
    ),
    ...drawChoices(row, approval),
  ]);
  const field = row.querySelector("input");
  if (field && field !== document.activeElement) field.value = reasons.get(id) ?? "";
  row.firstChild.href = linkTo({ task: task_id });
}

/** @param {Element} row */
export function drawOver(row) {
  const lapse = row.querySelector(".lapse");
  if (lapse.querySelector("time")) lapse.textContent = "no longer waits";
}

/** @param {any} row @param {any} approval */
function drawChoices(row, { id, task_id }) {
  const reason = element("input", { ariaLabel: "Reason", placeholder: "Reason (optional)" });
  const [choices, problem] = [element("div", { className: "choices" }), complaint()];
  reason.addEventListener("input", () => reasons.set(id, reason.value));
  const dismiss = () => {
    delete row.dataset.isKept;
    refreshAll();
  };
  const send = async (decision) => {
    // Whatever the answer is, the row is there to show it.
    row.dataset.isKept = "yes";
    try {
      await call(`approvals/${encodeURIComponent(id)}`, { body: { ...decision, reason: reason.value } });
    } catch (error) {
      if (error.status === 409) error.message = `your decision came too late. ${await endOf(task_id, id)}`;
      if (error.status === 409) choices.replaceChildren();
      if (!choices.querySelector(".dismiss")) choices.append(button("Dismiss", dismiss, "dismiss"));
      throw error;
    }
    row.querySelector(".lapse").textContent = decision.approved ? "approved" : "denied";
    choices.inert = true;
    dismiss();
  };
  // The keyboard waits for the style's guard too.
  const decide =
    (decision) =>
    ({ target }) =>
      target.getAnimations().length || act(choices, problem, () => send(decision));
  choices.append(
    reason,
    button("Deny", decide({ approved: false }), "danger"),
    button("Approve and remember", decide({ approved: true, remember: true })),
    button("Approve", decide({ approved: true }), "primary"),
  );
  return [choices, problem];
}

/** @param {string} taskId @param {string} id */
async function endOf(taskId, id) {
  const { timeline } = await call(`${taskPath(taskId)}?parts=false`).catch(() => ({ timeline: [] }));
  const end = timeline.findLast((it) => it.approval === id && it.event !== "asked");
  return end?.description.replace(/\.$/, "") ?? "The task's timeline says what was decided";
}
