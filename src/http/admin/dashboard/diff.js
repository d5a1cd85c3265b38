// A patch in colour, one file at a time.

import { element, span, visible } from "./dom.js";

/** Files beyond this many lines in all are drawn only once they are opened. */
const LINES_OPEN = 1000;
const KINDS = { "+": "added", "-": "removed", "@": "hunk" };
const MODES = { 100644: "file", 100755: "executable", 120000: "symbolic link", 160000: "submodule" };

/** @param {string} patch */
export function diff(patch) {
  const wrap = element("label", { className: "wrap" }, element("input", { type: "checkbox" }), " Wrap lines");
  const root = element("div", { className: "diff" }, wrap);
  let lines = 0;
  for (const text of patch.split(/(?<=\n)(?=diff --git )/)) {
    const file = parse(text);
    lines += file.lines.length;
    root.append(drawFile(file, lines <= LINES_OPEN));
  }
  return root;
}

/** @param {string} text */
function parse(text) {
  const all = text.replace(/\n$/, "").split("\n");
  const end = all.findIndex((line) => line.startsWith("@@") || line === "GIT binary patch");
  const head = end < 0 ? all : all.slice(0, end);
  const named = (pattern) => head.map((line) => line.match(pattern)?.[1]).find(Boolean);
  const isText = all[end]?.startsWith("@@");
  return {
    name: named(/^(?:rename to "?|\+\+\+ "?b\/)(.*?)"?\t?$/) ?? named(/^diff --git "?a\/(.*?)"? "?b\/\1"?$/) ?? head[0],
    notes: [
      ...head.filter((line) => /^(new|old|deleted|rename from) /.test(line)),
      ...(end < 0 || isText ? [] : ["binary"]),
    ],
    lines: isText ? all.slice(end) : [],
  };
}

/** git writes the bytes of a name that is not ASCII in octal. @param {string} name */
const unquote = (name) =>
  name.replace(
    /\\(["\\])|(?:\\[0-7]{3})+/g,
    (octal, escaped) =>
      escaped ?? new TextDecoder().decode(Uint8Array.from(octal.match(/\d+/g), (byte) => parseInt(byte, 8))),
  );

/** @param {{name: string, notes: string[], lines: string[]}} file @param {boolean} open */
function drawFile({ name, notes, lines }, open) {
  const total = (sign) => span(KINDS[sign], `${sign}${lines.filter((line) => line[0] === sign).length}`);
  const note = notes
    .join(", ")
    .replace(/(?<=^|, )(new|old|deleted) (?:file )?mode (\d+)/g, (all, when, mode) =>
      mode in MODES ? `${when} ${MODES[mode]}` : all,
    );
  const summary = element(
    "summary",
    {},
    span("name", visible(unquote(name))),
    span("quiet", visible(unquote(note))),
    lines.length > 0 && span("totals", total("+"), " ", total("-")),
  );
  const details = element("details", { open }, summary);
  const draw = () => lines.length && details.children.length === 1 && details.append(drawLines(lines));
  if (open) draw();
  details.addEventListener("toggle", draw);
  return details;
}

/** Lines of one kind share an element, so that a long patch makes few. @param {string[]} lines */
function drawLines(lines) {
  const pre = element("pre", { tabIndex: 0 });
  // A carriage return is worth showing only where some lines lack it.
  const isAllAlike = lines.every((line) => "@\\".includes(line[0]) || line.endsWith("\r"));
  for (const line of lines) {
    const className = KINDS[line[0]] ?? "context";
    if (pre.lastChild?.className !== className) pre.append(element("div", { className }));
    pre.lastChild.append(`${visible(isAllAlike ? line.replace(/\r$/, "") : line)}\n`);
  }
  return pre;
}
