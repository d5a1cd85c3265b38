// A request that waits for a decision.

import { linkTo } from "./address.js";
import { call } from "./api.js";
import { act, button, complaint, element, fill, partiesOf, span, titleOf } from "./dom.js";
import { refreshAll } from "./poll.js";
import { relative } from "./time.js";

/** What is typed for each request, which is shown both in the overview and with its task. */
const reasons = new Map();

/** @param {Element} row @param {any} approval */
export function drawApproval(row, { id, task_id, task, tool, request, expires_at }) {
  row.className = "approval";
  fill(row, id, () => {
    const [reason, problem] = [
      element("input", { ariaLabel: "Reason", placeholder: "Reason (optional)" }),
      complaint(),
    ];
    reason.addEventListener("input", () => reasons.set(id, reason.value));
    const decide = (approved) => (event) =>
      act(event.target, problem, async () => {
        await call(`approvals/${encodeURIComponent(id)}`, { body: { approved, reason: reason.value } });
        row.querySelector(".lapse").textContent = approved ? "approved" : "denied";
        refreshAll();
      });
    return [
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
      // Never clipped, so that no part of what is approved is out of sight.
      element("pre", {}, request),
      element(
        "div",
        { className: "choices" },
        reason,
        button("Deny", decide(false), "danger"),
        button("Approve", decide(true), "primary"),
      ),
      problem,
    ];
  });
  const field = row.querySelector("input");
  if (field !== document.activeElement) field.value = reasons.get(id) ?? "";
  row.firstChild.href = linkTo({ task: task_id });
}
