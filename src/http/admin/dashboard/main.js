// Keeps the page in touch with onit, says when it is not, and asks for the token when onit does.

import { linkTo } from "./address.js";
import { call, token } from "./api.js";
import { Composer } from "./composer.js";
import { byId, fillSelect } from "./dom.js";
import { offerAgents, setUpList } from "./list.js";
import { drawOverview } from "./overview.js";
import { poll, refreshAll } from "./poll.js";
import { setUpSpending } from "./spending.js";
import { forgetFailures, noteOverview, setUpTask } from "./task.js";
import { clock, tick } from "./time.js";

/** A stopped onit still takes connections, and only its silence tells. */
const TIMEOUT_MS = 4000;

const [main, signIn, newTask] = [document.querySelector("main"), byId("sign-in"), byId("new-task")];
let lastHeard = "";

/** @param {() => boolean} isLatest */
async function load(isLatest) {
  const overview = await call("overview", { timeoutMs: TIMEOUT_MS }).catch((error) => ({ error }));
  if (!isLatest()) return;
  if (overview.error?.status === 401) return askForToken();
  if (overview.error) return showTrouble(overview.error);

  const isBack = main.hidden || document.body.classList.contains("stale");
  [main.hidden, signIn.hidden, byId("sign-out").hidden] = [false, true, !token.get()];
  document.body.classList.remove("stale");
  byId("banner").textContent = overview.is_shutting_down ? "onit is shutting down, and takes no new work." : "";
  lastHeard = overview.now;
  tick(overview.now);
  const senders = overview.agents.filter((it) => it.takes_messages).map((it) => [it.name, it.name]);
  senders.sort(([a], [b]) => (b === "worker") - (a === "worker"));
  newTask.hidden = !senders.length;
  fillSelect(newTask.elements.agent, senders, sessionStorage.getItem("agent"));
  offerAgents(overview.agents.map((it) => it.name));
  if (isBack) forgetComplaints();
  drawOverview(overview);
  noteOverview(overview);
  if (isBack) refreshAll();
}

function forgetComplaints() {
  forgetFailures();
  for (const complaint of document.querySelectorAll(".complaint")) complaint.textContent = "";
}

/** @param {Error} error */
function showTrouble(error) {
  const words =
    lastHeard && !main.hidden ? `This page is as it was at ${clock(lastHeard).textContent}` : "There is no contact";
  document.body.classList.add("stale");
  document.title = "(offline) onit";
  byId("banner").textContent = `${words}: ${error.message}. It keeps trying.`;
  byId("wrong-token").textContent = "";
}

function askForToken() {
  const wasAsking = !signIn.hidden;
  for (const part of [main, byId("sign-out"), byId("need-count"), byId("back")]) part.hidden = true;
  [signIn.hidden, document.title, byId("banner").textContent, byId("load").textContent] = [false, "onit", "", ""];
  byId("wrong-token").textContent = token.get() ? "That is not the admin token." : "";
  if (!wasAsking) signIn.elements.token.focus();
}

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  // `fetch` would throw on anything else in a header, and no token has any.
  token.set(signIn.elements.token.value.trim().replace(/[^ -~]/g, "?"));
  signIn.reset();
  refreshAll();
});

byId("sign-out").addEventListener("click", () => {
  sessionStorage.clear();
  location.replace(location.pathname);
});

newTask.elements.agent.addEventListener("change", ({ target }) => sessionStorage.setItem("agent", target.value));
const addressOf = (text) => ({ path: "tasks", body: { text, agent: newTask.elements.agent.value } });
new Composer(newTask, addressOf, (task) => {
  location.hash = linkTo({ task });
}).show("new task");
poll(load);
setUpList();
setUpSpending();
setUpTask();
addEventListener("hashchange", refreshAll);
document.addEventListener("visibilitychange", refreshAll);
refreshAll();
