// Keeps the page up to date, and asks for the token when onit does.

import { call, token } from "./api.js";
import { byId, element, fill, linkTo, onCompose } from "./dom.js";
import { refreshOverview } from "./overview.js";
import { refreshRecent, setUpRecent } from "./recent.js";
import { refreshTask, setUpTask } from "./task.js";

const INTERVAL_MS = 1000;

let timer = 0;
let isRefreshing = false;
let isWantedAgain = false;

/** One at a time, so that an old answer never overwrites a newer one. */
async function refresh() {
  isWantedAgain = isRefreshing;
  if (isRefreshing) return;
  clearTimeout(timer);
  isRefreshing = true;
  try {
    const { canSend, alerts } = await refreshOverview();
    showSignIn(false);
    byId("new-task").hidden = !canSend;
    await Promise.all([refreshRecent(), refreshTask(canSend)]);
    showAlerts(alerts);
    document.body.classList.remove("stale");
  } catch (error) {
    document.body.classList.add("stale");
    if (error.status === 401) showSignIn(true);
    else showAlerts([`This page is out of date, and keeps trying: ${error.message}.`]);
  }
  isRefreshing = false;
  const isWatched = !document.hidden && byId("sign-in").hidden;
  if (isWantedAgain || isWatched) timer = setTimeout(refresh, isWantedAgain ? 0 : INTERVAL_MS);
}

/** @param {string[]} alerts */
function showAlerts(alerts) {
  fill(byId("alerts"), alerts, () => alerts.map((text) => element("p", {}, text)));
}

/** @param {boolean} isNeeded */
function showSignIn(isNeeded) {
  byId("sign-in").hidden = !isNeeded;
  byId("figures").hidden = document.querySelector("main").hidden = isNeeded;
  if (!isNeeded) return;
  showAlerts([]);
  byId("wrong-token").textContent = token.get() ? "That is not the admin token." : "";
  byId("sign-in").elements.token.focus();
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  // `fetch` would throw on anything else in a header, and no token has any.
  token.set(event.target.elements.token.value.trim().replace(/[^ -~]/g, "?"));
  event.target.reset();
  refresh();
});
onCompose(byId("new-task"), async (text) => {
  location.hash = linkTo((await call("tasks", { text })).task_id);
});
setUpRecent(refresh);
setUpTask(refresh);
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", refresh);
refresh();
