// Building and updating elements. A string is only ever added as text.

/** @param {string} id @returns {any} */
export const byId = (id) => document.getElementById(id);

/** @param {string} tag @param {object} properties @param {...any} children falsy ones are left out */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

/** @param {string} className @param {...any} children */
export const span = (className, ...children) => element("span", { className }, ...children);

/** A state or a phase. @param {string} name */
export const badge = (name) => span(`badge ${name}`, name.replaceAll("_", " "));

const drawnFrom = new WeakMap();

/** Redraws only if `data` has changed, so that a selection survives a refresh.
 * @param {Element} parent @param {any} data @param {(data: any) => any[]} draw */
export function fill(parent, data, draw) {
  const json = JSON.stringify(data);
  if (drawnFrom.get(parent) === json) return;
  drawnFrom.set(parent, json);
  parent.replaceChildren(...draw(data).filter(Boolean));
}

/** One `li` for each item, of a list that mostly grows at its end.
 * @param {Element} list @param {any[]} items @param {(item: any) => any[]} draw */
export function fillList(list, items, draw) {
  while (list.children.length > items.length) list.lastChild.remove();
  items.forEach((item, index) => {
    fill(list.children[index] ?? list.appendChild(element("li", {})), item, draw);
  });
}

export const selectedId = () => new URLSearchParams(location.hash.slice(1)).get("task");

/** @param {string} id */
export const linkTo = (id) => `#${new URLSearchParams({ task: id })}`;

/** One link for each task. A task keeps its link as it moves, and so keeps the keyboard's focus.
 * @param {Element} list @param {any[]} tasks @param {(task: any) => any[]} draw */
export function fillTaskLinks(list, tasks, draw) {
  const focused = list.contains(document.activeElement) && document.activeElement;
  const known = new Map([...list.children].map((row) => [row.dataset.task, row]));
  const rows = tasks.map((task) => {
    const row = known.get(task.task_id) ?? element("li", {}, element("a", { href: linkTo(task.task_id) }));
    row.dataset.task = task.task_id;
    row.firstChild.ariaCurrent = task.task_id === selectedId() ? "true" : null;
    fill(row.firstChild, task, draw);
    return row;
  });
  if (rows.length !== list.children.length || rows.some((row, index) => row !== list.children[index])) {
    list.replaceChildren(...rows);
    if (focused) focused.focus({ preventScroll: true });
  }
}

/** @param {string} at */
export function clock(at) {
  const date = new Date(at);
  const time = date.toLocaleTimeString([], { hourCycle: "h23" });
  return element("time", { dateTime: at, title: date.toLocaleString() }, time);
}

let skewMs = 0;

/** A time such as "in 40s" or "3m ago", which `tick` keeps true. @param {string} at */
export function relative(at) {
  const title = new Date(at).toLocaleString();
  return element("time", { className: "relative", dateTime: at, title }, fromNow(at));
}

/** @param {string} now by onit's clock, which the times on the page come from */
export function tick(now) {
  skewMs = Date.parse(now) - Date.now();
  for (const time of document.querySelectorAll("time.relative")) time.textContent = fromNow(time.dateTime);
}

/** @param {string} at */
function fromNow(at) {
  const seconds = Math.round((Date.parse(at) - Date.now() - skewMs) / 1000);
  const units = [[86_400, "d"], [3600, "h"], [60, "m"], [1, "s"]];
  const [size, unit] = units.find(([size]) => Math.abs(seconds) >= size) ?? [];
  if (!size) return "now";
  const amount = `${Math.round(Math.abs(seconds) / size)}${unit}`;
  return seconds > 0 ? `in ${amount}` : `${amount} ago`;
}

/** Sends a form's text on its button or Ctrl+Enter. The text stays if that fails.
 * @param {any} form @param {(text: string) => Promise<void>} send */
export function onCompose(form, send) {
  let isSending = false;
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (isSending) return;
    isSending = true;
    const complaint = form.querySelector(".error");
    try {
      await send(form.elements.text.value);
      form.reset();
      complaint.textContent = "";
    } catch (error) {
      complaint.textContent = `Not sent: ${error.message}`;
    }
    isSending = false;
  });
}
