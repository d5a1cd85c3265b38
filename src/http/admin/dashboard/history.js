// What was said in a task, and what happened to it.

import { badge, byId, element, fill, fillList, span, visible } from "./dom.js";
import { drawFiles } from "./files.js";
import { markdown, plain } from "./markdown.js";
import { clock } from "./time.js";

export const KINDS = { ask_caller: "Question", complete: "Result", fail: "Failure", earlier_answer: "Earlier answer" };
const PROGRESS = ["receipt", "update"];
// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's escapes begin with one
const ESCAPES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])/g;

/** @param {any} task @param {any} shownAbove the message that is the result */
export function drawHistory({ task_id, caller, messages, timeline, is_markdown }, shownAbove) {
  // An answer that a follow-up has overtaken is sent again, as an earlier one.
  const isSentAgain = ({ delivery, serial, text }) =>
    delivery === "dropped" &&
    messages.some((it) => it.kind === "earlier_answer" && it.serial > serial && it.text.includes(text));
  const groups = [];
  for (const message of messages.filter((it) => it !== shownAbove && !isSentAgain(it))) {
    if (!PROGRESS.includes(message.kind)) groups.push(message);
    else if (Array.isArray(groups.at(-1))) groups.at(-1).push(message);
    else groups.push([message]);
  }
  // Only a fold's contents change, so that it stays open as it grows.
  fillList(
    byId("messages"),
    groups.map((it) => [task_id, !Array.isArray(it) && it]),
    ([, message]) => [message ? drawMessage(task_id, caller, message, is_markdown) : drawFold()],
  );
  for (const [index, group] of groups.entries()) {
    if (Array.isArray(group)) fillFold(byId("messages").children[index].firstChild, group);
  }
  fillList(byId("timeline"), timeline, drawEntry);
}

/** What a program printed. The cause is at the end, so it opens there. @param {string} text */
export function drawOutput(text) {
  const lines = text.replace(ESCAPES, "").replace(/\r\n?/g, "\n").trimEnd();
  return element("div", { className: "output", tabIndex: 0 }, element("pre", {}, visible(lines)));
}

/** @param {string} taskId @param {string} caller @param {any} message @param {boolean} isMarkdown */
function drawMessage(
  taskId,
  caller,
  { at, role, kind = role, sender, delivery = "delivered", text, files },
  isMarkdown,
) {
  const byOperator = caller === "operator" ? "Operator" : `Operator, for ${caller}`;
  const speaker = role === "caller" ? (sender ? byOperator : caller) : (KINDS[kind] ?? kind.replaceAll("_", " "));
  const heading = element(
    "header",
    {},
    span("name", speaker),
    delivery !== "delivered" && badge(delivery === "pending" ? "not yet delivered" : "not delivered"),
    clock(at),
  );
  return element(
    "div",
    { className: `message ${sender ?? kind}` },
    heading,
    role === "caller" || !isMarkdown ? plain(text) : markdown(text),
    drawFiles(taskId, files),
  );
}

const drawFold = () =>
  element("details", { className: "updates" }, element("summary", {}), element("ol", { className: "timeline" }));

/** @param {Element} fold @param {any[]} updates */
function fillFold(fold, updates) {
  const words = updates.length === 1 ? "1 update" : `${updates.length} updates`;
  fill(fold.firstChild, updates.at(-1), ({ text }) => [span("", words), span("name quiet", text)]);
  fillList(fold.lastChild, updates, ({ at, text }) => [
    element("div", { className: "entry" }, clock(at), span("", text)),
  ]);
}

/** @param {any} entry */
function drawEntry({ at, description, is_trouble, is_routine, detail, request, text }) {
  const quoted = request ?? text;
  const body = element(
    "div",
    { className: is_trouble ? "error" : "" },
    description,
    detail && drawOutput(detail),
    quoted && element("pre", { tabIndex: 0 }, visible(quoted)),
  );
  return [element("div", { className: is_routine ? "entry routine" : "entry" }, clock(at), body)];
}
