// What needs the operator, the agents, and the tasks that are under way.

import { linkTo } from "./address.js";
import { call } from "./api.js";
import { drawApproval, drawOver } from "./approvals.js";
import { act, badge, button, byId, complaint, count, element, fill, span } from "./dom.js";
import { refreshAll } from "./poll.js";
import { drawTaskRow, fillRows, isInUse, redrawTaskRow } from "./rows.js";
import { drawSpending } from "./spending.js";
import { relative } from "./time.js";

/** @param {any} overview */
export function drawOverview(overview) {
  const { approvals, questions, question_count, agents, live, live_count } = overview;
  const needed = approvals.length + question_count;
  document.title = needed ? `(${needed}) onit` : "onit";
  Object.assign(byId("need-count"), {
    hidden: !needed,
    href: linkTo({ task: "" }),
    textContent: `${count(needed)} ${needed === 1 ? "needs" : "need"} you`,
  });
  const sum = (name) => count(agents.reduce((total, agent) => total + agent[name], 0));
  byId("load").textContent = `${sum("running")} running, ${sum("queued")} queued`;

  byId("live-more").textContent = live_count > live.length ? `${live.length} of ${count(live_count)}` : "";
  fillRows(byId("live"), live, {
    key: (task) => task.task_id,
    draw: (row, task) => drawTaskRow(row, task, task.actor && `waiting for ${task.actor.waiting_for}`),
    drawGone: redrawTaskRow,
  });
  // What stands above a list would push its rows away from a hand that is reaching for one.
  if (isInUse(byId("live"))) return;
  drawSpending(overview);
  fillRows(byId("agents"), agents, { key: (agent) => agent.name, draw: drawAgentRow });
  if (isInUse(byId("agents"))) return;
  fillRows(byId("need-rows"), [...approvals, ...questions], {
    key: (need) => (need.id ? `approval ${need.id}` : `question ${need.task_id}`),
    draw: (row, need) => (need.id ? drawApproval(row, need) : drawTaskRow(row, need)),
    drawGone: (row) => (row.dataset.task ? redrawTaskRow(row) : drawOver(row)),
  });
  const unseen = question_count - questions.length;
  byId("needs-more").textContent = unseen > 0 ? `and ${count(unseen)} more` : "";
}

/** A complaint outlasts any change to the agent. @param {Element} row @param {any} agent */
function drawAgentRow(row, agent) {
  if (!row.firstChild) row.append(element("div", {}), complaint());
  fill(row.firstChild, agent, () => drawAgent(agent, row.lastChild));
}

/** @param {any} forge */
function drawForge({ repository, error, polled_at, open_requests, open_pull_requests }) {
  const read = polled_at ? span("", "read ", relative(polled_at)) : "not read yet";
  const words = `${repository}: ${open_requests} requests and ${open_pull_requests} pull requests open, `;
  return element(
    "p",
    { className: error ? "error" : "quiet" },
    words,
    read,
    error && `. Its requests and posts wait: ${error}.`,
  );
}

/** @param {any} agent @param {Element} problem */
function drawAgent({ name, slots, running, queued, paused, outage_words, retry_at, sweep_error, forge }, problem) {
  const toggle = (event) =>
    event.detail < 2 &&
    act(event.target, problem, () =>
      call(`${paused ? "resume" : "pause"}?${new URLSearchParams({ agent: name })}`, { body: {} }).then(refreshAll),
    );
  const load = element("progress", { max: slots, value: running, ariaLabel: "Slots in use" });
  return [
    element(
      "div",
      { className: "agent" },
      span("name", name, " ", paused && badge("paused"), " ", outage_words && badge("unavailable")),
      span("note", load, `${running} of ${slots} running`, queued > 0 && `, ${count(queued)} queued`),
      button(paused ? "Resume" : "Pause", toggle),
      outage_words &&
        element(
          "p",
          { className: "error" },
          `New turns wait, since ${outage_words}.`,
          retry_at && span("", " Next try ", relative(retry_at), "."),
        ),
      sweep_error && element("p", { className: "error" }, `Its inbox cannot be listed: ${sweep_error}`),
      forge && drawForge(forge),
    ),
  ];
}
