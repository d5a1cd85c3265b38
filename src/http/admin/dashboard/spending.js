// What each day and each caller has cost, and today's use against the budgets.

import { call } from "./api.js";
import { byId, cost, count, dollars, element, fill, span } from "./dom.js";
import { poll } from "./poll.js";

const MEASURES = {
  tasks: { title: "Tasks", of: (used) => used.tasks, show: count },
  tokens: { title: "Tokens", of: (used) => used.input_tokens + used.output_tokens, show: count },
  dollars: { title: "Dollars", of: (used) => used.cost_usd ?? 0, show: dollars },
};

const NO_BUDGET = { tasks: null, tokens: null, dollars: null };

export function setUpSpending() {
  byId("period").addEventListener("change", poll(loadPeriod));
}

/** Today's use comes with the overview. @param {() => boolean} isLatest */
async function loadPeriod(isLatest) {
  const since = byId("period").value;
  if (!since || document.hidden) return;
  const { usage = [] } = await call(`usage?since=${since}`).catch(() => ({}));
  if (isLatest()) drawCallers(usage.map((used) => ({ caller: used.caller, used, budget: NO_BUDGET })));
}

/** @param {any[]} callers */
function drawCallers(callers) {
  const lead = (a, b) =>
    Object.values(MEASURES)
      .map(({ of }) => of(b.used) - of(a.used))
      .findLast(Boolean) ?? 0;
  fill(byId("budgets").tBodies[0], callers, () => callers.toSorted(lead).map(drawCaller));
  fill(
    byId("callers"),
    callers.map((it) => it.caller),
    (names) => names.map((value) => element("option", { value })),
  );
}

/** @param {any} overview */
export function drawSpending({ days, callers }) {
  const known = Object.values(MEASURES).findLast(({ of }) => days.some(({ used }) => of(used) > 0));
  const isPartial = known === MEASURES.dollars && days.some(({ used }) => used.unpriced_tokens > 0);
  byId("chart-title").textContent = known ? `${known.title} by day${isPartial ? ", where known" : ""}` : "Nothing yet";
  byId("chart").hidden = !known;
  fill(byId("chart"), days, () => (known ? drawChart(days, known) : []));
  if (!byId("period").value) drawCallers(callers);
}

/** @param {any[]} days @param {any} measure */
function drawChart(days, { of, show }) {
  const highest = Math.max(...days.map(({ used }) => of(used)));
  return days.map(({ day, used }) => {
    const [bar, words] = [span("bar"), `${day}: ${show(of(used))}`];
    bar.style.setProperty("--share", of(used) / highest);
    return element(
      "li",
      { title: words, ariaLabel: words },
      of(used) > 0 && span(of(used) === highest ? "value highest" : "value", show(of(used))),
      bar,
      span("day", String(Number(day.slice(-2)))),
    );
  });
}

/** @param {any} row */
function drawCaller({ caller, used, budget }) {
  const cell = ([name, { of, show }]) => {
    const [spent, limit] = [of(used), budget[name]];
    const isUnknown = name === "dollars" && used.cost_usd === null && used.tasks > 0;
    // Rounding must not use a budget up.
    const short = (it) => (it < limit && show(it) === show(limit) ? `under ${show(limit)}` : show(it));
    const amount = isUnknown ? span("quiet", "unknown") : name === "dollars" ? cost(used, short) : short(spent);
    if (limit === null) return element("td", {}, amount);
    const meter = element("progress", { max: limit, value: spent, ariaLabel: `${caller}'s ${name}` });
    return element(
      "td",
      { className: spent >= limit ? "used-up" : "" },
      amount,
      span("quiet", ` of ${show(limit)}`),
      meter,
    );
  };
  return element("tr", {}, element("th", { scope: "row" }, caller), ...Object.entries(MEASURES).map(cell));
}
