// The supervisor, the journal and the task actors.

import { call } from "./api.js";
import { badge, byId, fill, fillTaskLinks, relative, span, tick } from "./dom.js";

/** Those at work come first, so what is cut off is the back of the queue. */
const ACTORS_SHOWN = 100;
const OUTAGES = {
  logged_out: "The agent's login has failed.",
  rate_limited: "The agent is rate limited.",
  shortage: "The machine is short of memory, files or space.",
  service_down: "The agent's model service is down.",
};

/** @returns {Promise<{canSend: boolean, alerts: string[]}>} */
export async function refreshOverview() {
  const { authority, now, supervisor, journal, phases, tasks } = await call(`actors?limit=${ACTORS_SHOWN}`);
  tick(now);
  const count = (number = 0) => number.toLocaleString();
  fill(byId("gate"), supervisor.gate, (gate) => [badge(gate)]);
  byId("slots").textContent = `${supervisor.running} of ${supervisor.slots}`;
  Object.assign(byId("load"), { max: supervisor.slots, value: supervisor.running });
  byId("queued").textContent = count(supervisor.queued);
  byId("parked").textContent = count(phases.parked);
  byId("journal").textContent = `${count(journal.commits)} commits, ${count(journal.pending)} pending`;
  byId("authority").textContent = authority;

  const live = Object.values(phases).reduce((sum, each) => sum + each, 0);
  byId("live-count").textContent = live > tasks.length ? `${tasks.length} of ${count(live)}` : "";
  byId("none-live").hidden = live > 0;
  fillTaskLinks(byId("live"), tasks, drawActor);

  const alerts = [
    supervisor.gate === "closed" && "onit is shutting down, and takes no new work.",
    supervisor.outage && `${OUTAGES[supervisor.outage]} New turns are paused.`,
    supervisor.sweep_error && `The authority's tasks cannot be listed: ${supervisor.sweep_error}`,
  ];
  return { canSend: authority === "embedded", alerts: alerts.filter(Boolean) };
}

/** @param {any} actor */
function drawActor(actor) {
  return [
    span("name id", actor.task_id),
    badge(actor.phase),
    span(actor.error ? "note error" : "note", `Waiting for ${actor.waiting_for}`),
    actor.next_update_at && span("when", "update ", relative(actor.next_update_at)),
  ];
}
