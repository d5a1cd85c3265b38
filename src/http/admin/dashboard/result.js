// How a task has ended, or what it asks: the text whole, the change, and the files.

import { fetchFile } from "./api.js";
import { diff } from "./diff.js";
import { button, element, span } from "./dom.js";
import { drawFiles } from "./files.js";
import { drawOutput, KINDS } from "./history.js";
import { markdown, plain } from "./markdown.js";
import { clock } from "./time.js";

const OUTCOMES = { completed: "complete", failed: "fail", input_required: "ask_caller" };

/** The reply that the task's state stands for, if there is one. @param {any} task */
export function resultOf({ task_id, state, messages, timeline, is_markdown }) {
  const message = state in OUTCOMES && messages.findLast((it) => it.kind === OUTCOMES[state]);
  if (!message) return null;
  const output = state === "failed" ? timeline.findLast(hasOutput)?.detail : "";
  return { task_id, message, output, is_markdown };
}

/** A worker's end, or a check of its work. @param {any} entry */
const hasOutput = ({ event, is_base }) => event === "ended" || (event === "checked" && !is_base);

/** @param {any} message */
export const patchIn = ({ files }) => files.find((it) => it.artifact === "changes" && it.name === "changes.patch");

/** @param {any} result */
export function drawResult(result) {
  if (!result) return [];
  const {
    task_id,
    message: { kind, at, text, files },
    output,
    is_markdown,
  } = result;
  const patch = patchIn(result.message);
  const others = files.filter((it) => it.artifact !== "changes" || it === patch);
  const body = element("div", {}, is_markdown ? markdown(text) : plain(text));
  return [
    element(
      "header",
      { className: kind },
      element("h3", {}, KINDS[kind]),
      span("quiet", clock(at)),
      button(is_markdown ? "Plain" : "Formatted", (event) => switchView(text, body, event.target)),
      button("Copy", (event) => copy(output ? `${text}\n\n${output}` : text, event.target)),
    ),
    body,
    output && drawOutput(output),
    drawFiles(task_id, others),
    patch && drawPatch(task_id, patch),
  ];
}

/** Markdown takes some text for markup, such as the underscores of `__init__.py`.
 * @param {string} text @param {Element} body @param {Element} pressed */
function switchView(text, body, pressed) {
  const wantsPlain = pressed.textContent === "Plain";
  body.replaceChildren(wantsPlain ? plain(text) : markdown(text));
  pressed.textContent = wantsPlain ? "Formatted" : "Plain";
}

/** @param {string} text @param {Element} pressed */
async function copy(text, pressed) {
  try {
    await navigator.clipboard.writeText(text);
    pressed.textContent = "Copied";
  } catch {
    pressed.textContent = "Copying needs HTTPS";
  }
}

/** @param {string} taskId @param {any} file */
function drawPatch(taskId, file) {
  const place = element("div", { className: "quiet" }, "Loading the change…");
  const load = () =>
    fetchFile(taskId, file.number).then(
      (bytes) => place.replaceWith(diff(new TextDecoder().decode(bytes))),
      (error) => place.replaceChildren(`The change cannot be shown: ${error.message}. `, button("Try again", load)),
    );
  load();
  return place;
}
