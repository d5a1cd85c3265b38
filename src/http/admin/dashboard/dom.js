// Building and updating elements. A string is only ever added as text.

const STATES = { input_required: "needs an answer", submitted: "arriving" };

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

/** @param {string} label @param {(event: any) => any} onclick @param {string} [className] */
export const button = (label, onclick, className = "") =>
  element("button", { type: "button", className, onclick }, label);

/** @param {string} words */
export const badge = (words) => span(`badge ${words.replaceAll(" ", "-")}`, words);

/** @param {any} task */
export const badgeOf = (task) => badge(task.actor?.activity ?? STATES[task.state] ?? task.state);

/** @param {any} task */
export const titleOf = (task) => task.title || task.task_id;

/** Who asked, and whom if the agent has a name. @param {any} task */
export const partiesOf = (task) => (task.agent === "worker" ? task.caller : `${task.caller} → ${task.agent}`);

/** @param {number} number */
export const count = (number) => number.toLocaleString("en", { notation: number < 10_000 ? "standard" : "compact" });

/** @param {number} usd */
export const dollars = (usd) => `$${usd.toFixed(usd > 0 && usd < 0.1 ? 3 : 2)}`;

/** It never passes for a total while some tokens have no price. @param {any} used @param {(usd: number) => string} [show] */
export function cost({ cost_usd, unpriced_tokens }, show = dollars) {
  return `${unpriced_tokens ? "at least " : ""}${show(cost_usd ?? 0)}`;
}

/** Spells out the characters that could hide or reorder part of a text. @param {string} text */
export const visible = (text) =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (it) => `⟨U+${it.codePointAt(0).toString(16).toUpperCase()}⟩`);

const drawnFrom = new WeakMap();

/** Redraws only if `data` has changed, so that a selection survives a refresh.
 * @param {Element} parent @param {any} data @param {(data: any) => any[]} draw */
export function fill(parent, data, draw) {
  const json = JSON.stringify(data ?? null);
  if (drawnFrom.get(parent) === json) return;
  drawnFrom.set(parent, json);
  const focused = [...parent.querySelectorAll("button")].indexOf(document.activeElement);
  parent.replaceChildren(...draw(data).filter(Boolean));
  parent.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
}

/** One `li` for each item, of a list that mostly grows at its end.
 * @param {Element} list @param {any[]} items @param {(item: any) => any[]} draw */
export function fillList(list, items, draw) {
  while (list.children.length > items.length) list.lastChild.remove();
  for (const [index, item] of items.entries()) {
    fill(list.children[index] ?? list.appendChild(element("li", {})), item, draw);
  }
}

/** Keeps the choice, and hides a select that leaves none.
 * @param {any} select @param {string[][]} options each a value and its label @param {string | null} [chosen] */
export function fillSelect(select, options, chosen = select.value) {
  fill(select, options, () =>
    options.map(([value, label]) => element("option", { value, selected: value === chosen }, label)),
  );
  select.hidden = options.filter(([value]) => value).length < 2;
}

/** Does what a button, or one of a group, stands for, and says beside it if that fails. `disabled` would lose the focus.
 * @param {any} pressed @param {Element} complaint @param {() => Promise<any>} action */
export async function act(pressed, complaint, action) {
  if (pressed.ariaDisabled) return;
  [pressed.ariaDisabled, complaint.textContent] = ["true", ""];
  try {
    await action();
  } catch (error) {
    complaint.textContent = describeFailure(error);
  }
  pressed.ariaDisabled = null;
}

/** @param {any} error */
export const describeFailure = (error) =>
  error.isRefusal ? `Refused: ${error.message}.` : `Not confirmed: ${error.message}.`;

/** A place for `act` to complain in. */
export const complaint = () => element("p", { className: "error complaint", role: "status" });
