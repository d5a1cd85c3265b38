// A task's facts: above its result what a reviewer asks first, and at its end the ids.

import { linkTo } from "./address.js";
import { badgeOf, byId, cost, count, element, fill, partiesOf, titleOf } from "./dom.js";
import { link } from "./markdown.js";

/** @param {any} task */
export function drawFacts({ task_id, context_id, branch, pull_request, folder, tools, usage, related, timeline }) {
  const check = timeline.findLast((it) => it.event === "checked" && !it.is_base)?.description;
  fill(byId("summary"), [check, branch, pull_request, usage, related], () =>
    draw({
      Check: check,
      Branch: branch,
      "Pull request": pull_request && link(pull_request, pull_request),
      Usage: usage && describe(usage),
      Related: related.length > 0 && element("ul", {}, ...related.map(drawRelated)),
    }),
  );
  fill(byId("facts"), { Task: task_id, Context: context_id, Folder: folder, Tools: tools.join(", ") }, draw);
}

/** @param {Record<string, any>} facts */
const draw = (facts) =>
  Object.entries(facts).map(
    ([name, value]) => value && element("div", {}, element("dt", {}, name), element("dd", {}, value)),
  );

/** @param {any} usage */
const describe = (usage) =>
  `${count(usage.input_tokens)} tokens in, ${count(usage.output_tokens)} out, ${usage.cost_usd === null ? "cost unknown" : cost(usage)}`;

/** @param {any} task */
const drawRelated = (task) =>
  element(
    "li",
    {},
    element("a", { href: linkTo({ task: task.task_id }) }, titleOf(task)),
    ` ${partiesOf(task)} `,
    badgeOf(task),
  );
