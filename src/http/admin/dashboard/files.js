// A message's files. They are only ever saved, and never shown as what they claim to be.

import { fetchFile } from "./api.js";
import { act, button, complaint, element, span, visible } from "./dom.js";
import { link } from "./markdown.js";

const UNITS = ["bytes", "KiB", "MiB", "GiB"];
/** For the browser to have begun the download. */
const KEPT_MS = 60_000;

/** @param {string} taskId @param {any[]} files */
export function drawFiles(taskId, files) {
  if (!files.length) return null;
  const problem = complaint();
  const draw = (file) => {
    if (file.bytes === null) return link(file.url ?? "", visible(file.url ?? file.name));
    const made = button(`↓ ${visible(file.name)} `, () => act(made, problem, () => save(taskId, file)), "file");
    made.append(span("quiet", size(file.bytes)));
    return made;
  };
  return element("div", { className: "files" }, ...files.map(draw), problem);
}

/** A plain link could not carry the token. @param {string} taskId @param {any} file */
async function save(taskId, { number, name }) {
  const href = URL.createObjectURL(new Blob([await fetchFile(taskId, number)], { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
}

/** @param {number} bytes */
function size(bytes) {
  const power = Math.floor(Math.log2(Math.max(bytes, 1)) / 10);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${UNITS[power]}`;
}
