// A form for messages. A draft stays with its task, and a message stays until onit has confirmed it.

import { call, newMessageId } from "./api.js";
import { button, element, fill, span } from "./dom.js";
import { refreshAll } from "./poll.js";

const TIMEOUT_MS = 20_000;

/** @typedef {{path: string, body: any, error?: string, isRefused?: boolean}} Message */
/** @typedef {{draft: string, outbox: Message[]}} Kept */

export class Composer {
  /** What is typed for each place. The tab's storage has a copy, for a reload. @type {Map<string, Kept>} */
  #kept = new Map();
  #place = "";
  /** Messages go one at a time, and so arrive in order. */
  #queue = Promise.resolve();

  /** @param {any} form
   * @param {(text: string) => {path: string, body: object}} address says where a text is to go
   * @param {(taskId: string) => void} onTaken is called only if the operator has not gone on to something else */
  constructor(form, address, onTaken) {
    Object.assign(this, { form, onTaken, field: form.elements.text });
    this.field.addEventListener("input", () =>
      this.#change(this.#place, (kept) => {
        kept.draft = this.field.value;
      }),
    );
    this.field.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    });
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (this.field.value.trim()) this.#submit(address(this.field.value));
    });
  }

  /** @param {string} place */
  show(place) {
    this.#place = place;
    this.#change(place, () => {});
  }

  /** These have arrived, so the same text from now on is another message. @param {string[]} messageIds */
  confirm(messageIds) {
    for (const message of this.#of(this.#place).outbox) {
      if (messageIds.includes(message.body.message_id)) this.#remove(this.#place, message);
    }
  }

  #isIdle() {
    const [{ draft, outbox }, focused] = [this.#of(this.#place), document.activeElement];
    return !draft && !outbox.length && (focused === document.body || this.form.contains(focused));
  }

  /** @param {{path: string, body: any}} addressed */
  #submit({ path, body }) {
    // The same text, typed again for want of an answer, is the same message.
    const isSame = (it) => it.error && !it.isRefused && it.body.text === body.text && it.body.agent === body.agent;
    const message = this.#of(this.#place).outbox.find(isSame) ?? {
      path,
      body: { ...body, message_id: newMessageId() },
    };
    this.#change(this.#place, (kept) => {
      kept.draft = "";
      if (!kept.outbox.includes(message)) kept.outbox.push(message);
    });
    this.#send(this.#place, message);
  }

  /** @param {string} place @param {Message} message */
  #send(place, message) {
    this.#change(place, () => {
      message.error = undefined;
    });
    this.#queue = this.#queue.then(async () => {
      try {
        const { task_id } = await call(message.path, { body: message.body, timeoutMs: TIMEOUT_MS });
        this.#remove(place, message);
        if (place === this.#place && this.#isIdle()) this.onTaken(task_id);
        refreshAll();
      } catch (error) {
        this.#change(place, () => Object.assign(message, { error: error.message, isRefused: error.isRefusal }));
      }
    });
  }

  /** @param {string} place @param {Message} message @param {boolean} [becomesDraft] */
  #remove(place, message, becomesDraft) {
    this.#change(place, (kept) => {
      kept.outbox = kept.outbox.filter((it) => it !== message);
      if (becomesDraft) kept.draft = [message.body.text, kept.draft].filter(Boolean).join("\n\n");
    });
  }

  /** @param {string} place @returns {Kept} */
  #of(place) {
    if (!this.#kept.has(place)) {
      const kept = JSON.parse(sessionStorage.getItem(place)) ?? { draft: "", outbox: [] };
      for (const message of kept.outbox) message.error ??= "the page was reloaded";
      this.#kept.set(place, kept);
    }
    return this.#kept.get(place);
  }

  /** @param {string} place @param {(kept: Kept) => any} change */
  #change(place, change) {
    const kept = this.#of(place);
    change(kept);
    try {
      sessionStorage.setItem(place, JSON.stringify(kept));
    } catch {
      // A text of megabytes does not fit, and lasts only until a reload.
      sessionStorage.removeItem(place);
    }
    if (place !== this.#place) return;
    if (this.field.value !== kept.draft) this.field.value = kept.draft;
    fill(this.form.querySelector(".outbox"), kept.outbox, (outbox) => outbox.map((it) => this.#draw(place, it)));
  }

  /** @param {string} place @param {Message} message */
  #draw(place, message) {
    const row = (...rest) => element("li", {}, span("name", message.body.text), ...rest);
    if (!message.error) return row(span("quiet", "Sending…"));
    if (message.isRefused) {
      return row(
        span("error", `Not sent: ${message.error}.`),
        button("Edit", () => this.#remove(place, message, true)),
      );
    }
    return row(
      span("error", `Not confirmed: ${message.error}. It is safe to send again.`),
      button("Send again", () => this.#send(place, message)),
      button("Discard", () => this.#remove(place, message)),
    );
  }
}
