// What each day has cost, and today's use against each caller's budget.

import { byId, count, dollars, element, fill, span } from "./dom.js";

const MEASURES = {
  tasks: { title: "Tasks", of: (used) => used.tasks, show: count },
  tokens: { title: "Tokens", of: (used) => used.input_tokens + used.output_tokens, show: count },
  dollars: { title: "Dollars", of: (used) => used.cost_usd ?? 0, show: dollars },
};

/** @param {any} overview */
export function drawSpending({ days, callers }) {
  const known = Object.values(MEASURES).findLast(({ of }) => days.some(({ used }) => of(used) > 0));
  const isPartial = known === MEASURES.dollars && days.some(({ used }) => used.unpriced_tokens > 0);
  byId("chart-title").textContent = known ? `${known.title} by day${isPartial ? ", where known" : ""}` : "Nothing yet";
  byId("chart").hidden = !known;
  fill(byId("chart"), days, () => (known ? drawChart(days, known) : []));
  byId("budgets").hidden = !callers.length;
  fill(byId("budgets").tBodies[0], callers, () => callers.map(drawCaller));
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
    if (limit === null) return element("td", {}, isUnknown ? span("quiet", "unknown") : show(spent));
    const meter = element("progress", { max: limit, value: spent, ariaLabel: `${caller}'s ${name}` });
    return element(
      "td",
      { className: spent >= limit ? "used-up" : "" },
      show(spent),
      span("quiet", ` of ${show(limit)}`),
      meter,
    );
  };
  return element("tr", {}, element("th", { scope: "row" }, caller), ...Object.entries(MEASURES).map(cell));
}
